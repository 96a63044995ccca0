"""The causal graph: the label and the domain, a column of latents, and beside each the examples at its two ends."""

from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from causalshift.data.store.prepared import Split
from causalshift.inputs.source import Inputs
from causalshift.reports.blocks import Gallery
from causalshift.reports.drawing import COLOURS, FAINT, INK, MUTED, figure, text
from causalshift.reports.graph_fits import DOMAIN, HUBS, LABEL, FittedGraph, latent_index, ranked_latents, shown_latents
from causalshift.reports.tiles import show_texts, show_tiles
from causalshift.words import counted

# With the label, the domain and the environment, that is 11 nodes at most.
MOST_LATENTS, EXAMPLES, TEXT_EXAMPLES, LETTERS = 8, 4, 2, 72
ROLES = {
    "shortcut": (COLOURS[3], "shortcut: goes with the class, and misleads where it does not"),
    "class": (COLOURS[0], "class: linked to the label"),
    "other": (FAINT, "other"),
}
HUB_COLOURS = dict(zip(HUBS, (INK, COLOURS[2], COLOURS[4]), strict=True))
# In inches, which are also the units of the graph's axes.
GRAPH_WIDTH, COLUMN, TILE, ROW, NODE, HUB, ABOVE, BELOW = 5.3, 2.6, 0.68, 0.86, 0.42, 0.72, 0.35, 0.5
TEXT_WIDTH, WEIGHT_SIZE = 4.3, (0.3, 0.14)


def add(gallery: Gallery, split: Split, fitted: FittedGraph, rows: pd.DataFrame, inputs: Inputs) -> None:
    graph = fitted.graph
    roles, latents = Counter(role for _, role in graph.nodes(data="role")), len(ranked_latents(graph))
    if graph.graph["prior"] == "gaussian":
        found = "This form of the model, the paper's, does not look for shortcuts."
    elif roles["shortcut"]:
        found = f"Orange is a shortcut ({counted(roles['shortcut'], 'latent')}): see what differs between its two ends."
    else:
        found = "No latent was marked as a shortcut, which does not prove that there is none."
    if DOMAIN in graph and not graph.degree(DOMAIN):
        found += " The domain shifts no latent by enough for an edge."
    if not graph.degree(LABEL):
        found += " No single latent follows the label closely enough for an edge (dag.threshold)."
    caption = (
        f"{found} A latent is one way in which examples vary. Of {latents} (seed {fitted.seed}), "
        f"{min(latents, MOST_LATENTS)} are drawn, each beside the source {inputs.kind.noun}s on which it is lowest and "
        "highest, and their classes. Numbers on edges are their strengths. This is the model's structure, assuming no "
        "cycles, additive noise and no hidden causes, and not a proof about the data: the direction of the label's "
        f"edges follows the score (dag.score: {graph.graph['score']})."
    )
    gallery.add(split, f"{fitted.method}-graph", draw(fitted, rows, inputs), f"The {fitted.method} graph", caption)


