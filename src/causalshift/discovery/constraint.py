"""The acyclicity constraint as both solvers use it: as a price on each edge, and then as an order of the nodes."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from causalshift.causal.notears import acyclicity, as_digraph, prune_to_dag

# Weaker edges than this have no say in the order.
FAINT = 0.01


@dataclass(frozen=True)
class Dag:
    """What a solver returns.

    weights        [k, j] is the edge k → j, and 0 where there is none
    dropped        how many edges of the relaxed solution went because they closed a cycle
    unequal_noise  the linear fit found noises of unlike variance, which leaves its directions without support
    """

    weights: np.ndarray
    dropped: int
    unequal_noise: bool = False


def cycle_prices(squared: Tensor) -> Tensor:
    """∂h/∂S [d, d]: how much of a path leads back from j to k, so 0 for an edge k → j that closes no cycle.

    With these held fixed, mu h is a ridge penalty mu Σ price ∘ W∘W, which needs no small step however large mu is.
    """
    squared = squared.detach().requires_grad_()
    with torch.enable_grad():
        return torch.autograd.grad(acyclicity(squared), squared)[0]


def causal_order(weights: np.ndarray, threshold: float) -> tuple[list[int], int]:
    """The nodes with causes first, and how many edges over the threshold had to go because they closed a cycle."""
    strengths = torch.from_numpy(np.abs(weights))
    kept, _ = prune_to_dag(strengths, min(FAINT, threshold))
    return list(nx.topological_sort(as_digraph(kept))), int(((strengths > threshold) & ~kept).sum())


def forward_edges(order: list[int]) -> np.ndarray:
    """The mask [d, d] of all edges that agree with an order."""
    place = np.argsort(order)
    return place[:, None] < place
