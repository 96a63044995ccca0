"""The `bias:` section: named biases, and the models that capture them."""

from typing import Any

from pydantic import Field, field_validator

from causalshift.config.base import Names, Options

# The control: a "bias" that knows only how common each class is.
PRIOR = "prior"


class BiasOptions(Options):
    """The first of `names` is the one that methods use unless they name another."""

    names: Names = ()
    models: Names = Field(default=("logistic",), min_length=1)
    folds: int = Field(default=2, ge=2, le=20)
    seed: int = Field(default=0, ge=0)

    @field_validator("names", mode="before")
    @classmethod
    def _null_is_no_names(cls, value: Any) -> Any:
        return () if value is None else value
