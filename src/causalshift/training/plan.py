"""What a method trains, as plain data: a step budget cut into phases, each with its objective and modules."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from causalshift.config.base import Options, naming_keys
from causalshift.config.causal import ModuleOptions
from causalshift.config.names import CHAIN
from causalshift.config.params import Params
from causalshift.config.search import MAX_CANDIDATES, SwadOptions
from causalshift.config.training import INFERRED, MethodOptions, NetworkOptions, TrainOptions
from causalshift.errors import CausalShiftError
from causalshift.objectives.registry import objective_options, objective_type


class Span(Options):
    """The steps from `start` up to but not including `end`."""

    start: int
    end: int

    def progress(self, step: int) -> float:
        return (step - self.start) / (self.end - self.start)


class PlannedObjective(Span):
    name: str
    options: dict[str, Any]


class Phase(Span):
    """Steps under one loss. `graph_search` is the dag stage's span, from the phase in which the graph joins.

    One that is `cut_short` keeps its last checkpoint, whatever the rule.
    """

    objective: PlannedObjective
    modules: ModuleOptions = ModuleOptions()
    graph_search: Span | None = None
    cut_short: bool = False


class Plan(Options):
    """Two plans that begin with the same phases share that training.

    With `swad` an average is kept. `bias` names a bias and its model, or None for the chosen one. A fit that is
    `scores_only` stores its checks and no weights.
    """

    network: NetworkOptions
    train: TrainOptions
    phases: tuple[Phase, ...]
    swad: SwadOptions | None = None
    bias: tuple[str, str | None] | None = None
    scores_only: bool = False

    def first(self, phases: int) -> "Plan":
        return self.model_copy(update={"phases": self.phases[:phases]})

    def until(self, step: int) -> "Plan":
        """The same training, stopped after so many steps, which keeps its last checkpoint."""
        *earlier, last = (each for each in self.phases if each.start < step)
        return self.model_copy(update={"phases": (*earlier, last.model_copy(update={"end": step, "cut_short": True}))})

    def for_scores(self) -> "Plan":
        """The same training, of which only the accuracy at each check is wanted."""
        train = self.train.model_copy(update={"select": "last"})
        return self.model_copy(update={"train": train, "swad": None, "scores_only": True})

    def under_erm(self) -> "Plan":
        """Plain training of the same network."""
        erm = PlannedObjective(name="erm", options={}, start=0, end=self.train.steps)
        return self.model_copy(
            update={"phases": (Phase(start=0, end=erm.end, objective=erm),), "bias": None, "scores_only": False}
        )

    @property
    def whole(self) -> bool:
        """Whether it spends the whole budget."""
        return self.phases[-1].end == self.train.steps

    @property
    def final_loss_from(self) -> int:
        """The step from which the loss has all its terms."""
        last = self.phases[-1]
        return min(
            each.start for each in self.phases if (each.objective, each.modules) == (last.objective, last.modules)
        )

    @property
    def compares_groups(self) -> bool:
        return any(objective_type(phase.objective.name).compares_groups for phase in self.phases)


def chain_plan(params: Params, modules: Sequence[str], train: TrainOptions | None = None) -> Plan:
    """ERM with the modules joining in turn, a phase each; a last phase spends what is left of the budget."""
    swad, train = None if train else _swad(params, params.train), train or params.train
    erm = PlannedObjective(name="erm", options={}, start=0, end=train.steps)
    return Plan(network=params.network, train=train, phases=_phases(params, modules, [erm]), swad=swad)


def _swad(params: Params, train: TrainOptions) -> SwadOptions | None:
    return params.swad if train.select == "swad" or "swad" in params.search.rules else None


def method_plans(params: Params, name: str) -> list[tuple[dict[str, Any], Plan]]:
    """Each combination in an entry's `search`, with its plan: one, when nothing is searched."""
    method = params.compare[name]
    axes = {
        (section, key): values
        for section in ("options", "train")
        for key, values in getattr(method.search, section).items()
    }
    combinations = list(itertools.islice(itertools.product(*axes.values()), MAX_CANDIDATES + 1))
    if len(combinations) > MAX_CANDIDATES:
        raise CausalShiftError(f"params.yaml: compare.{name}.search has more than {MAX_CANDIDATES} combinations.")
    plans = []
    for values in combinations:
        tried = dict(zip(axes, values, strict=True))
        changed = {section: dict(getattr(method, section)) for section in ("options", "train")}
        for (section, key), value in tried.items():
            changed[section][key] = value
        plan = _method_plan(params, name, method.model_copy(update=changed))
        plans.append(({".".join(axis): value for axis, value in tried.items()}, plan))
    return plans


