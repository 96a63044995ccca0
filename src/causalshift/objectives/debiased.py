"""Training beside a frozen bias model b, so that the main model p need not learn what b knows. p predicts alone.

Product of experts and reweighting follow Clark et al. 2019, and self-distillation Utama et al. 2020.
"""

from pydantic import Field
from torch import Tensor, nn

from causalshift.config.base import Options
from causalshift.objectives.base import Objective, Step


class BiasStrength(Options):
    strength: float = Field(1.0, ge=0)


class Debiased(Objective):
    """b is raised to the power `strength` and normalised."""

    options: BiasStrength
    needs_bias = True

    def log_bias(self, step: Step) -> Tensor:
        """[B, K]."""
        assert step.bias is not None
        return (self.options.strength * step.bias).log_softmax(1)

    def given_away(self, step: Step) -> Tensor:
        """b of the true class, [B]."""
        return self.log_bias(step).gather(1, step.labels[:, None])[:, 0].exp()


class ProductOfExperts(Debiased):
    """The cross-entropy of softmax(log p + log b)."""

    def forward(self, step: Step) -> Tensor:
        return nn.functional.cross_entropy(step.logits + self.log_bias(step), step.labels)


class Reweighting(Debiased):
    """The mean cross-entropy, in which an example weighs 1 - b of its true class."""

    def forward(self, step: Step) -> Tensor:
        weights = 1 - self.given_away(step)
        return weights @ step.losses / weights.sum().clamp_min(1e-6)


class SelfDistillation(Debiased):
    """The cross-entropy to a teacher's probabilities, raised to the power 1 - b of the true class and normalised."""

    needs_teacher = True

    def forward(self, step: Step) -> Tensor:
        assert step.teacher is not None
        flattened = ((1 - self.given_away(step))[:, None] * step.teacher).softmax(1)
        return nn.functional.cross_entropy(step.logits, flattened)
