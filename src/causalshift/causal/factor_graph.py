"""M_DAG over fixed factors, the label and the domain. It is searched in one go, since the factors do not move.

z_j = f_j(z) + a[y, j] + b[d, y, j] + e_j

Nothing causes the domain, so its edges close no cycle. It may shift a factor, or change how the class shifts it.
"""

import networkx as nx
import torch
from torch import Tensor, nn

from causalshift.causal.graph import LatentGraph
from causalshift.config.causal import SEARCH_SHARE, DagOptions
from causalshift.stats.association import cramers_v

STEPS_AN_UPDATE, BATCH = 10, 256
# With fewer rows for each pair of domain and class, a domain has one effect on all classes.
ROWS_A_CELL = 20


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

    def search(self, scores: Tensor, labels: Tensor, domains: Tensor) -> None:
        """From scores [n, m] and codes [n] on the CPU. It draws from torch's generator."""
        scores = (scores - scores.mean(0)) / scores.std(0, correction=0).clamp_min(1e-6)
        counts = torch.zeros(int(domains.max()) + 1, len(self.from_label))
        counts.index_put_((domains, labels), torch.ones(len(labels)), accumulate=True)
        by_class = len(labels) >= ROWS_A_CELL * counts.numel()
        cells, columns = (counts, labels) if by_class else (counts.sum(1, keepdim=True), 0 * labels)
        shifts = nn.Parameter(torch.zeros(*cells.shape, scores.shape[1]))

        def domain_effects() -> tuple[Tensor, Tensor]:
            """b, centred over each class's domains, and its root mean square [m] over the rows."""
            centred = shifts - (cells[..., None] * shifts).sum(0) / cells.sum(0).clamp_min(1)[:, None]
            return centred, ((cells[..., None] * centred.square()).sum((0, 1)) / len(labels) + 1e-10).sqrt()

        optimizer = torch.optim.Adam([*self.requires_grad_().parameters(), shifts], fused=True)
        steps = STEPS_AN_UPDATE * self.options.dual_updates
        for step in range(steps):
            # A falling rate lets dead edges settle at zero.
            optimizer.param_groups[0]["lr"] = self.options.learning_rate * min(2 * (1 - step / steps), 1)
            rows, (effects, sizes) = torch.randint(len(labels), (BATCH,)), domain_effects()
            loss = self(scores[rows], labels[rows], effects[domains[rows], columns[rows]])
            optimizer.zero_grad()
            (loss + self.options.sparsity * sizes.sum()).backward()
            optimizer.step()
            self.advance(SEARCH_SHARE * (step + 1) / steps)
        self.advance(1.0)
        self.requires_grad_(False).zero_grad()
        tie = cramers_v(counts.numpy())[0]
        weights = torch.cat([domain_effects()[1].detach(), torch.tensor([tie])])
        self.domain_edges.copy_(weights * (weights > self.options.threshold))

    def with_domain(self, graph: nx.DiGraph) -> None:
        """Add the node `domain`, and its edges to the nodes that `to_networkx` made."""
        edges = [
            ("domain", node, round(float(size), 4)) for node, size in zip(graph, self.domain_edges, strict=True) if size
        ]
        graph.add_node("domain", role="domain", name="domain")
        graph.add_weighted_edges_from(edges)
