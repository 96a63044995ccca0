"""The causal graph: the label and the domain, a column of findings and latents, and beside each its examples."""

import json

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from causalshift.data.store.prepared import Split
from causalshift.detect.finding import table_key
from causalshift.inputs.source import Inputs
from causalshift.reports.blocks import Gallery
from causalshift.reports.drawing import COLOURS, FAINT, INK, MUTED, figure, text
from causalshift.reports.graph_fits import (
    DOMAIN,
    ENVIRONMENT,
    HUBS,
    LABEL,
    FittedGraph,
    finding_nodes,
    is_latent,
    latent_index,
    ranked_latents,
    shown_latents,
    strongest_finding,
)
from causalshift.reports.tiles import show_texts, show_tiles

MOST_FINDINGS, MOST_LATENTS, MOST_ROWS = 4, 7, 9
EXAMPLES, TEXT_EXAMPLES, LETTERS = 4, 2, 72
ROLES = {
    "shortcut": (COLOURS[3], "shortcut: goes with the class, and misleads where it does not"),
    "suspected": (COLOURS[1], "suspected of being a shortcut"),
    "class": (COLOURS[0], "class: linked to the label"),
    "other": (FAINT, "other"),
}
HUB_COLOURS = dict(zip(HUBS, (INK, COLOURS[2], COLOURS[4]), strict=True))
# In inches, which are also the units of the graph's axes.
GRAPH_WIDTH, COLUMN, TILE, ROW, NODE, HUB, ABOVE, BELOW = 6.2, 3.5, 0.68, 0.86, 0.42, 0.72, 0.35, 0.5
TEXT_WIDTH, FINDINGS, STEP, WEIGHT_SIZE = 4.3, 1.95, 0.27, (0.3, 0.14)


def add(
    gallery: Gallery, split: Split, fitted: FittedGraph, rows: pd.DataFrame, inputs: Inputs, detected: pd.DataFrame
) -> None:
    """`detected` is the detection's table of all source rows."""
    graph = fitted.graph
    caption = (
        f"{_found(graph)} A latent (z) is one way in which examples vary. Of {len(ranked_latents(graph))} (seed "
        f"{fitted.seed}), {len(_shown(graph)[1])} are drawn, each beside the source {inputs.kind.noun}s on which it is "
        "lowest and highest, and their classes. Numbers on edges are their strengths. This is the model's structure, "
        "assuming no cycles, additive noise and no hidden causes, and not a proof about the data: the direction of the "
        f"label's edges follows the score (dag.score: {graph.graph['score']})."
    )
    picture = draw(fitted, rows, inputs, detected)
    gallery.add(split, f"{fitted.method}-graph", picture, f"The {fitted.method} graph", caption)


def _found(graph: nx.DiGraph) -> str:
    roles, findings = {role for _, role in graph.nodes(data="role")}, finding_nodes(graph)
    if graph.graph["prior"] == "gaussian":
        said = ["This form of the model, the paper's, does not look for shortcuts."]
    elif findings:
        said = [
            "The nodes s are the verdict's findings in the source data. Each has its strongest edges to the latents, "
            "and examples that agree with it and that contradict it."
        ]
    elif "shortcut" in roles:
        said = ["Orange is a shortcut: see what differs between its two ends."]
    else:
        said = ["No shortcut was found or suspected in the source data, which does not prove that there is none."]
    if len(findings) > MOST_FINDINGS:
        said.append(f"The first {MOST_FINDINGS} of {len(findings)} are drawn, and the GraphML file has them all.")
    if findings and ENVIRONMENT in graph:
        said.append('"env." is an inferred domain: the examples that agree with a finding, against those that do not.')
    if DOMAIN in graph and not graph.degree(DOMAIN):
        said.append("The domain shifts nothing by enough for an edge.")
    if not graph.degree(LABEL):
        said.append("No single latent follows the label closely enough for an edge (dag.threshold).")
    return " ".join(said)


def _shown(graph: nx.DiGraph) -> tuple[list[str], list[str]]:
    """The findings and the latents."""
    findings = finding_nodes(graph)[:MOST_FINDINGS]
    return findings, shown_latents(graph, min(MOST_LATENTS, MOST_ROWS - len(findings)))


