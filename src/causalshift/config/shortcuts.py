"""The `environments` and `invariant` sections: how shortcuts are looked for, and what is done about them."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from causalshift.config.base import Names, Options

Ruling = Literal["kept", "forced"]
Switch = Literal["auto", "on", "off"]


class EnvironmentOptions(Options):
    """`columns` are metadata columns that the user suspects, and with `other_columns` the rest are tried too.

    Cues are also inferred from the mistakes of so many `references`, which are seeded from `seed` upwards.
    `alpha` is the chance that any candidate at all passes the test of reliance by luck, and `min_gap` is the smallest
    gap in accuracy that matters, in points. `kind` says what an array of numbers is; null tells that from the array.
    """

    columns: Names = ()
    other_columns: bool = True
    references: int = Field(default=3, ge=1, le=20)
    seed: int = Field(default=0, ge=0)
    alpha: float = Field(default=0.01, gt=0, lt=1)
    min_gap: float = Field(default=10.0, ge=0, le=100)
    kind: Literal["table", "embeddings"] | None = None


class Overrides(Options):
    """The user's last word, by the findings' names: those to `keep` as fair evidence, and those to `force`.

    `max_cost` is how many points of ordinary accuracy a repair may cost.
    """

    keep: Names = ()
    force: Names = ()
    max_cost: float | None = Field(default=None, ge=0, le=100)

    @model_validator(mode="after")
    def _one_ruling_each(self) -> "Overrides":
        if both := [name for name in self.keep if self.on(name) == "forced"]:
            raise ValueError(f"{both[0]!r} is under both keep and force. Take it out of one")
        return self

    def on(self, name: str) -> Ruling | None:
        if name.casefold() in map(str.casefold, self.force):
            return "forced"
        return "kept" if name.casefold() in map(str.casefold, self.keep) else None

    def allow(self, cost: float) -> bool:
        """For a cost from 0 to 1."""
        return self.max_cost is None or 100 * cost <= self.max_cost + 1e-9


class CutOptions(Options):
    """`cut` is `auto`, `on` or `off`. `strength` fixes how hard to cut, from 0 to 1; null leaves it to the score."""

    cut: Switch = "auto"
    strength: float | None = Field(default=None, gt=0, le=1)

    @field_validator("cut", mode="before")
    @classmethod
    def _booleans_are_switches(cls, value: Any) -> Any:
        return ("on" if value else "off") if isinstance(value, bool) else value


class NameOptions(Options):
    """Images are put into words by an image-text `model`, which chooses among its vocabulary and the user's `words`."""

    model: str | None = None
    words: Names = ()
