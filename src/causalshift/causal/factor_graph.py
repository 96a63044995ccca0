"""M_DAG over fixed factors and the label. It is searched in one go, since the factors do not move.

z_j = f_j(z) + a[y, j] + what the domain and the findings add + e_j
"""

import networkx as nx
import torch
from torch import Tensor

from causalshift.causal.graph import LatentGraph
from causalshift.causal.notears import as_digraph
from causalshift.config.causal import SEARCH_SHARE, DagOptions

STEPS_AN_UPDATE, BATCH = 10, 256


class FactorGraph(LatentGraph):
    """`domain_edges` [m + 1] holds the weights of the domain's edges, to the factors and then to the label."""

    domain_edges: Tensor

    def __init__(self, factors: int, classes: int, options: DagOptions) -> None:
        super().__init__(factors, classes, options.model_copy(update={"joint": False}))
        self.register_buffer("domain_edges", torch.zeros(factors + 1))
        self.requires_grad_(False)

    @property
    def linked(self) -> Tensor:
        """The factors [m] that the label reaches, and its parents."""
        return self.descendants | self.mask[:-1, -1]

    @property
    def label_edges(self) -> Tensor:
        """[m]: the weight of each factor's edge with the label, whichever way it points."""
        squared = self.squared_weights()
        return (squared[-1, :-1] + squared[:-1, -1]).sqrt()

    def downstream(self, factors: Tensor) -> Tensor:
        """[m]: those `factors` [m], and all that follow from them while the label stays."""
        graph, reached = as_digraph(self.mask[:-1, :-1]), factors.clone()
        for factor in factors.nonzero()[:, 0].tolist():
            reached[sorted(nx.descendants(graph, factor))] = True
        return reached

    def search(self, scores: Tensor, labels: Tensor) -> None:
        """From scores [n, m], less what is added from outside, and labels [n]. It draws from torch's generator."""
        optimizer = torch.optim.Adam(self.requires_grad_().parameters(), fused=True)
        steps = STEPS_AN_UPDATE * self.options.dual_updates
        for step in range(steps):
            # A falling rate lets dead edges settle at zero.
            optimizer.param_groups[0]["lr"] = self.options.learning_rate * min(2 * (1 - step / steps), 1)
            rows = torch.randint(len(labels), (BATCH,))
            optimizer.zero_grad()
            self(scores[rows], labels[rows]).backward()
            optimizer.step()
            self.advance(SEARCH_SHARE * (step + 1) / steps)
        self.advance(1.0)
        self.requires_grad_(False).zero_grad()

    def with_domain(self, graph: nx.DiGraph) -> None:
        """Add the node `domain`, and its edges to the nodes that `to_networkx` made."""
        edges = [
            ("domain", node, round(float(size), 4)) for node, size in zip(graph, self.domain_edges, strict=True) if size
        ]
        graph.add_node("domain", role="domain", name="domain")
        graph.add_weighted_edges_from(edges)
