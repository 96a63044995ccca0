"""Draw a learnt graph."""

import textwrap
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path as Curve

from causalshift.discovery.layers import Point, lay_out
from causalshift.files import atomic_file
from causalshift.reports import drawing
from causalshift.words import counted

MOST_EDGES, MOST_LISTED, LONGEST_NAME = 150, 40, 24
POSITIVE, NEGATIVE = drawing.COLOURS[0], drawing.COLOURS[3]
# In inches, which are also the units of the axes.
NODE_HEIGHT, LAYER_GAP, GAP_AN_EDGE, PADDING, NARROWEST = 0.42, 0.55, 0.007, 0.05, 6.0
# Arrows that end at one node are spread over this much of its side, so that their heads stay apart.
PORT = 0.2
ARROW = "-|>,head_length=4.5,head_width=1.8"


def draw_graph(
    path: Path,
    title: str,
    names: list[str],
    weights: np.ndarray,
    frequency: np.ndarray | None,
    signed: bool,
    undirected: np.ndarray | None = None,
) -> None:
    """Write a PNG or SVG file, by the suffix. Width shows |weight|, colour its sign, and paleness a low frequency."""
    edges = sorted(map(tuple, np.argwhere(weights).tolist()), key=lambda edge: -abs(weights[edge]))
    dag = nx.DiGraph(sorted(edges[:MOST_EDGES]))
    fig, axes = drawing.figure(NARROWEST, 1)
    fig.set_layout_engine("none")
    axes.set(position=(0, 0, 1, 1))
    axes.set_axis_off()

    nodes, routes = lay_out(dag) if edges else ({}, {})
    box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": drawing.MUTED, "linewidth": 0.8}
    shown = {node: drawing.text(names[node], LONGEST_NAME) for node in dag}
    labels = nx.draw_networkx_labels(dag, nodes, shown, font_size=9, font_color=drawing.INK, bbox=box, ax=axes)
    half = {}
    for node, label in labels.items():
        label.set(fontfamily=axes.title.get_fontfamily(), clip_on=False)
        half[node] = label.get_window_extent().width / drawing.DPI / 2 + PADDING
    reach = np.zeros(1 + max((int(layer) for layer, _ in nodes.values()), default=0))
    for node, (layer, _) in nodes.items():
        reach[int(layer)] = max(reach[int(layer)], half[node])
    gap = LAYER_GAP + GAP_AN_EDGE * len(routes)
    centres = np.cumsum(2 * reach + gap) - reach - gap
    for node, (layer, height) in nodes.items():
        labels[node].set_position((centres[int(layer)], height * NODE_HEIGHT))

    for (source, target), route in routes.items():
        arrivals = sorted(dag.pred[target], key=lambda parent: routes[parent, target][-2][1])
        port = (arrivals.index(source) - (len(arrivals) - 1) / 2) * PORT / len(arrivals)
        runs = [
            [centres[int(at)] - reach[int(at)], centres[int(at)] + reach[int(at)], y * NODE_HEIGHT] for at, y in route
        ]
        runs[0][0] = centres[int(route[0][0])] + half[source]
        runs[-1][1:] = centres[int(route[-1][0])] - half[target], runs[-1][2] + port
        runs[-1][0] -= 0.12
        weight = weights[source, target]
        arrow = FancyArrowPatch(
            path=_curve(runs),
            arrowstyle="-" if undirected is not None and undirected[source, target] else ARROW,
            color=NEGATIVE if weight < 0 else POSITIVE,
            linewidth=0.5 + 1.5 * abs(weight / weights[edges[0]]),
            alpha=0.9 if frequency is None else 0.2 + 0.7 * frequency[source, target],
        )
        axes.add_artist(arrow)

    width = max(NARROWEST, centres[-1] + reach[-1])
    lines = " A line with no arrow could point either way." if undirected is not None and undirected.any() else ""
    caption = textwrap.wrap(_caption(names, weights, frequency is not None, signed) + lines, int(width * 14))
    heights = [y * NODE_HEIGHT for route in routes.values() for _, y in route] or [0.0]
    low, high = min(heights) - 0.45 - 0.16 * len(caption), max(heights) + 0.6
    axes.text(0, high - 0.12, title, fontsize=11, va="top")
    axes.text(0, low + 0.12, "\n".join(caption), color=drawing.MUTED, fontsize=8, va="bottom")
    axes.set(xlim=(-0.2, width + 0.2), ylim=(low, high))
    fig.set_size_inches(width + 0.4, high - low)
    with atomic_file(path) as scratch:
        scratch.write_bytes(drawing.rendered(fig)[path.suffix.lower()[1:]])


def _curve(runs: list[list[float]]) -> Curve:
    """Level stretches (left, right, height), joined by S-bends."""
    left, right, height = runs[0]
    points: list[Point] = [(left, height), (right, height)]
    codes = [Curve.MOVETO, Curve.LINETO]
    for (_, start, before), (left, right, height) in pairwise(runs):
        middle = (start + left) / 2
        points += [(middle, before), (middle, height), (left, height), (right, height)]
        codes += [*[Curve.CURVE4] * 3, Curve.LINETO]
    return Curve(points, codes)


def _caption(names: list[str], weights: np.ndarray, resampled: bool, signed: bool) -> str:
    count, parts = int(np.count_nonzero(weights)), []
    if count > MOST_EDGES:
        parts.append(f"The {MOST_EDGES} strongest of {counted(count, 'edge')}.")
    if count:
        parts.append(f"Wider edges have larger weights, up to {np.abs(weights).max():.3g}.")
        parts += ["Blue is positive, orange negative."] * signed
        parts += ["Paler edges came back in fewer resamples."] * resampled
    alone = [drawing.text(names[node]) for node in np.flatnonzero(~(weights.any(0) | weights.any(1)))]
    if alone:
        more = f" and {len(alone) - MOST_LISTED} more" if len(alone) > MOST_LISTED else ""
        parts.append(f"Without an edge: {', '.join(alone[:MOST_LISTED])}{more}.")
    return " ".join(parts)
