"""The `bias:` section: named biases, and the models that capture them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field, field_validator

from causalshift.config.backbone import SMALL_NETWORKS, BackboneOptions
from causalshift.config.base import Names, Options
from causalshift.errors import CausalShiftError, suggest

# The control: a "bias" that knows only how common each class is.
PRIOR = "prior"
# Any other name under `models` is a transformers encoder's.
SMALL_MODELS = ("logistic", "mlp")


class BiasOptions(Options):
    """The first of `names` is the one that methods use unless they name another.

    `steps` and `learning_rate` are an encoder's on each fold. None takes those of `train`.
    """

    names: Names = ()
    models: Names = Field(default=("logistic",), min_length=1)
    choose: Literal["purest", "challenge"] = "purest"
    easy_only: bool = False
    folds: int = Field(default=2, ge=2, le=20)
    steps: int | None = Field(default=None, ge=20)
    learning_rate: float | None = Field(default=None, gt=0)
    seed: int = Field(default=0, ge=0)

    @field_validator("names", "models")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(names)) < len(names) or not all(name.strip() for name in names):
            raise ValueError("each needs a name of its own")
        return names

    @field_validator("models")
    @classmethod
    def _small_or_pretrained(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        for name in set(models) & {*SMALL_NETWORKS, PRIOR} - set(SMALL_MODELS):
            raise ValueError(f"{name} is no bias model. Write logistic, mlp or the name of a transformers encoder")
        return models

    @property
    def encoders(self) -> tuple[str, ...]:
        return tuple(name for name in self.models if name not in SMALL_MODELS)

    def encoder(self, model: str, main: BackboneOptions) -> BackboneOptions:
        """One of `encoders`, with the `main` one's length and dropout."""
        return BackboneOptions(name=model, tune=True, max_tokens=main.max_tokens, text_dropout=main.text_dropout)


@contextmanager
def naming_encoder(model: str) -> Iterator[None]:
    """An encoder's errors speak of backbone.name, and this one was named under bias.models."""
    try:
        yield
    except CausalShiftError as error:
        cause = str(error).replace("backbone.name: ", "").replace("backbone.name", "bias.models")
        raise CausalShiftError(f"params.yaml: bias.models: {model!r}: {cause}{suggest(model, SMALL_MODELS)}") from error
