"""The worst-fraction probe (CVaR): train on each batch's highest losses. It needs no group labels."""

import math

from pydantic import Field
from torch import Tensor

from causalshift.config.base import Options
from causalshift.objectives.base import Objective, Step


class WorstFractionOptions(Options):
    fraction: float = Field(0.2, gt=0, le=1)


class WorstFraction(Objective):
    options: WorstFractionOptions

    def forward(self, step: Step) -> Tensor:
        # Rounded first, because 0.07 × 100 is a little over 7 in floating point.
        count = max(1, math.ceil(round(self.options.fraction * len(step.losses), 9)))
        return step.losses.topk(count).values.mean()
