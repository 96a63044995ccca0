"""The causal modules over factors of the input: what M2 and M_DAG found, and M_CR's loss."""

import json

import networkx as nx
import torch
from torch import Tensor, nn

from causalshift.causal.causes import CauseNode
from causalshift.causal.disentangling import Autoencoder, bend
from causalshift.causal.factor_graph import FactorGraph
from causalshift.config.causal import DisentangleOptions, ModuleOptions
from causalshift.networks.model import ModelSpec

# Factors are read from pixels at so many a side, or fewer.
VIEW_SIDE = 32


def view(inputs: Tensor) -> Tensor:
    """What factors are read from, [B, d], from pixels [B, 3, H, W] or features [B, d]."""
    large = inputs.ndim == 4 and inputs.shape[-1] > VIEW_SIDE
    return (nn.functional.adaptive_avg_pool2d(inputs, VIEW_SIDE) if large else inputs).flatten(1)


class Structure(nn.Module):
    """Buffers that `training.structure` fills as each module joins, with room for m factors, of which `count` exist.

    A factor is linear in the input along its `axes`, plus what the `encoder` makes of the components along the `basis`.
    `slopes` are the linear map that is nearest to that.
    `effects` [m, *shape] is what a unit of each adds to an input. `causes` are the findings' nodes, and `contradicting`
    and `drop` [m] the evidence on the factors that follow a `shortcut` [m]. `count` is -1 until the factors are fitted.
    """

    count: Tensor
    centre: Tensor
    axes: Tensor
    basis: Tensor
    slopes: Tensor
    effects: Tensor
    stability: Tensor
    shortcut: Tensor
    contradicting: Tensor
    drop: Tensor
    domains: Tensor

    def __init__(self, spec: ModelSpec, options: ModuleOptions) -> None:
        super().__init__()
        self.options = options.disentangle or DisentangleOptions()
        self.prior = "independent" if options.disentangle else "none"
        width = view(torch.zeros(1, *spec.shape)).shape[1]
        factors = min(self.options.factors, width)
        sizes = {"centre": (width,), "axes": (factors, width), "effects": (factors, *spec.shape)}
        sizes |= dict.fromkeys(("stability", "contradicting", "drop"), (factors,)) | {"basis": (2 * factors, width)}
        sizes["slopes"] = sizes["axes"]
        for name, size in sizes.items():
            self.register_buffer(name, torch.zeros(size))
        self.register_buffer("count", torch.tensor(-1))
        self.register_buffer("domains", torch.tensor(1))
        self.register_buffer("shortcut", torch.zeros(factors, dtype=torch.bool))
        self.encoder = bend(2 * factors, factors).requires_grad_(False)
        self.read_out = nn.Linear(spec.latents, factors)
        self.graph = FactorGraph(factors, len(spec.classes), options.dag) if options.dag else None
        self.causes: list[CauseNode] = []

    def forward(self, inputs: Tensor) -> Tensor:
        """The factors' scores [B, m]. No label enters."""
        centred = view(inputs) - self.centre
        return centred @ self.axes.T + self.encoder(centred @ self.basis.T)

    @torch.no_grad()
    def take_encoder(self, fitted: Autoencoder, basis: Tensor) -> None:
        """Of an autoencoder that was fitted to the components along a `basis` [k, d]."""
        self.basis[: len(basis)], self.axes[: len(fitted.unmixing)] = basis, fitted.unmixing @ basis
        for own, theirs in zip(self.encoder.parameters(), fitted.encoder.parameters(), strict=True):
            own.zero_()[tuple(map(slice, theirs.shape))] = theirs

    @property
    def carried(self) -> Tensor:
        """The factors [m] that the network's code must hold: all or, with a graph, the causal ones.

        Those are no shortcut, and have a stronger edge with the label than from the domain.
        """
        exists = torch.arange(len(self.axes), device=self.axes.device) < self.count
        if self.graph is None:
            return exists
        return exists & ~self.shortcut & (self.graph.label_edges > self.graph.domain_edges[:-1])

    def carrying(self, inputs: Tensor, latents: Tensor) -> Tensor:
        """Half the squared error of a linear read-out of the carried factors, which are standardised by the batch."""
        with torch.no_grad():
            scores, carried = self(inputs), self.carried
            scores = (scores - scores.mean(0)) / (scores.var(0, correction=0) + 1e-5).sqrt()
        return 0.5 * ((self.read_out(latents) - scores).square().mean(0) * carried).sum()

    def moved(self, inputs: Tensor, changes: Tensor) -> Tensor:
        """The inputs with their factors moved by `changes` [B, m], and all else about them kept."""
        edited = inputs + (changes @ self.effects.flatten(1)).view(inputs.shape)
        return edited.clamp(0, 1) if inputs.ndim == 4 else edited

    def downstream(self, finding: str, shifts: Tensor) -> Tensor:
        """What a finding's values add to an input [values, *shape], less any change to factors out of its reach."""
        edges = torch.tensor([node.to_factors for node in self.causes if node.finding == finding])
        if self.graph is None or not edges.numel():
            return shifts
        # An edge that was missed would bias the prediction if it led to a factor of the class.
        held = ~(self.graph.downstream(edges.any(0).to(self.axes.device)) | self.graph.linked)
        changes = view(shifts) @ self.slopes.cpu().T * held.cpu()
        return shifts - (changes @ self.effects.cpu().flatten(1)).view(shifts.shape)

    def to_networkx(self) -> nx.DiGraph:
        """As `LatentGraph` gives it, with the domain, the findings s0, s1, … and each factor's `recurs`."""
        assert self.graph is not None
        graph, linked = self.graph.to_networkx(), self.graph.linked
        if self.domains > 1:
            self.graph.with_domain(graph)
        graph.graph["prior"] = self.prior
        for place in range(int(self.count)):
            node = graph.nodes[f"z{place}"]
            node.update(role="class" if linked[place] else "other", recurs=float(self.stability[place]))
            if self.shortcut[place]:
                evidence = {name: round(float(getattr(self, name)[place]), 4) for name in ("contradicting", "drop")}
                node.update(role="shortcut", **evidence)
        graph.remove_nodes_from(f"z{place}" for place in range(int(self.count), len(linked)))
        for number, cause in enumerate(self.causes):
            _add_cause(graph, f"s{number}", cause)
        return graph


def _add_cause(graph: nx.DiGraph, node: str, cause: CauseNode) -> None:
    """Where no given domain tells its link apart, the inferred one does: the rows that agree with it, and the rest."""
    about = cause.model_dump(include={"finding", "look", "contradicting", "drop"})
    graph.add_node(node, role="shortcut" if cause.found else "suspected", domains=json.dumps(cause.domains), **about)
    edges = [("label", node, cause.from_label), ("domain", node, cause.from_domain)]
    edges += [(node, f"z{place}", weight) for place, weight in enumerate(cause.to_factors)]
    if cause.contradicting and not cause.from_domain:
        graph.add_node("environment", role="environment", name="environment")
        edges.append(("environment", node, 1.0))
    graph.add_weighted_edges_from(edge for edge in edges if edge[2])


def staying(before: Tensor, after: Tensor, labels: Tensor, batch_labels: Tensor) -> Tensor:
    """L_CR = Var_classes(after - before) + CE(after + log prior, y), for logits [B, K] around an intervention.

    A shift of all logits changes no prediction. The prior is the batch's, so that the logits need not learn it.
    """
    prior = (torch.bincount(batch_labels, minlength=after.shape[1]) + 1).log()
    return (after - before).var(1, correction=0).mean() + nn.functional.cross_entropy(after + prior, labels)