def lowest_rows(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Positions of low values [n], the classes taking turns, so that what they share is not their class."""
    order = np.argsort(values, kind="stable")
    turns = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
    # A class whose lowest example is not even in the lower third has none at this end.
    outside = values[order] > values.min() + np.ptp(values) / 3
    return order[np.lexsort((np.where(outside, 0, turns), outside))[:count]]


def draw(fitted: FittedGraph, rows: pd.DataFrame, inputs: Inputs) -> Figure:
    latents = shown_latents(fitted.graph, MOST_LATENTS)
    side = (EXAMPLES * TILE if inputs.kind.pictured else TEXT_WIDTH) + 0.15
    tall = ROW * max(len(latents), 3)
    width, height = GRAPH_WIDTH + 2 * side, tall + ABOVE + BELOW
    fig, axes = figure(width, height)
    fig.set_layout_engine("none")

    def box(left: float, top: float, wide: float, high: float) -> tuple[float, float, float, float]:
        return left / width, 1 - (ABOVE + top + high) / height, wide / width, high / height

    axes.set_position(box(0, 0, GRAPH_WIDTH, tall))
    _draw_graph(axes, fitted.graph, latents, tall)
    labels, count = rows["label"].to_numpy(), min(EXAMPLES if inputs.kind.pictured else TEXT_EXAMPLES, len(rows))
    for end, (sign, title) in enumerate(((1, "Lowest"), (-1, "Highest"))):
        left = GRAPH_WIDTH + end * side
        fig.text(left / width, 1 - 0.25 / height, title, size=10)
        for line, node in enumerate(latents):
            places = lowest_rows(sign * fitted.scores[:, latent_index(node)], labels, count)
            panel = fig.add_axes(box(left, line * ROW, side - 0.15, TILE))
            if inputs.kind.pictured:
                show_tiles(panel, inputs.originals.take(inputs.keys[places])[None])
                for column, label in enumerate(labels[places]):
                    panel.text(column, 0.52, text(label, 11), ha="center", va="top", size=7)
            else:
                texts = inputs.kind.preview(rows.iloc[places], inputs.originals)
                show_texts(panel, labels[places], texts, count, LETTERS, lines=2)
    present = {fitted.graph.nodes[node]["role"] for node in latents}
    keys = [
        Line2D([], [], linestyle="", marker="o", markersize=9, color=colour, label=words)
        for role, (colour, words) in ROLES.items()
        if role in present
    ]
    fig.legend(handles=keys, loc="lower left", ncols=3, fontsize=9)
    return fig


def _draw_graph(axes: Axes, whole: nx.DiGraph, latents: list[str], tall: float) -> None:
    hubs = [hub for hub in HUBS if hub in whole]
    graph = whole.subgraph([*latents, *hubs])
    places = {node: (COLUMN, line * ROW + TILE / 2) for line, node in enumerate(latents)}
    places |= {hub: (0.5, tall * (place + 1) / (len(hubs) + 1)) for place, hub in enumerate(hubs)}
    colours = {node: ROLES[whole.nodes[node]["role"]][0] for node in latents} | {hub: HUB_COLOURS[hub] for hub in hubs}
    sizes = {node: (72 * (HUB if node in hubs else NODE)) ** 2 for node in places}
    axes.set(xlim=(0, GRAPH_WIDTH), ylim=(tall, 0))
    written: list[np.ndarray] = []
    for source, target, strength in sorted(graph.edges(data="weight")):
        ends, between = [source, target], source in latents and target in latents
        other = target if source == LABEL else source
        colour = MUTED if between or colours[other] == FAINT else colours[other]
        # An arc between latents bows to the left, by about half an inch however long it is.
        bend = 0.9 / (places[target][1] - places[source][1]) if between else 0
        style = {"nodelist": ends, "node_size": [sizes[node] for node in ends], "connectionstyle": f"arc3,rad={bend}"}
        thick = 0.5 + 2 * min(strength, 1.5)
        nx.draw_networkx_edges(graph, places, [ends], thick, colour, alpha=0.7, arrowsize=11, ax=axes, **style)
        share = 0.5 if between or not set(ends) & set(latents) else 0.68 if source == LABEL else 0.32
        start, along = np.array(places[source]) - (0.45 * between, 0), np.subtract(places[target], places[source])
        spots = [start + (share + step) * along for step in (0, -0.1, 0.1, -0.2, -0.3, -0.4)]
        free = (spot for spot in spots if all((abs(spot - other) > WEIGHT_SIZE).any() for other in written))
        written.append(next(free, spots[0]))
        x, y = written[-1]
        plate = {"facecolor": "white", "edgecolor": "none", "pad": 0.8}
        axes.text(x, y, f"{strength:.2f}", color=colour, size=7.5, ha="center", va="center", bbox=plate)
    for node, colour in colours.items():
        nx.draw_networkx_nodes(graph, places, [node], sizes[node], colour, ax=axes)
        ink, name = INK if colour == FAINT else "white", "env." if node == HUBS[-1] else node
        axes.text(*places[node], name, color=ink, size=9, ha="center", va="center_baseline")
    for node in latents:
        about, (x, y) = whole.nodes[node], places[node]
        detail = about["role"] + (f", recurs in {about['recurs']:.0%} of runs" if whole.graph["compared"] else "")
        if about["role"] == "shortcut":
            detail += f"\n{about['contradicting']:.1%} contradict it, and lose {100 * about['drop']:.0f} points"
        ink, heavy = (colours[node], "bold") if about["role"] == "shortcut" else (INK, "normal")
        axes.text(x + 0.3, y - 0.03, text(about["name"], 33), size=8.5, va="bottom", color=ink, weight=heavy)
        axes.text(x + 0.3, y + 0.02, detail, size=7.5, color=MUTED, va="top")
    axes.set(xlim=(0, GRAPH_WIDTH), ylim=(tall, 0))
    axes.set_axis_off()
