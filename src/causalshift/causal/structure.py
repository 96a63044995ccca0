"""The causal modules over independent factors: what M2 and M_DAG found, and M_CR's loss."""

import networkx as nx
import torch
from torch import Tensor, nn

from causalshift.causal.factor_graph import FactorGraph
from causalshift.config.causal import ModuleOptions
from causalshift.networks.model import ModelSpec

# Factors are read from pixels at so many a side, or fewer.
VIEW_SIDE = 32


def view(inputs: Tensor) -> Tensor:
    """What factors are linear in, [B, d], from pixels [B, 3, H, W] or features [B, d]."""
    large = inputs.ndim == 4 and inputs.shape[-1] > VIEW_SIDE
    return (nn.functional.adaptive_avg_pool2d(inputs, VIEW_SIDE) if large else inputs).flatten(1)


class Structure(nn.Module):
    """Buffers that `training.structure` fills as each module joins, with room for m factors, of which `count` exist.

    `effects` [m, *shape] is what a unit of each factor adds to an input. `contradicting` and `drop` [m] are the
    evidence on those marked as a `shortcut` [m]. `count` is -1 until the factors are fitted.
    """

    count: Tensor
    centre: Tensor
    axes: Tensor
    effects: Tensor
    stability: Tensor
    shortcut: Tensor
    contradicting: Tensor
    drop: Tensor
    domains: Tensor

    def __init__(self, spec: ModelSpec, options: ModuleOptions) -> None:
        super().__init__()
        assert options.disentangle is not None
        width = view(torch.zeros(1, *spec.shape)).shape[1]
        factors = min(options.disentangle.factors, width)
        sizes = {"centre": (width,), "axes": (factors, width), "effects": (factors, *spec.shape)}
        for name, size in (sizes | dict.fromkeys(("stability", "contradicting", "drop"), (factors,))).items():
            self.register_buffer(name, torch.zeros(size))
        self.register_buffer("count", torch.tensor(-1))
        self.register_buffer("domains", torch.tensor(1))
        self.register_buffer("shortcut", torch.zeros(factors, dtype=torch.bool))
        self.graph = FactorGraph(factors, len(spec.classes), options.dag) if options.dag else None

    def forward(self, inputs: Tensor) -> Tensor:
        """The factors' scores [B, m]. No label enters."""
        return (view(inputs) - self.centre) @ self.axes.T

    def moved(self, inputs: Tensor, changes: Tensor) -> Tensor:
        """The inputs with their factors moved by `changes` [B, m], and all else about them kept."""
        edited = inputs + (changes @ self.effects.flatten(1)).view(inputs.shape)
        return edited.clamp(0, 1) if inputs.ndim == 4 else edited

    def intervene(self, inputs: Tensor, donors: Tensor) -> Tensor:
        """do(the shortcut factors = the donors'), for two batches of one shape."""
        return self.moved(inputs, (self(donors) - self(inputs)) * self.shortcut)

    def to_networkx(self) -> nx.DiGraph:
        """As `LatentGraph` gives it, with the domain, the shortcuts and their evidence, and each factor's `recurs`."""
        assert self.graph is not None
        graph, linked = self.graph.to_networkx(), self.graph.linked
        if self.domains > 1:
            self.graph.with_domain(graph)
        graph.graph["prior"] = "independent"
        for place in range(int(self.count)):
            node = graph.nodes[f"z{place}"]
            node.update(role="class" if linked[place] else "other", recurs=float(self.stability[place]))
            if self.shortcut[place]:
                evidence = {name: round(float(getattr(self, name)[place]), 4) for name in ("contradicting", "drop")}
                node.update(role="shortcut", **evidence)
        graph.remove_nodes_from(f"z{place}" for place in range(int(self.count), len(linked)))
        return graph


def staying(before: Tensor, after: Tensor, labels: Tensor, batch_labels: Tensor) -> Tensor:
    """L_CR = Var_classes(after - before) + CE(after + log prior, y), for logits [B, K] around an intervention.

    A shift of all logits changes no prediction. The prior is the batch's, so that the logits need not learn it.
    """
    prior = (torch.bincount(batch_labels, minlength=after.shape[1]) + 1).log()
    return (after - before).var(1, correction=0).mean() + nn.functional.cross_entropy(after + prior, labels)
