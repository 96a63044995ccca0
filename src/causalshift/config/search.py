"""The `search:` and `swad:` sections: random draws of hyper-parameters, and the rules that choose among models."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from causalshift.config.base import Options, as_list

MAX_CANDIDATES = 1000
# The sections whose keys may be drawn. The others decide the data, or what is compared.
DRAWN_SECTIONS = ("train", "network", "encoder", "disentangle", "dag", "counterfactual")
Rule = Literal["swad", "leave_one_out", "oracle"]


class Range(Options):
    """One of the three. A key that holds a whole number is drawn as one."""

    uniform: tuple[float, float] | None = None
    log_uniform: tuple[float, float] | None = None
    choice: tuple[Any, ...] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _one_kind(self) -> "Range":
        if [self.uniform, self.log_uniform, self.choice].count(None) != 2:
            raise ValueError("give one of uniform: [low, high], log_uniform: [low, high] and choice: [values]")
        low, high = self.uniform or self.log_uniform or (1, 1)
        if low > high or (self.log_uniform and low <= 0):
            raise ValueError("write [low, high]; log_uniform takes the values themselves, which are above 0")
        return self


def _without_nulls(ranges: Any) -> Any:
    return {key: span for key, span in ranges.items() if span is not None} if isinstance(ranges, dict) else ranges or {}


# null takes away a range that a preset set.
Ranges = Annotated[dict[str, Range], BeforeValidator(_without_nulls)]


def check_sections(ranges: dict[str, Range], sections: tuple[str, ...]) -> dict[str, Range]:
    for key in ranges:
        if key.partition(".")[0] not in sections or key.count(".") != 1:
            raise ValueError(f"{key!r} cannot be drawn. Write SECTION.KEY, with a section among {', '.join(sections)}")
    return ranges


class SearchOptions(Options):
    """Each method gets `draws` fits a seed: the values as written, then random ones from `ranges`.

    `rules` are reported beside `train.select`, from the same fits.
    """

    draws: int = Field(default=1, ge=1, le=MAX_CANDIDATES)
    ranges: Ranges = Field(default_factory=dict)
    rules: Annotated[tuple[Rule, ...], BeforeValidator(as_list)] = ()

    @field_validator("ranges")
    @classmethod
    def _drawn_sections(cls, ranges: dict[str, Range]) -> dict[str, Range]:
        return check_sections(ranges, DRAWN_SECTIONS)


class SwadOptions(Options):
    """N_s, N_e and r of Cha et al. 2021, counted in checks."""

    start_patience: int = Field(default=3, ge=1, le=20)
    stop_patience: int = Field(default=6, ge=1)
    tolerance: float = Field(default=1.3, ge=1)
