"""The graph search across seeds: which edges recur, and how h(W) fell."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullFormatter

from causalshift.data.store.prepared import Split
from causalshift.factors.independent import SAME_FACTOR, match_factors, within_classes
from causalshift.reports.blocks import Gallery
from causalshift.reports.drawing import COLOURS, FAINT, INK, MUTED, figure
from causalshift.reports.graph_fits import LABEL, FittedGraph, is_latent, latent_index, shown_latents
from causalshift.words import counted

# With fewer rows, unrelated latents correlate by chance.
FEWEST_ROWS = 30
SMALLEST_H, MOST_LATENTS = 1e-12, 36


@dataclass(frozen=True)
class Match:
    """For each latent of one fit, its `partner` [m] in another, and the size of their `correlation` [m]."""

    partner: np.ndarray
    correlation: np.ndarray


def match_latents(first: FittedGraph, other: FittedGraph, labels: np.ndarray) -> Match:
    """Within classes, since two latents that merely separate the same classes are not the same one."""
    return Match(*match_factors(*(within_classes(fit.scores, labels) for fit in (first, other))))


def set_recurrence(fits: list[FittedGraph], labels: np.ndarray) -> None:
    """Set each latent's `recurs`: the share of the other seeds that have it.

    With none to compare, a factor keeps the share of its refits, and a latent of the paper's form gets 0.
    """
    for fit in fits:
        others = [other for other in fits if other is not fit and len(labels) >= FEWEST_ROWS]
        found = [match_latents(fit, other, labels).correlation >= SAME_FACTOR for other in others]
        fit.graph.graph["compared"] = bool(found) or fit.graph.graph["prior"] == "independent"
        for place in range(fit.scores.shape[1]):
            node = fit.graph.nodes[f"z{place}"]
            node["recurs"] = round(float(np.mean(found, 0)[place]), 4) if found else node.get("recurs", 0.0)


def recurs(edge: tuple[str, str], other: nx.DiGraph, match: Match) -> bool:
    """Whether the other fit has the edge's latents, and the same edge in the same direction between them."""
    if any(match.correlation[latent_index(node)] < SAME_FACTOR for node in edge if node != LABEL):
        return False
    return other.has_edge(*(_partner(node, match) for node in edge))


def _partner(node: str, match: Match) -> str:
    return node if node == LABEL else f"z{match.partner[latent_index(node)]}"


def add_recurrence(gallery: Gallery, split: Split, fits: list[FittedGraph], labels: np.ndarray) -> None:
    if len(fits) < 2:
        gallery.note("With one seed, nothing shows which edges of the graph recur. List more under seeds.")
        return
    if len(labels) < FEWEST_ROWS:
        gallery.note(f"With {split.name} held out, there are too few source examples to match latents across seeds.")
        return
    first, *others = fits
    matches = [(fit, match_latents(first, fit, labels)) for fit in others]
    edges = [edge for edge in first.graph.edges if all(node == LABEL or is_latent(node) for node in edge)]
    kinds = {
        "edges at the label": [edge for edge in edges if LABEL in edge],
        "edges between latents": [edge for edge in edges if LABEL not in edge],
    }
    # For each latent or edge of the first seed, the number of other seeds that have it.
    found = {"latents": np.sum([match.correlation >= SAME_FACTOR for _, match in matches], 0)}
    for kind, listed in kinds.items():
        found[kind] = np.array([sum(recurs(edge, fit.graph, match) for fit, match in matches) for edge in listed])
    tally = [f"{np.sum(times == len(others))} of {len(times)} {kind}" for kind, times in found.items()]
    caption = (
        f"Seeds may number their latents differently, so those of seed {first.seed} are paired with each other "
        f"seed's by correlation within classes, and a pair is the same from {SAME_FACTOR} up. Found in all "
        f"{len(fits)} seeds: {tally[0]}, {tally[1]} and {tally[2]}; do not read meaning into the rest."
    )
    fig, (left, right) = figure(11, 3.3, ncols=2, width_ratios=[2.7, 1])
    _draw_matches(left, first, matches)
    _draw_tally(right, found, len(others))
    gallery.add(split, "seeds", fig, "What recurs between seeds", caption)


