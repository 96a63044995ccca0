"""The graphs of stored fits, with their latents' values on some source rows."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from causalshift.causal.counterfactual import edit
from causalshift.causal.modules import load_modules
from causalshift.inputs.source import Inputs
from causalshift.methods.trained import Chosen

LABEL, DOMAIN, ENVIRONMENT = "label", "domain", "environment"
HUBS = (LABEL, DOMAIN, ENVIRONMENT)


@dataclass(frozen=True, eq=False)
class FittedGraph:
    """`trace` is h(W) at each dual update of the search, and `scores` [n, m] are the latents of the rows shown.

    Where the network reads pixels, `moved(pixels, changes)` gives them with their latents changed by [B, m].
    """

    method: str
    seed: int
    graph: nx.DiGraph
    trace: list[float]
    scores: np.ndarray
    moved: Callable[[Tensor, Tensor], Tensor] | None


def fitted_graph(
    fit: Chosen, environment: dict[str, float] | None, inputs: Inputs, views: Callable[[], Tensor]
) -> FittedGraph | None:
    """`environment` has the network's latents that follow a cut's cue, so a graph over factors has no use for it."""
    model = fit.model()
    modules = load_modules(fit.folder, model)
    structure = modules and modules.structure
    if modules is None or (searched := structure.graph if structure else modules.graph) is None:
        return None
    if structure:
        graph, scores = structure.to_networkx(), structure(views())[:, : int(structure.count)]
    else:
        graph, scores = searched.to_networkx(), inputs.map(model.latents)
        if environment is not None:
            graph.add_node(ENVIRONMENT, role=ENVIRONMENT, name=ENVIRONMENT)
            graph.add_weighted_edges_from((ENVIRONMENT, latent, float(share)) for latent, share in environment.items())
    graph.graph.update(method=fit.method, holdout=fit.holdout, seed=fit.seed)

    @torch.no_grad()
    def moved(pixels: Tensor, changes: Tensor) -> Tensor:
        if structure:
            return structure.moved(pixels, torch.nn.functional.pad(changes, (0, len(structure.axes) - len(changes.T))))
        return edit(pixels, latents := model.latents(pixels), latents + changes, modules.decoder)

    trace = searched.lagrangian.trace[: int(searched.lagrangian.done)].tolist()
    drawable = moved if modules.decoder.draws_pixels else None
    return FittedGraph(fit.method, fit.seed, graph, trace, scores.double().numpy(), drawable)


def graphml(graph: nx.DiGraph) -> bytes:
    stream = io.BytesIO()
    # Not `write_graphml`, whose bytes depend on whether lxml is installed.
    nx.write_graphml_xml(graph, stream, named_key_ids=True)
    return stream.getvalue()


def latent_index(name: str) -> int:
    return int(name.removeprefix("z"))


def weight(graph: nx.DiGraph, first: str, second: str) -> float:
    """The strength of the edge between two nodes, whichever way it points; 0 without one."""
    return (graph.get_edge_data(first, second) or graph.get_edge_data(second, first) or {"weight": 0.0})["weight"]


def is_latent(node: str) -> bool:
    return node.startswith("z")


def finding_nodes(graph: nx.DiGraph) -> list[str]:
    return [node for node, about in graph.nodes(data=True) if "finding" in about]


def strongest_finding(graph: nx.DiGraph, latent: str) -> str | None:
    """Of those that move a latent."""
    parents = [node for node in finding_nodes(graph) if graph.has_edge(node, latent)]
    return max(parents, key=lambda node: weight(graph, node, latent), default=None)


def ranked_latents(graph: nx.DiGraph) -> list[str]:
    """Shortcuts, then those of the class, then the others; in each role, the strongest edge at the label first."""
    order, latents = ("shortcut", "class", "other"), filter(is_latent, graph)
    return sorted(latents, key=lambda node: (order.index(graph.nodes[node]["role"]), -weight(graph, node, LABEL)))


def shown_latents(graph: nx.DiGraph, most: int) -> list[str]:
    """The first of `ranked_latents`. Up to half of the room goes to those that the findings move most, which take
    turns, and a quarter may go to those that the domain or environment moves.
    """
    ranked, followers = ranked_latents(graph), []
    for finding in finding_nodes(graph):
        own = [node for node in ranked if strongest_finding(graph, node) == finding]
        own.sort(key=lambda node: -weight(graph, finding, node))
        followers += [
            (turn, node) for turn, node in enumerate(own) if not turn or graph.nodes[node]["role"] == "shortcut"
        ]
    first = [node for _, node in sorted(followers, key=lambda pair: pair[0])[: most // 2]]
    moves = {node: weight(graph, DOMAIN, node) + weight(graph, ENVIRONMENT, node) for node in ranked}
    shifted = sorted(filter(moves.__getitem__, ranked), key=lambda node: -moves[node])[: most // 4]
    rest = sorted(ranked, key=lambda node: bool(first) and graph.nodes[node]["role"] == "shortcut")
    kept = list(dict.fromkeys(first + shifted + rest))[:most]
    return [node for node in ranked if node in kept]
