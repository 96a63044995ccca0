"""GroupDRO (Sagawa et al. 2020): q_g ← q_g exp(η (R_g + C / √n_g)), normalised; the loss is Σ q_g R_g."""

import torch
from pydantic import Field
from torch import Tensor

from causalshift.config.base import Options
from causalshift.objectives.base import Objective, Step


class GroupDROOptions(Options):
    step_size: float = Field(0.01, ge=0)
    adjustment: float = Field(0.0, ge=0)
    loss_memory: float = Field(0.0, ge=0, lt=1)
    min_size: int = Field(0, ge=0)
    small_cap: float = Field(1.0, gt=0, le=1)
    small_smoothing: float = Field(0.0, ge=0, le=1)


def loss_decays(sizes: Tensor, memory: float) -> Tensor:
    """Each group's moving-average decay: `memory` for the largest, and a window √(n_max / n_g) times longer."""
    if memory == 0:
        return torch.zeros_like(sizes)
    return 1 - (1 - memory) * (sizes / sizes.max()).sqrt()


def restrain_small(weights: Tensor, small: Tensor, cap: float, smoothing: float) -> Tensor:
    """Move the small groups' weights towards 1 / G, then cap them. The other groups share what is left."""
    if small.all() or not small.any():
        return weights
    held = weights.lerp(torch.full_like(weights, 1 / len(weights)), smoothing).clamp(max=cap) * small
    others = weights.clamp_min(1e-30) * ~small
    return held + others / others.sum() * (1 - held.sum()).clamp_min(0)


class GroupDRO(Objective):
    """A group that is absent from a batch is judged by its last known risk, and adds nothing to the loss.

    The sum is then scaled by G / (the groups present), so that it does not fade beside L2 when groups are many.
    Dividing by the present groups' weight instead would hand an absent group's weight back to the others.
    """

    options: GroupDROOptions
    compares_groups = weighs_groups = True
    weights: Tensor
    risks: Tensor
    seen: Tensor

    def __init__(self, options: GroupDROOptions, group_sizes: Tensor) -> None:
        super().__init__(options, group_sizes)
        self.register_buffer("weights", (group_sizes > 0) / (group_sizes > 0).sum())
        self.register_buffer("risks", torch.zeros(len(group_sizes)))
        self.register_buffer("seen", torch.zeros(len(group_sizes), dtype=torch.bool))

    def forward(self, step: Step) -> Tensor:
        risks, counts = self.group_means(step.losses, step.groups)
        self._update(risks.detach(), counts > 0)
        # Indexing copies the weights, which the next step changes in place.
        return (self.weights[counts > 0] * risks[counts > 0]).mean() * (self.group_sizes > 0).sum()

    def _update(self, risks: Tensor, present: Tensor) -> None:
        options = self.options
        decay = loss_decays(self.group_sizes, options.loss_memory) * self.seen
        self.risks.copy_(torch.where(present, risks.lerp(self.risks, decay), self.risks))
        self.seen |= present
        filled = self.group_sizes > 0
        sizes = self.group_sizes[filled]
        adjusted = self.risks[filled] + options.adjustment / sizes.sqrt()
        weights = (self.weights[filled].log() + options.step_size * adjusted).softmax(0)
        weights = restrain_small(weights, sizes < options.min_size, options.small_cap, options.small_smoothing)
        # A weight that underflowed to zero could never come back.
        self.weights[filled] = weights.clamp_min(1e-30)
