"""The `data:` section: where the examples are, how to read them and how to split them."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from causalshift.config.base import Names, Options

Resize = Literal["stretch", "crop"]
SplitRule = Literal["exact", "stable"]

DIGITS = "digits"
PACS = "pacs"
EACH_DOMAIN = "all"
IGNORED_LEVEL = "_"
MAX_SIZE = 1024


class Columns(Options):
    """A manifest's own names for the columns that have a meaning. None looks for the usual names."""

    path: str | None = None
    label: str | None = None
    domain: str | None = None
    split: str | None = None
    together: str | None = None


class DataOptions(Options):
    source: str = Field(default=DIGITS, min_length=1)
    generator: str | None = None
    holdout: Names = ("unseen",)
    size: int = Field(default=28, ge=8, le=MAX_SIZE)
    resize: Resize = "stretch"
    val_fraction: float = Field(default=0.15, gt=0, lt=1)
    test_fraction: float = Field(default=0.15, gt=0, lt=1)
    split_rule: SplitRule = "exact"
    seed: int = Field(default=0, ge=0)
    skip_unreadable: bool = False
    root: str | None = None
    levels: Names = ()
    columns: Columns = Columns()
    names: dict[str, dict[str, str]] = Field(default_factory=dict)

    @field_validator("holdout", "levels", mode="before")
    @classmethod
    def _null_is_no_names(cls, value: Any) -> Any:
        return () if value is None else value

    @field_validator("columns", "names", mode="before")
    @classmethod
    def _null_is_no_entries(cls, value: Any) -> Any:
        return {} if value is None else value

    @model_validator(mode="after")
    def _consistent(self) -> "DataOptions":
        if self.val_fraction + self.test_fraction >= 1:
            raise ValueError("val_fraction and test_fraction must leave something to train on")
        named = [level.casefold() for level in self.levels if level != IGNORED_LEVEL]
        if len(set(named)) < len(named):
            raise ValueError("levels names a level twice")
        if self.generator and self.source == PACS:
            raise ValueError("a generator draws on digits: set source to digits or to a local copy of MNIST")
        return self

    @property
    def generator_name(self) -> str | None:
        """The generator that makes the examples, or None when they are read from files."""
        return self.generator or (DIGITS if self.source == DIGITS else None)
