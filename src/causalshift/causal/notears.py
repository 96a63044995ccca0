"""NOTEARS with one MLP a node (Zheng et al. 2018, 2020), for any table of numbers.

A matrix entry [k, j] is the edge k → j, and S = W∘W holds the squared edge strengths.
"""

from typing import Any

import networkx as nx
import torch
from torch import Tensor, nn

RHO_GROWTH, RHO_LIMIT = 4.0, 1e8
# exp(S) is at most e^(the largest row sum), so with this bound h² times RHO_LIMIT stays finite in float32.
ROW_SUM_LIMIT = 20.0


class _TraceExponential(torch.autograd.Function):
    """tr exp(S), whose gradient exp(S)ᵀ is far cheaper than differentiating the matrix exponential."""

    @staticmethod
    def forward(ctx: Any, squared: Tensor) -> Tensor:
        exponential = torch.linalg.matrix_exp(squared)
        ctx.save_for_backward(exponential)
        return exponential.trace()

    @staticmethod
    def backward(ctx: Any, *gradient: Tensor) -> Tensor:
        return gradient[0] * ctx.saved_tensors[0].T


def acyclicity(squared: Tensor) -> Tensor:
    """h = tr exp(S) - d in float64, for S [d, d]: zero exactly when the graph has no cycle.

    A very heavy graph is scaled down first. That keeps the zeros of h and the direction in which it falls.
    """
    squared = squared.double()
    shrink = (ROW_SUM_LIMIT / squared.detach().sum(1).max()).clamp(max=1)
    return _TraceExponential.apply(squared * shrink) - len(squared)


def residual_score(residuals: Tensor, kind: str) -> Tensor:
    """Σ_j 0.5 mean(e_j²) for "least_squares", else Σ_j 0.5 log(mean(e_j²) + 1e-3), for residuals [B, d]."""
    variance = residuals.square().mean(0)
    return 0.5 * (variance if kind == "least_squares" else (variance + 1e-3).log()).sum()


def prune_to_dag(weights: Tensor, threshold: float) -> tuple[Tensor, int]:
    """Keep edges over the threshold, strongest first, skipping any that closes a cycle.

    Returns the boolean mask [d, d] and the number skipped.
    """
    strengths = weights.detach().cpu()
    mask = torch.zeros_like(strengths, dtype=torch.bool)
    reaches = torch.eye(len(strengths), dtype=torch.bool)
    over = strengths > threshold
    skipped = 0
    for source, target in over.nonzero()[strengths[over].argsort(descending=True, stable=True)].tolist():
        if reaches[target, source]:
            skipped += 1
            continue
        mask[source, target] = True
        if not reaches[source, target]:
            reaches |= reaches[:, source, None] & reaches[target]
    return mask.to(weights.device), skipped


def as_digraph(mask: Tensor) -> nx.DiGraph:
    """The graph of a boolean mask [d, d], on nodes 0 to d - 1."""
    return nx.from_numpy_array(mask.cpu().numpy(), create_using=nx.DiGraph)


def has_cycle(weights: Tensor, threshold: float) -> bool:
    """Whether the edges over the threshold close a cycle."""
    return not nx.is_directed_acyclic_graph(as_digraph(weights > threshold))


class NodeMLPs(nn.Module):
    """f_j(z) for all d nodes in one matmul. `mask` [d, d] holds the edges that may be used.

    Output layers have unit norm; otherwise small first layers and large output layers would evade h.
    """

    mask: Tensor

    def __init__(self, nodes: int, hidden: int) -> None:
        super().__init__()
        self.first = nn.Parameter(0.01 * torch.randn(nodes, nodes, hidden))
        self.first_bias = nn.Parameter(0.5 * torch.randn(nodes, hidden))
        self.output = nn.Parameter(torch.randn(nodes, hidden))
        self.output_bias = nn.Parameter(torch.zeros(nodes))
        self.register_buffer("mask", ~torch.eye(nodes, dtype=torch.bool))

    def forward(self, values: Tensor) -> Tensor:
        first = (self.first * self.mask[:, :, None]).flatten(1)
        hidden = torch.tanh((values @ first).unflatten(1, self.first_bias.shape) + self.first_bias)
        return (hidden * nn.functional.normalize(self.output, dim=1)).sum(2) + self.output_bias

    def squared_weights(self) -> Tensor:
        """S[k, j] = |A[k, j, :]|²."""
        return self.first.square().sum(2) * self.mask


class AugmentedLagrangian(nn.Module):
    """alpha h + (rho / 2) h², with its dual updates. `trace` keeps h at each update."""

    alpha: Tensor
    rho: Tensor
    trace: Tensor
    done: Tensor

    def __init__(self, updates: int) -> None:
        super().__init__()
        self.register_buffer("alpha", torch.zeros((), dtype=torch.float64))
        self.register_buffer("rho", torch.ones((), dtype=torch.float64))
        self.register_buffer("trace", torch.zeros(updates, dtype=torch.float64))
        self.register_buffer("done", torch.zeros((), dtype=torch.long))

    def forward(self, h: Tensor) -> Tensor:
        return self.alpha * h + 0.5 * self.rho * h**2

    @torch.no_grad()
    def update(self, h: Tensor, cyclic: bool = True) -> None:
        """alpha += rho h; then rho grows, unless h fell to a quarter of what it was at the last update.

        Both rest while the edges that would be kept are not `cyclic`. What is left of h is then the optimiser's
        jitter on dead edges, which no rho removes, and multipliers that chase it wear the true edges away.
        """
        if cyclic:
            self.alpha += self.rho * h
            if self.done > 0 and h > 0.25 * self.trace[self.done - 1]:
                self.rho.mul_(RHO_GROWTH).clamp_(max=RHO_LIMIT)
        self.trace[self.done] = h
        self.done += 1
