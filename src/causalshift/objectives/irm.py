"""IRMv1 (Arjovsky et al. 2019): mean_e R_e + λ mean_e |∇_w R_e(w · logits)|² at w = 1."""

import torch
from torch import Tensor

from causalshift.objectives.base import Step
from causalshift.objectives.penalised import Penalised, PenaltyOptions

RMS_DECAY = 0.95


def scale_gradients(logits: Tensor, labels: Tensor) -> Tensor:
    """Each example's d CE(w · logits) / dw at w = 1, which is Σ_k p_k logit_k - logit_y. Shape [B]."""
    return (logits.softmax(1) * logits).sum(1) - logits.gather(1, labels[:, None])[:, 0]


def irm_penalty(logits: Tensor, labels: Tensor, groups: Tensor, whole: bool) -> Tensor:
    """The squared mean scale gradient, averaged over environments.

    Squaring a mini-batch's mean adds its variance, so there the mean is over pairs of distinct examples,
    ((Σg)² - Σg²) / (n (n - 1)): the average of the usual half-batch product over every way to halve the batch.
    An environment with one example in the batch has no pair and is left out.
    """
    gradients = scale_gradients(logits.float(), labels)
    counts = torch.bincount(groups).float()
    squares = torch.zeros_like(counts).index_add(0, groups, gradients).square()
    pairs = counts**2
    if not whole:
        squares, pairs = squares.index_add(0, groups, -gradients.square()), pairs - counts
    usable = pairs > 0
    return (squares[usable] / pairs[usable]).sum() / usable.sum().clamp_min(1)


class IRMOptions(PenaltyOptions):
    rescale: bool = False


class IRM(Penalised):
    """With `rescale`, the penalty is scaled so that its gradient on the logits has the risk's running RMS."""

    options: IRMOptions
    mean_squares: Tensor

    def __init__(self, options: IRMOptions, group_sizes: Tensor) -> None:
        super().__init__(options, group_sizes)
        self.register_buffer("mean_squares", torch.zeros(2))

    def forward(self, step: Step) -> Tensor:
        risk = self.risks(step).mean()
        penalty = irm_penalty(step.logits, step.labels, step.groups, step.whole)
        if self.options.rescale:
            gradients = [torch.autograd.grad(term, step.logits, retain_graph=True)[0] for term in (risk, penalty)]
            self.mean_squares.lerp_(torch.stack([gradient.square().mean() for gradient in gradients]), 1 - RMS_DECAY)
            if not self.warming_up(step.progress):
                penalty = penalty * (self.mean_squares[0] / self.mean_squares[1].clamp_min(1e-20)).sqrt()
        return risk + self.weight(step.progress) * penalty
