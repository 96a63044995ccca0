"""params.yaml as a whole: read once, and validated into typed sections."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator
from ruamel.yaml import YAMLError

from causalshift.config.backbone import BackboneOptions
from causalshift.config.base import OR_NULL, Names, Numbers, Options, naming_keys
from causalshift.config.bias import BiasOptions
from causalshift.config.causal import (
    CounterfactualOptions,
    DagOptions,
    DisentangleOptions,
    EncoderOptions,
    ModuleOptions,
)
from causalshift.config.data import DataOptions
from causalshift.config.migration import from_format_1
from causalshift.config.names import ABLATION, CAUSAL, CHAIN, INVARIANT, RESERVED
from causalshift.config.report import ReportOptions
from causalshift.config.run import RunOptions
from causalshift.config.search import SearchOptions, SwadOptions
from causalshift.config.shortcuts import CutOptions, EnvironmentOptions, NameOptions, Overrides
from causalshift.config.training import INFERRED, MethodOptions, NetworkOptions, TrainOptions
from causalshift.config.yaml import load_yaml
from causalshift.errors import CausalShiftError

FORMAT = 2


class Enable(Options):
    disentangle: bool = True
    dag: bool = True
    counterfactual: bool = True
    environments: bool = True
    invariant: bool = True
    deployment: bool = True
    ablation: bool = True
    cam: bool = True
    tsne: bool = True


def enabled_modules(enable: Enable, last: str = CHAIN[-1]) -> tuple[str, ...]:
    """Those up to `last`, whose toggles are the only ones read."""
    first, *others = CHAIN[: CHAIN.index(last) + 1]
    return first, *(name for name in others if getattr(enable, name) and (name != "counterfactual" or enable.dag))


class EvaluateOptions(Options):
    groups: Names = Field(default=("domain", "label"), min_length=1)


class Params(Options):
    format: int = Field(default=FORMAT, ge=1)
    data: DataOptions = DataOptions()
    backbone: BackboneOptions = BackboneOptions()
    seeds: Numbers = Field(default=(0, 1, 2), min_length=1)
    enable: Enable = Enable()
    network: NetworkOptions = NetworkOptions()
    train: TrainOptions = TrainOptions()
    search: SearchOptions = SearchOptions()
    swad: SwadOptions = SwadOptions()
    encoder: EncoderOptions = EncoderOptions()
    disentangle: DisentangleOptions = DisentangleOptions()
    dag: DagOptions = DagOptions()
    counterfactual: CounterfactualOptions = CounterfactualOptions()
    bias: BiasOptions = BiasOptions()
    environments: EnvironmentOptions = EnvironmentOptions()
    findings: Overrides = Overrides()
    names: NameOptions = NameOptions()
    invariant: CutOptions = CutOptions()
    compare: Annotated[dict[str, MethodOptions], OR_NULL] = Field(default_factory=dict)
    plugins: Names = ()
    evaluate: EvaluateOptions = EvaluateOptions()
    report: ReportOptions = ReportOptions()
    run: RunOptions = RunOptions()

    @field_validator("seeds")
    @classmethod
    def _distinct_seeds(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds) or not all(0 <= seed < 2**32 for seed in seeds):
            raise ValueError("seeds must be different whole numbers from 0 to 4294967295")
        return seeds

    @field_validator("compare")
    @classmethod
    def _free_names(cls, methods: dict[str, MethodOptions]) -> dict[str, MethodOptions]:
        for name in methods:
            if not name.strip() or name in RESERVED:
                raise ValueError(f"{name!r} cannot name a method; these are taken: {', '.join(RESERVED)}")
        return methods

    @model_validator(mode="after")
    def _consistent(self) -> "Params":
        with_every_module = {module: getattr(self, module) for module in CHAIN}
        with naming_keys():
            ModuleOptions(**with_every_module)
        if self.network.latents < 2:
            raise ValueError("network.latents: the causal model needs 2 or more")
        if set(self.train.groups) & set(INFERRED):
            raise ValueError("train.groups: inferred groups belong in the `train` of an entry under compare")
        return self

    @property
    def chain(self) -> tuple[str, ...]:
        """The modules that the causal model trains, in order."""
        return enabled_modules(self.enable)

    @property
    def deploys(self) -> bool:
        """Whether the deployment stage has work to do."""
        return bool(self.data.deployment) and self.enable.deployment

    @property
    def inferred(self) -> list[str]:
        """The ways of inferring environments that an enabled entry takes its groups from."""
        return [name for name in INFERRED if any(name in entry.groups for entry in self.compared.values())]

    @property
    def compared(self) -> dict[str, MethodOptions]:
        """The enabled entries under `compare`."""
        return {name: method for name, method in self.compare.items() if method.enabled}

    @property
    def biases(self) -> tuple[str, ...]:
        """Those under `bias.names`, then those that enabled entries name."""
        named = [method.bias for method in self.compared.values() if method.bias]
        return tuple(dict.fromkeys([*self.bias.names, *named]))

    @property
    def ablation(self) -> dict[str, tuple[str, ...]]:
        """The ablation rows to fit. A module that is switched off is off in these too, so its rows are left out."""
        rows = ABLATION if self.enable.ablation else {}
        return {name: modules for name, modules in rows.items() if set(modules) <= set(self.chain)}

    @property
    def methods(self) -> list[str]:
        """Every method that is evaluated, in the order of the results table."""
        return [*self.compared, CAUSAL, *([INVARIANT] if self.enable.invariant else []), *self.ablation]


def load_params(path: Path = Path("params.yaml")) -> Params:
    try:
        values = load_yaml(path)
    except FileNotFoundError as error:
        raise CausalShiftError(
            f"There is no {path} here. Go to a project's folder, or make one with `causalshift init DIR`."
        ) from error
    except YAMLError as error:
        raise CausalShiftError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(values, dict):
        raise CausalShiftError(f"{path} must hold sections such as `data:` and `train:`.")
    if isinstance(found := values.get("format"), int) and found > FORMAT:
        raise CausalShiftError(
            f"{path} has format {found}, and this release reads up to {FORMAT}. Upgrade causalshift."
        )
    return params_from(values)


def params_from(values: dict[str, Any]) -> Params:
    """From the content of a params.yaml. One that names no format has the first."""
    if values.get("format", 1) in (1, "1"):
        values = from_format_1(values)
    with naming_keys():
        return Params.model_validate(values)
