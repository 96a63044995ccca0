"""The `environments` and `invariant` sections: how shortcuts are looked for, and what is done about them."""

from typing import Any, Literal

from pydantic import Field, field_validator

from causalshift.config.base import Names, Options

Switch = Literal["auto", "on", "off"]


class EnvironmentOptions(Options):
    """`columns` are metadata columns that name the environments. With none, they are inferred from the
    mistakes of so many `references`, which are seeded from `seed` upwards.
    """

    columns: Names = ()
    references: int = Field(default=3, ge=1, le=20)
    seed: int = Field(default=0, ge=0)


class CutOptions(Options):
    """`cut` is `auto`, `on` or `off`. `strength` fixes how hard to cut, from 0 to 1; null leaves it to the score."""

    cut: Switch = "auto"
    strength: float | None = Field(default=None, gt=0, le=1)

    @field_validator("cut", mode="before")
    @classmethod
    def _booleans_are_switches(cls, value: Any) -> Any:
        return ("on" if value else "off") if isinstance(value, bool) else value
