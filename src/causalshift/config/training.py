"""The `network`, `train` and `compare` sections: what all methods share, and how one departs from it."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from causalshift.config.base import Names, Options
from causalshift.config.search import Range, Ranges, check_sections
from causalshift.config.shortcuts import CutOptions, Switch

# Group columns that the environments stage writes.
INFERRED = ("inferred", "eiil", "eiil_mlp", "clusters")

ModuleName = Literal["encoder", "disentangle", "dag", "counterfactual"]


class NetworkOptions(Options):
    width: int = Field(default=128, ge=4, le=8192)
    latents: int = Field(default=32, ge=0, le=512)
    dropout: float = Field(default=0.0, ge=0, lt=1)


class TrainOptions(Options):
    steps: int = Field(default=320, ge=20)
    batch_size: int = Field(default=64, ge=4, le=65536)
    batches: Literal["plain", "balanced", "per_group", "full"] = "plain"
    learning_rate: float = Field(default=1e-2, gt=0)
    schedule: Literal["constant", "one_cycle"] = "one_cycle"
    head_learning_rate: float | None = Field(default=None, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    l2: float = Field(default=0.0, ge=0)
    average: float = Field(default=0.0, ge=0, lt=1)
    augment: Literal["none", "domainbed"] = "none"
    style: float = Field(default=0.0, ge=0, le=1)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    groups: Names = Field(default=("domain",), min_length=1)
    select: Literal["accuracy", "group_mean", "worst_group", "score", "last", "swad"] = "score"
    checks: int = Field(default=8, ge=1, le=1000)

    @property
    def needs_environments(self) -> bool:
        """Whether training or selection reads what the environments stage wrote."""
        return self.select == "score" or any(name in INFERRED for name in self.groups)


class FineTune(Options):
    """A second objective, which takes the last `share` of the steps."""

    objective: str
    options: dict[str, Any] = Field(default_factory=dict)
    share: float = Field(default=0.3, gt=0, lt=1)


class Search(Options):
    """Values to try for the objective's options and for `train`. Every combination is fitted.

    `ranges` holds this entry's own keys for the random search, such as `options.weight`.
    """

    options: dict[str, list[Any]] = Field(default_factory=dict)
    train: dict[str, list[Any]] = Field(default_factory=dict)
    ranges: Ranges = Field(default_factory=dict)

    @field_validator("ranges")
    @classmethod
    def _drawn_sections(cls, ranges: dict[str, Range]) -> dict[str, Range]:
        return check_sections(ranges, ("options", "train", "network"))

    @model_validator(mode="after")
    def _has_values(self) -> "Search":
        for key, values in (self.options | self.train).items():
            if not values:
                raise ValueError(f"{key} lists no values to try")
        return self


class MethodOptions(CutOptions):
    """One entry under `compare`. `network` and `train` hold only the keys that differ from the shared sections."""

    enabled: bool = True
    objective: str = "erm"
    options: dict[str, Any] = Field(default_factory=dict)
    modules: tuple[ModuleName, ...] = ()
    then: FineTune | None = None
    network: dict[str, Any] = Field(default_factory=dict)
    train: dict[str, Any] = Field(default_factory=dict)
    search: Search = Search()
    oracle: bool = False
    cut: Switch = "off"
    bias: str | None = None
    bias_model: str | None = None

    @model_validator(mode="after")
    def _modules_fit_together(self) -> "MethodOptions":
        if self.modules and "encoder" not in self.modules:
            raise ValueError("modules must include encoder, on which the others build")
        if "counterfactual" in self.modules and "dag" not in self.modules:
            raise ValueError("the counterfactual module needs dag")
        return self

    @property
    def groups(self) -> list[str]:
        """The columns that its own `train.groups` name, in any combination or draw of its search."""
        given = [self.train.get("groups", ()), *self.search.train.get("groups", ())]
        if drawn := self.search.ranges.get("train.groups"):
            given += drawn.choice or ()
        return [str(name) for each in given for name in (each if isinstance(each, list | tuple) else [each])]
