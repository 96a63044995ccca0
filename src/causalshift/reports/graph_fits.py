"""The graphs of stored fits, with the environment as a node where the invariant stage measured it."""

import io
from dataclasses import dataclass

import networkx as nx

from causalshift.causal.modules import load_modules
from causalshift.methods.trained import Chosen
from causalshift.networks.decoder import Decoder
from causalshift.networks.model import Model

LABEL, ENVIRONMENT = "label", "environment"


@dataclass(frozen=True, eq=False)
class FittedGraph:
    """`trace` is h(W) at each dual update of the search."""

    method: str
    seed: int
    model: Model
    decoder: Decoder
    graph: nx.DiGraph
    trace: list[float]


def fitted_graph(fit: Chosen, environment: dict[str, float] | None) -> FittedGraph | None:
    model = fit.model()
    modules = load_modules(fit.folder, model)
    if modules is None or modules.graph is None:
        return None
    graph, search = modules.graph.to_networkx(), modules.graph.lagrangian
    graph.graph.update(method=fit.method, holdout=fit.holdout, seed=fit.seed)
    if environment is not None:
        graph.add_node(ENVIRONMENT, role=ENVIRONMENT)
        graph.add_weighted_edges_from((ENVIRONMENT, latent, float(share)) for latent, share in environment.items())
    return FittedGraph(fit.method, fit.seed, model, modules.decoder, graph, search.trace[: int(search.done)].tolist())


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


def ranked_latents(graph: nx.DiGraph) -> list[str]:
    """Those with the strongest edge at the label first, then the rest of its Markov blanket, then the others."""
    latents = [node for node in graph if node not in (LABEL, ENVIRONMENT)]
    return sorted(latents, key=lambda node: (graph.nodes[node]["role"] == "other", -weight(graph, node, LABEL)))


def environment_latents(graph: nx.DiGraph) -> list[str]:
    """Those that move with the environment, the strongest first."""
    moved = graph.successors(ENVIRONMENT) if ENVIRONMENT in graph else ()
    return sorted(moved, key=lambda node: -weight(graph, ENVIRONMENT, node))
