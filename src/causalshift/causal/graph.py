"""M_DAG: a structural model over m latents and the label, which is node m whatever the number of classes.

z_j = f_j(z) + a[y, j] + e_j        p(y | parents) = softmax(z U + u0)
"""

import networkx as nx
import torch
from torch import Tensor, nn

from causalshift.causal.notears import (
    AugmentedLagrangian,
    NodeMLPs,
    acyclicity,
    as_digraph,
    has_cycle,
    prune_to_dag,
    residual_score,
)
from causalshift.causal.variational import negative_log_volume
from causalshift.config.causal import SEARCH_SHARE, DagOptions


class LatentGraph(nn.Module):
    """Searches for a DAG under NOTEARS, then freezes it as `mask` [m + 1, m + 1]."""

    mask: Tensor
    frozen: Tensor
    skipped: Tensor
    depth: Tensor
    blanket: Tensor
    descendants: Tensor

    def __init__(self, latents: int, classes: int, options: DagOptions) -> None:
        super().__init__()
        self.options = options
        self.mechanisms = NodeMLPs(latents, options.hidden)
        self.from_label = nn.Parameter(0.01 * torch.randn(classes, latents))
        self.to_label = nn.Parameter(0.01 * torch.randn(latents, classes))
        self.label_bias = nn.Parameter(torch.zeros(classes))
        self.lagrangian = AugmentedLagrangian(options.dual_updates)
        self.register_buffer("mask", ~torch.eye(latents + 1, dtype=torch.bool))
        self.register_buffer("frozen", torch.tensor(False))
        self.register_buffer("skipped", torch.tensor(0))
        self.register_buffer("depth", torch.tensor(0))
        self.register_buffer("blanket", torch.ones(latents, dtype=torch.bool))
        self.register_buffer("descendants", torch.zeros(latents, dtype=torch.bool))

    def label_effects(self) -> Tensor:
        """a [K, m], centred over classes so that a constant is no edge."""
        return (self.from_label - self.from_label.mean(0)) * self.mask[-1, :-1]

    def label_weights(self) -> Tensor:
        """U [m, K], centred likewise."""
        return (self.to_label - self.to_label.mean(1, keepdim=True)) * self.mask[:-1, -1:]

    def squared_weights(self) -> Tensor:
        """S [m + 1, m + 1], with S[Y, j] = mean_y a[y, j]² and S[k, Y] = mean_y U[k, y]²."""
        top = torch.cat([self.mechanisms.squared_weights(), self.label_weights().square().mean(1, keepdim=True)], 1)
        return torch.cat([top, nn.functional.pad(self.label_effects().square().mean(0, keepdim=True), (0, 1))])

    def forward(self, latents: Tensor, labels: Tensor) -> Tensor:
        """L_DAG = score + CE + sparsity ΣW + alpha h + (rho / 2) h², and under joint training -0.5 logdet Cov(z)."""
        if not self.options.joint:
            latents = latents.detach()
        residuals = latents - self.mechanisms(latents) - self.label_effects()[labels]
        squared = self.squared_weights()
        loss = (
            residual_score(residuals, self.options.score)
            + nn.functional.cross_entropy(latents @ self.label_weights() + self.label_bias, labels)
            + self.options.sparsity * (squared + 1e-10).sqrt().sum()
        )
        if self.options.joint:
            loss = loss + negative_log_volume(latents - latents.mean(0))
        return loss if self.frozen else loss + self.lagrangian(acyclicity(squared)).float()

    @torch.no_grad()
    def advance(self, progress: float) -> None:
        """Make the dual updates that are due when `progress` of the dag stage is done, and freeze after the last."""
        if self.frozen:
            return
        due = min(int(self.options.dual_updates * progress / SEARCH_SHARE), self.options.dual_updates)
        while self.lagrangian.done < due:
            squared = self.squared_weights()
            self.lagrangian.update(acyclicity(squared), has_cycle(squared.sqrt(), self.options.threshold))
        if due == self.options.dual_updates:
            self.freeze()

    @torch.no_grad()
    def freeze(self) -> None:
        """Fix the edges, and from them the label's descendants and Markov blanket."""
        mask, skipped = prune_to_dag(self.squared_weights().sqrt(), self.options.threshold)
        graph, children = as_digraph(mask), mask[-1]
        self.mask.copy_(mask)
        self.mechanisms.mask.copy_(mask[:-1, :-1])
        self.blanket.copy_((mask[:, -1] | children | mask[:, children].any(1))[:-1])
        self.descendants[sorted(nx.descendants(graph, len(mask) - 1))] = True
        self.depth.fill_(nx.dag_longest_path_length(graph))
        self.skipped.fill_(skipped)
        self.frozen.fill_(True)

    @torch.no_grad()
    def intervene(self, latents: Tensor, labels: Tensor, new_labels: Tensor) -> Tensor:
        """The latents had the label been another, noise kept: z' = z + a[y'] - a[y] + f(z') - f(z) on descendants.

        Each pass settles one more level of the DAG, so `depth` passes equal a sweep in topological order.
        """
        effects = self.label_effects()
        base = latents + effects[new_labels] - effects[labels] - self.mechanisms(latents)
        changed = latents
        for _ in range(int(self.depth)):
            changed = torch.where(self.descendants, base + self.mechanisms(changed), latents)
        return changed

    def to_networkx(self) -> nx.DiGraph:
        """Nodes z0, z1, … with their `role` and their `relation` to the node `label`; edges with their `weight`."""
        weights = self.squared_weights().detach().sqrt()
        names = [f"z{j}" for j in range(len(self.blanket))] + ["label"]
        graph = nx.DiGraph(skipped_edges=int(self.skipped), score=self.options.score, prior="gaussian")
        for j, name in enumerate(names[:-1]):
            relation = "parent" if self.mask[j, -1] else "child" if self.mask[-1, j] else None
            role = "class" if self.blanket[j] else "other"
            graph.add_node(name, role=role, relation=relation or ("spouse" if self.blanket[j] else "none"))
        graph.add_node("label", role="label", name="label")
        for source, target in self.mask.nonzero().tolist():
            graph.add_edge(names[source], names[target], weight=round(float(weights[source, target]), 4))
        return graph
