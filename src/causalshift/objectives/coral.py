"""Deep CORAL (Sun and Saenko 2016): the latents' means and covariances should agree between environments."""

import torch
from pydantic import Field
from torch import Tensor

from causalshift.config.base import Options
from causalshift.objectives.base import Objective, Step


def coral_penalty(latents: Tensor, groups: Tensor) -> Tensor:
    """mean (Δmean)² + mean (Δcovariance)², averaged over pairs of environments with two examples or more.

    The mean squared difference over pairs is twice the sample variance, so the cost is linear in their number.
    """
    parts = [latents[groups == group] for group in (torch.bincount(groups) > 1).nonzero()[:, 0]]
    if len(parts) < 2:
        return latents.new_zeros(())
    means = torch.stack([part.mean(0) for part in parts])
    covariances = torch.stack([torch.cov(part.T) for part in parts])
    return 2 * (means.var(0).mean() + covariances.var(0).mean())


class CoralOptions(Options):
    weight: float = Field(1.0, ge=0)


class Coral(Objective):
    options: CoralOptions
    compares_groups = True

    def forward(self, step: Step) -> Tensor:
        risks, counts = self.group_means(step.losses, step.groups)
        return risks[counts > 0].mean() + self.options.weight * coral_penalty(step.latents, step.groups)