def _draw_matches(axes: Axes, first: FittedGraph, matches: list[tuple[FittedGraph, Match]]) -> None:
    names = shown_latents(first.graph, MOST_LATENTS)
    names.sort(key=lambda name: -sum(match.correlation[latent_index(name)] for _, match in matches))
    for fit, match in matches:
        heights = match.correlation[[latent_index(name) for name in names]]
        roles = dict(fit.graph.nodes(data="role"))
        same = [roles.get(_partner(name, match)) == first.graph.nodes[name]["role"] for name in names]
        colours = [COLOURS[0] if height >= SAME_FACTOR else MUTED for height in heights]
        fills = [colour if agrees else "white" for colour, agrees in zip(colours, same, strict=True)]
        axes.scatter(range(len(names)), heights, s=26, facecolors=fills, edgecolors=colours, linewidths=1)
    axes.axhline(SAME_FACTOR, color=MUTED, linewidth=0.8, linestyle="--", zorder=0)
    axes.set_xticks(range(len(names)), names, fontsize=7, rotation=90)
    axes.set(ylim=(0, 1.03), xlim=(-0.7, len(names) - 0.3), ylabel="|correlation| with its partner")
    axes.set_title(f"Latents of seed {first.seed}, matched in {counted(len(matches), 'other seed')}")
    keys = [
        Line2D([], [], linestyle="", marker="o", color=MUTED, markerfacecolor=fill, label=words)
        for fill, words in ((MUTED, "same role"), ("white", "another role"))
    ]
    axes.legend(handles=keys, loc="lower left", ncols=2, fontsize=8, handletextpad=0.1)


def _draw_tally(axes: Axes, found: dict[str, np.ndarray], others: int) -> None:
    for row, (kind, times) in enumerate(found.items()):
        always, ever = int(np.sum(times == others)), int(np.sum(times > 0))
        for count, colour in ((len(times), FAINT), (ever, COLOURS[5]), (always, COLOURS[0])):
            axes.barh(row, count / max(len(times), 1), 0.32, color=colour)
        sometimes = f", {ever - always} more in some" if ever > always else ""
        words = f"{always} of {len(times)}{sometimes}" if len(times) else "none to match"
        axes.text(0, row - 0.22, f"{kind.capitalize()}: {words}", size=8, color=INK)
    axes.set(xlim=(0, 1), ylim=(len(found) - 0.5, -0.6), title="Found in every seed")
    axes.set_axis_off()


def add_acyclicity(gallery: Gallery, split: Split, fits: list[FittedGraph]) -> None:
    skipped = sum(fit.graph.graph["skipped_edges"] for fit in fits)
    caption = (
        "h(W) is zero exactly when the weighted graph has no cycle. After the last update, weak edges are dropped, and "
        f"so is any that would close a cycle ({skipped or 'none'} over {counted(len(fits), 'seed')}), so the graph "
        "that is kept is always acyclic."
    )
    gallery.add(split, "acyclicity", _draw_traces(fits), "The search for an acyclic graph", caption)


def _draw_traces(fits: list[FittedGraph]) -> Figure:
    fig, axes = figure(6, 3)
    for fit in fits:
        values = np.clip(fit.trace, SMALLEST_H, None)
        axes.plot(range(1, len(values) + 1), values, marker="o", markersize=3, linewidth=1.3, label=f"seed {fit.seed}")
    axes.set(yscale="log", xlabel="dual update", ylabel="h(W) = tr exp(W∘W) − d")
    low, high = np.log10(axes.get_ylim())
    axes.set_ylim(10 ** np.floor(low), 10 ** np.ceil(high))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y")
    if len(fits) <= len(COLOURS):
        axes.legend(loc="upper right", fontsize=8, ncols=1 + len(fits) // 6)
    return fig