def _ends(node: str, fitted: FittedGraph, rows: pd.DataFrame, detected: pd.DataFrame, count: int) -> list[np.ndarray]:
    """The places of the rows to show on either side of a node."""
    about, labels = fitted.graph.nodes[node], rows["label"].to_numpy()
    if is_latent(node):
        return [lowest_rows(sign * fitted.scores[:, latent_index(node)], labels, count) for sign in (1, -1)]
    if (column := table_key("contradicts", about["finding"])) not in detected:
        return []
    contradicts, ends = detected[column].to_numpy()[rows.index].astype(bool), []
    present = rows["domain"].isin(json.loads(about["domains"]) or rows["domain"]).to_numpy()
    for side in (~contradicts, contradicts):
        own = np.flatnonzero(side & present)
        turns = pd.Series(own).groupby(labels[own]).cumcount()
        ends.append(own[np.lexsort((pd.factorize(labels, sort=True)[0][own], turns))[:count]])
    return ends


def lowest_rows(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Positions of low values [n], the classes taking turns, so that what they share is not their class."""
    order = np.argsort(values, kind="stable")
    turns = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
    # A class whose lowest example is not even in the lower third has none at this end.
    outside = values[order] > values.min() + np.ptp(values) / 3
    return order[np.lexsort((np.where(outside, 0, turns), outside))[:count]]


def draw(fitted: FittedGraph, rows: pd.DataFrame, inputs: Inputs, detected: pd.DataFrame) -> Figure:
    findings, latents = _shown(fitted.graph)
    nodes = [*findings, *latents]
    side = (EXAMPLES * TILE if inputs.kind.pictured else TEXT_WIDTH) + 0.15
    tall = ROW * max(len(nodes), 3)
    width, height = GRAPH_WIDTH + 2 * side, tall + ABOVE + BELOW
    fig, axes = figure(width, height)
    fig.set_layout_engine("none")

    def box(left: float, top: float, wide: float, high: float) -> tuple[float, float, float, float]:
        return left / width, 1 - (ABOVE + top + high) / height, wide / width, high / height

    axes.set_position(box(0, 0, GRAPH_WIDTH, tall))
    _draw_graph(axes, fitted.graph, nodes, tall)
    labels, count = rows["label"].to_numpy(), min(EXAMPLES if inputs.kind.pictured else TEXT_EXAMPLES, len(rows))
    titles = ("Agrees (s), lowest (z)", "Contradicts (s), highest (z)") if findings else ("Lowest", "Highest")
    for end, title in enumerate(titles):
        fig.text((GRAPH_WIDTH + end * side) / width, 1 - 0.25 / height, title, size=10)
    for line, node in enumerate(nodes):
        for end, places in enumerate(_ends(node, fitted, rows, detected, count)):
            if not len(places):
                continue
            left = GRAPH_WIDTH + end * side
            panel = fig.add_axes(box(left, line * ROW, side - 0.15, TILE), anchor="W")
            if inputs.kind.pictured:
                show_tiles(panel, inputs.originals.take(inputs.keys[places])[None])
                for column, label in enumerate(labels[places]):
                    panel.text(column, 0.52, text(label, 11), ha="center", va="top", size=7)
            else:
                texts = inputs.kind.preview(rows.iloc[places], inputs.originals)
                show_texts(panel, labels[places], texts, count, LETTERS, lines=2)
    present = {fitted.graph.nodes[node]["role"] for node in nodes}
    keys = [
        Line2D([], [], linestyle="", marker="o", markersize=9, color=colour, label=words)
        for role, (colour, words) in ROLES.items()
        if role in present
    ]
    fig.legend(handles=keys, loc="lower left", ncols=4, fontsize=9)
    return fig


def _draw_graph(axes: Axes, whole: nx.DiGraph, nodes: list[str], tall: float) -> None:
    hubs = [hub for hub in (DOMAIN, ENVIRONMENT, LABEL) if hub in whole]
    graph = whole.subgraph([*nodes, *hubs]).copy()
    for node in filter(is_latent, nodes):
        weaker = set(finding_nodes(graph)) - {strongest_finding(graph, node)}
        graph.remove_edges_from((finding, node) for finding in weaker)
    # Findings stand in steps, so that the edges that run down from one cross no other's name.
    places = {
        node: (COLUMN if is_latent(node) else FINDINGS + STEP * line, line * ROW + TILE / 2)
        for line, node in enumerate(nodes)
    }
    places |= {hub: (0.45, tall * (place + 0.5) / (len(hubs) + 0.5)) for place, hub in enumerate(hubs)}
    colours = {node: ROLES[whole.nodes[node]["role"]][0] for node in nodes} | {hub: HUB_COLOURS[hub] for hub in hubs}
    sizes = {node: (72 * (HUB if node in hubs else NODE)) ** 2 for node in places}
    axes.set(xlim=(0, GRAPH_WIDTH), ylim=(tall, 0))
    written: list[np.ndarray] = []
    for source, target, strength in sorted(graph.edges(data="weight")):
        ends, other = [source, target], target if source == LABEL else source
        colour = MUTED if (is_latent(source) and is_latent(target)) or colours[other] == FAINT else colours[other]
        path, spots = _path(source, target, places)
        style = {"nodelist": ends, "node_size": [sizes[node] for node in ends], "connectionstyle": path}
        thick = 0.5 + 2 * min(strength, 1.5)
        nx.draw_networkx_edges(graph, places, [ends], thick, colour, alpha=0.7, arrowsize=11, ax=axes, **style)
        free = (spot for spot in spots if all((abs(spot - other) > WEIGHT_SIZE).any() for other in written))
        written.append(next(free, spots[0]))
        x, y = written[-1]
        plate = {"facecolor": "white", "edgecolor": "none", "pad": 0.8}
        axes.text(x, y, f"{strength:.2f}", color=colour, size=7.5, ha="center", va="center", bbox=plate)
    for node, colour in colours.items():
        nx.draw_networkx_nodes(graph, places, [node], sizes[node], colour, ax=axes)
        ink, name = INK if colour == FAINT else "white", "env." if node == ENVIRONMENT else node
        axes.text(*places[node], name, color=ink, size=9, ha="center", va="center_baseline")
    for node in nodes:
        about, (x, y) = whole.nodes[node], places[node]
        ink, heavy = (colours[node], "bold") if about["role"] in ("shortcut", "suspected") else (INK, "normal")
        axes.text(x + 0.3, y - 0.03, text(about["name"], 33), size=8.5, va="bottom", color=ink, weight=heavy)
        axes.text(x + 0.3, y + 0.02, _detail(whole, node), size=7.5, color=MUTED, va="top")
    axes.set(xlim=(0, GRAPH_WIDTH), ylim=(tall, 0))
    axes.set_axis_off()


def _path(source: str, target: str, places: dict[str, tuple[float, float]]) -> tuple[str, list[np.ndarray]]:
    """An edge's connection style, and the spots for its weight, the best first."""
    start, end = np.array(places[source]), np.array(places[target])
    if source not in HUBS and not is_latent(source):  # from a finding: down, and then across
        return "angle,angleA=90,angleB=180,rad=12", [np.array([start[0] + 0.3, end[1]])]
    along, steps = end - start, (0, -0.1, 0.1, -0.2, 0.2, -0.3)
    if is_latent(source) and is_latent(target):  # it bows to the left, by under half an inch however long it is
        return f"arc3,rad={0.8 / along[1]}", [start - (0.4, 0) + (0.5 + step) * along for step in steps]
    return "arc3", [start + (0.4 + step) * along for step in steps]


def _detail(graph: nx.DiGraph, node: str) -> str:
    about = graph.nodes[node]
    if is_latent(node):
        parent = strongest_finding(graph, node)
        said = about["role"] + (f", moved by {parent}" if parent and about["role"] == "other" else "")
        said += f", recurs in {about['recurs']:.0%} of runs" if graph.graph["compared"] else ""
        if about["role"] != "shortcut" or finding_nodes(graph):
            return said
    else:
        domains = ", ".join(json.loads(about["domains"]))
        said = f"{about['role']}: {text(about['finding'])}" + (f", in {text(domains)}" if domains else "")
    said += f"\n{about['contradicting']:.1%} contradict it"
    return f"{said}, and lose {100 * about['drop']:.0f} points" if about["drop"] > 0 else said
