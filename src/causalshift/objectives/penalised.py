"""What IRM and V-REx share: the mean of the environments' risks plus a penalty that is switched on late."""

from pydantic import Field
from torch import Tensor

from causalshift.config.base import Options
from causalshift.objectives.base import Objective, Step


class PenaltyOptions(Options):
    weight: float = Field(10.0, ge=0)
    warmup: float = Field(0.3, ge=0, lt=1)
    reset_optimizer: bool = True


class Penalised(Objective):
    """The penalty weighs at most 1 during the warm-up. A weight over 1 divides the whole loss, to keep it in range."""

    options: PenaltyOptions
    compares_groups = True

    def risks(self, step: Step) -> Tensor:
        """The risk of each environment that is in the batch."""
        risks, counts = self.group_means(step.losses, step.groups)
        return risks[counts > 0]

    def weight(self, progress: float) -> float:
        return min(self.options.weight, 1.0) if self.warming_up(progress) else self.options.weight

    def loss_scale(self, progress: float) -> float:
        return 1 / max(self.weight(progress), 1.0)

    def warming_up(self, progress: float) -> bool:
        return progress < self.options.warmup

    def restarts_optimizer(self) -> bool:
        return self.options.reset_optimizer
