"""What an objective is: a function from one batch to a loss, with typed options and saved state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from causalshift.config.base import Options


@dataclass(frozen=True)
class Step:
    """One batch as the network saw it, in float32.

    `logits` [B, K], `latents` [B, m], `labels` [B] and `groups` [B]. `progress` is the part of this objective's
    steps that is done, from 0 to under 1. `whole` says that the batch is the entire training set. `bias` and
    `teacher` are log-probabilities [B, K], for an objective that says it needs them.
    """

    logits: Tensor
    latents: Tensor
    labels: Tensor
    groups: Tensor
    progress: float = 0.0
    whole: bool = False
    bias: Tensor | None = None
    teacher: Tensor | None = None

    def __post_init__(self) -> None:
        # A penalty that weighs 1e5 would magnify half precision's rounding past the risk itself.
        for name in ("logits", "latents"):
            object.__setattr__(self, name, getattr(self, name).float())

    @cached_property
    def losses(self) -> Tensor:
        """Each example's cross-entropy, [B]."""
        return nn.functional.cross_entropy(self.logits, self.labels, reduction="none")


class Objective(nn.Module):
    """Subclass this, annotate `options` with an `Options` class, and write `forward`.

    `group_sizes` [G] counts each group's training examples, and may hold zeros. Keep whatever changes during
    training in buffers, so that an interrupted run resumes exactly.
    """

    options: Any
    group_sizes: Tensor
    # An objective that compares groups with each other takes inferred ones where there is a single domain.
    compares_groups = False
    # Whether it weighs the groups up or down, so that inferred ones are best divided by class.
    weighs_groups = False
    # Whether its steps carry a bias model's opinions, and with those the opinions of the same network under ERM.
    needs_bias = False
    needs_teacher = False
    # Whether it has a `retrain` method, which gives the finished model a new head.
    retrains_head = False

    def __init__(self, options: Options, group_sizes: Tensor) -> None:
        super().__init__()
        self.options = options
        self.register_buffer("group_sizes", group_sizes.float())

    def forward(self, step: Step) -> Tensor:
        """The loss, a scalar."""
        raise NotImplementedError

    def loss_scale(self, progress: float) -> float:
        """A factor on the whole loss, regularisation and causal terms included."""
        return 1.0

    def warming_up(self, progress: float) -> bool:
        """While this holds, no checkpoint can be chosen."""
        return False

    def restarts_optimizer(self) -> bool:
        """Whether Adam forgets its moments when the warm-up ends."""
        return False

    def group_means(self, values: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of values [B] in each group, 0 in an absent one, and the groups' counts in the batch."""
        counts = torch.bincount(groups, minlength=len(self.group_sizes))
        return values.new_zeros(len(counts)).index_add(0, groups, values) / counts.clamp_min(1), counts
