"""The graphs of stored fits, with the environment as a node where the invariant stage measured it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx

from causalshift.causal.modules import load_modules
from causalshift.data.store.prepared import Split
from causalshift.files import read_json
from causalshift.networks.decoder import Decoder
from causalshift.networks.model import Model, load_model
from causalshift.reports.gallery import Gallery
from causalshift.stages.artifacts.models import StoredFit, method_folder, read_method

CUT_FORMAT = 1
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


def load_graphs(split: Split, with_invariant: bool, gallery: Gallery) -> list[FittedGraph]:
    """For each seed the causal model's graph, and the invariant model's where it made a cut."""
    graphs = []
    for causal in (fit for fit in read_method("causal").fits if fit.holdout == split.name):
        cut = _read_cut(split, causal.seed) if with_invariant else {}
        invariant = read_method("invariant").find(split.name, causal.seed) if cut.get("cut") else None
        for fit in filter(None, (causal, invariant)):
            if fitted := _load(fit, cut.get("environment_edges", {}).get(fit.method)):
                graphs.append(fitted)
            else:
                gallery.note(f"The {fit.method} model has no graph: it was trained without the dag module.")
    return graphs


def _read_cut(split: Split, seed: int) -> dict[str, Any]:
    path = method_folder("invariant") / split.folder / f"seed-{seed}" / "cut.json"
    return read_json(path, CUT_FORMAT) if path.is_file() else {}


def _load(fit: StoredFit, environment: dict[str, float] | None) -> FittedGraph | None:
    model = load_model(fit.folder)
    modules = load_modules(fit.folder, model)
    if modules is None or modules.graph is None:
        return None
    graph, search = modules.graph.to_networkx(), modules.graph.lagrangian
    graph.graph.update(method=fit.method, holdout=fit.holdout, seed=fit.seed)
    if environment is not None:
        graph.add_node(ENVIRONMENT, role=ENVIRONMENT)
        graph.add_weighted_edges_from((ENVIRONMENT, latent, float(share)) for latent, share in environment.items())
    return FittedGraph(fit.method, fit.seed, model, modules.decoder, graph, search.trace[: int(search.done)].tolist())


def write_graphml(fitted: FittedGraph, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    # Not `write_graphml`, whose bytes depend on whether lxml is installed.
    nx.write_graphml_xml(fitted.graph, folder / f"{fitted.method}-seed-{fitted.seed}.graphml", named_key_ids=True)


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