def inferred_in_use(params: Params) -> list[str]:
    """The ways of inferring environments that an enabled entry takes its groups from."""
    groups = {
        name for entry in params.compared for _, plan in method_plans(params, entry) for name in plan.train.groups
    }
    return [name for name in INFERRED if name in groups]


def _method_plan(params: Params, name: str, method: MethodOptions) -> Plan:
    with naming_keys("compare", name, "network"):
        network = NetworkOptions.model_validate(params.network.model_dump() | method.network)
    with naming_keys("compare", name, "train"):
        train = TrainOptions.model_validate(params.train.model_dump() | method.train)
    if method.modules and network.latents < 2:
        raise CausalShiftError(f"params.yaml: compare.{name}.network.latents: the causal modules need 2 or more.")
    if train.batches in ("balanced", "per_group") and method.objective == "importance" and method.enabled:
        raise CausalShiftError(
            f"params.yaml: compare.{name}: importance weights on balanced batches would correct twice. Set its "
            "train.batches to plain."
        )
    handover = train.steps
    if method.then:
        handover = min(max(round(train.steps * (1 - method.then.share)), 1), train.steps - 1)
    objectives = [_objective(method.objective, method.options, 0, handover, ("compare", name))]
    if then := method.then:
        objectives.append(_objective(then.objective, then.options, handover, train.steps, ("compare", name, "then")))
    modules = [module for module in CHAIN if module in method.modules]
    check_augmentation(params, train, f"compare.{name}.train")
    phases, bias = _phases(params, modules, objectives), _bias(params, name, method, objectives)
    return Plan(network=network, train=train, phases=phases, swad=_swad(params, train), bias=bias)


def check_augmentation(params: Params, train: TrainOptions, key: str) -> None:
    if train.augment != "none" and (
        params.data.kind == "text" or (params.backbone.pretrained and not params.backbone.tune)
    ):
        raise CausalShiftError(
            f"params.yaml: {key}.augment changes pixels, and a frozen backbone or a text encoder is shown none in "
            "training. Set it to none, or for images set backbone.tune."
        )


def _bias(
    params: Params, name: str, method: MethodOptions, objectives: list[PlannedObjective]
) -> tuple[str, str | None] | None:
    if not any(objective_type(each.name).needs_bias for each in objectives):
        if method.bias or method.bias_model:
            raise CausalShiftError(f"params.yaml: compare.{name}: the objective {method.objective} takes no bias.")
        return None
    bias = method.bias or next(iter(params.bias.names), None)
    if bias is None and method.enabled:
        raise CausalShiftError(f"params.yaml: compare.{name} needs a bias. Name one with its `bias` or in bias.names.")
    return (bias, method.bias_model) if bias else None


def _objective(name: str, values: Mapping[str, Any], start: int, end: int, key: tuple[str, ...]) -> PlannedObjective:
    try:
        objective_type(name)
    except CausalShiftError as error:
        raise CausalShiftError(f"params.yaml: {'.'.join(key)}.objective: {error}") from error
    with naming_keys(*key, "options"):
        options = objective_options(name, values).model_dump(mode="json")
    return PlannedObjective(name=name, options=options, start=start, end=end)


def _phases(params: Params, modules: Sequence[str], objectives: list[PlannedObjective]) -> tuple[Phase, ...]:
    steps, spans, share, start = objectives[-1].end, {}, 0.0, 0
    for module in modules:
        share += getattr(params, module).share
        spans[module] = Span(start=start, end=min(round(share * steps), steps))
        if spans[module].end <= start:
            raise CausalShiftError(f"params.yaml: {module}.share is less than one of the {steps} steps in train.steps.")
        start = spans[module].end
    cuts = sorted({0} | {span.end for span in [*spans.values(), *objectives]})
    phases = []
    for start, end in itertools.pairwise(cuts):
        active = {module: getattr(params, module) for module, span in spans.items() if span.start <= start}
        phases.append(
            Phase(
                start=start,
                end=end,
                objective=next(objective for objective in objectives if start < objective.end),
                modules=ModuleOptions(**active),
                graph_search=spans["dag"] if "dag" in active else None,
            )
        )
    return tuple(phases)
