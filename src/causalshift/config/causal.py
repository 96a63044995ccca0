"""The sections of the four causal modules. `share` is the part of `train.steps` that a module's stage trains."""

from typing import Any, Literal

from pydantic import Field, model_validator

from causalshift.config.base import Options
from causalshift.config.names import CHAIN

# A search over the latents takes this much of the dag stage. In the rest, the head adapts to the Markov blanket.
SEARCH_SHARE = 0.8


class EncoderOptions(Options):
    share: float = Field(default=0.05, gt=0, le=1)
    weight: float = Field(default=0.01, ge=0)
    kl: float = Field(default=0.1, ge=0)
    decoder_width: int = Field(default=128, ge=4, le=8192)


class DisentangleOptions(Options):
    """An `independent` prior finds so many `factors`, by ICA and then so many `steps` on the ELBO. The last three keys
    weigh the terms of the paper's `gaussian` one.
    """

    prior: Literal["gaussian", "independent"] = "independent"
    factors: int = Field(default=32, ge=2, le=256)
    steps: int = Field(default=240, ge=0, le=100_000)
    share: float = Field(default=0.05, gt=0, le=1)
    weight: float = Field(default=0.01, ge=0)
    kl: float = Field(default=0.1, ge=0)
    independence: float = Field(default=0.1, ge=0)
    sparsity: float = Field(default=0.02, ge=0)


class DagOptions(Options):
    """`shuffle` is a control: the graph is attached to the wrong factors."""

    share: float = Field(default=0.15, gt=0, le=1)
    weight: float = Field(default=0.1, gt=0)
    score: Literal["log_variance", "least_squares"] = "log_variance"
    joint: bool = True
    hidden: int = Field(default=4, ge=1, le=64)
    sparsity: float = Field(default=0.05, ge=0)
    threshold: float = Field(default=0.1, ge=0)
    dual_updates: int = Field(default=24, ge=1, le=1000)
    learning_rate: float = Field(default=0.02, gt=0)
    shuffle: bool = False


class CounterfactualOptions(Options):
    """With no `share`, it takes the steps that are left. With `style`, a tuned backbone's domain is intervened on."""

    share: float | None = Field(default=None, gt=0, le=1)
    weight: float = Field(default=1.0, ge=0)
    fraction: float = Field(default=0.5, gt=0, le=1)
    style: bool = True


class ModuleOptions(Options):
    """The modules that are active at some point of a fit; None is a module that is not.

    With no M2 the factors are `entangled` principal components, or else the modules have the paper's form.
    """

    encoder: EncoderOptions | None = None
    disentangle: DisentangleOptions | None = None
    dag: DagOptions | None = None
    counterfactual: CounterfactualOptions | None = None
    entangled: bool = False

    @model_validator(mode="after")
    def _within_the_budget(self) -> "ModuleOptions":
        if sum(options.share or 0 for options in self.active.values()) > 1 + 1e-9:
            raise ValueError(f"the `share` keys of {', '.join(CHAIN)} divide train.steps, so they add up to 1 at most")
        return self

    @property
    def active(self) -> dict[str, Any]:
        """By name, in the order in which they join."""
        return {name: getattr(self, name) for name in CHAIN if getattr(self, name)}

    @property
    def on_factors(self) -> bool:
        """Whether the graph and the counterfactuals work on factors of the input, and not on the network's latents."""
        return self.disentangle.prior == "independent" if self.disentangle else self.entangled

    @property
    def intervenes(self) -> bool:
        """Whether M_CR acts on the detector's findings."""
        return self.on_factors and self.counterfactual is not None
