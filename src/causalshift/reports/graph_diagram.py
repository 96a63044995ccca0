"""The causal graph as an arc diagram: the label above a line of latents, and the edges between latents below it."""

from collections import Counter

import networkx as nx
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from causalshift.data.store.prepared import Split
from causalshift.reports.blocks import Gallery
from causalshift.reports.drawing import COLOURS, FAINT, INK, MUTED, figure
from causalshift.reports.graph_fits import ENVIRONMENT, LABEL, FittedGraph, environment_latents, ranked_latents

MOST_LATENTS = 36
MOST_ARCS = 60
# Each role's colour and its words in the legend, in the order of the line.
ROLES = {
    "parent": (COLOURS[2], "parent of the label"),
    "child": (COLOURS[0], "child of the label"),
    "spouse": (COLOURS[5], "other parent of a child"),
    "other": (FAINT, "outside the Markov blanket"),
}
ENVIRONMENT_COLOUR = COLOURS[3]
# In inches, which are also the units of the axes.
WIDTH, TOP, DEEPEST_ARC, NODE, HUB = 11.0, 2.1, 1.3, 0.27, 0.62


def add(gallery: Gallery, split: Split, fitted: FittedGraph) -> None:
    graph = fitted.graph
    roles, latents = Counter(role for _, role in graph.nodes(data="role")), len(ranked_latents(graph))
    caption = (
        f"Of {latents} latents (seed {fitted.seed}), the label has {roles['child']} as children and {roles['parent']} "
        "as parents"
    )
    if ENVIRONMENT in graph:
        caption += f"; the environment moves {graph.out_degree(ENVIRONMENT) or 'none'} once the class is known"
    caption += (
        ". This is the model's structure, assuming no cycles, additive noise and no hidden causes, and not a proof "
        f"about the data: the direction of the label's edges follows the score (dag.score: {graph.graph['score']})."
    )
    gallery.add(split, f"{fitted.method}-graph", draw(graph), f"The {fitted.method} model's graph", caption)


def shown_latents(graph: nx.DiGraph) -> list[str]:
    """The latents that fit on the line, by role and then by strength. Half the room may go to the environment's."""
    ranked = ranked_latents(graph)
    kept = list(dict.fromkeys(environment_latents(graph)[: MOST_LATENTS // 2] + ranked))[:MOST_LATENTS]
    return [node for role in ROLES for node in ranked if node in kept and graph.nodes[node]["role"] == role]


def draw(graph: nx.DiGraph) -> Figure:
    latents = shown_latents(graph)
    step = min((WIDTH - 0.2) / len(latents), 0.8)
    places = {node: (step * (index - (len(latents) - 1) / 2), 0.0) for index, node in enumerate(latents)}
    arcs = [edge for edge in graph.edges if edge[0] in places and edge[1] in places]
    arcs = sorted(arcs, key=lambda edge: -graph.edges[edge]["weight"])[:MOST_ARCS]
    spans = [places[target][0] - places[source][0] for source, target in arcs]
    depths = [0.2 + (DEEPEST_ARC - 0.2) * abs(span) / WIDTH for span in spans]
    hubs = {LABEL: INK} | ({ENVIRONMENT: ENVIRONMENT_COLOUR} if ENVIRONMENT in graph else {})
    places |= {hub: (WIDTH / 3 * (index - (len(hubs) - 1) / 2), TOP) for index, hub in enumerate(hubs)}

    bottom, top = -max(depths, default=0.0) - 0.25, TOP + 0.35
    fig, axes = figure(WIDTH + 0.1, top - bottom + 0.9)
    colours = {node: ROLES[graph.nodes[node]["role"]][0] for node in latents}
    spokes = [edge for edge in graph.edges if set(edge) & set(hubs) and set(edge) <= set(places)]
    for edge in spokes:
        colour = ENVIRONMENT_COLOUR if ENVIRONMENT in edge else colours[edge[edge[0] == LABEL]]
        _arrow(axes, graph, places, edge, colour, 0)
    for edge, span, depth in zip(arcs, spans, depths, strict=True):
        # A quadratic curve goes half as far out as its control point.
        _arrow(axes, graph, places, edge, MUTED, 2 * depth / span)
    for node, colour in (colours | hubs).items():
        side = HUB if node in hubs else NODE
        ring = ENVIRONMENT_COLOUR if graph.has_edge(ENVIRONMENT, node) else "none"
        nx.draw_networkx_nodes(graph, places, [node], _area(side), colour, edgecolors=ring, linewidths=1.8, ax=axes)
        ink = INK if colour in (FAINT, ROLES["spouse"][0]) else "white"
        size = 10 if node in hubs else 7 if len(node) < 4 else 6
        name = "env." if node == ENVIRONMENT else node
        axes.text(*places[node], name, color=ink, size=size, ha="center", va="center_baseline")
    axes.set(xlim=(-WIDTH / 2, WIDTH / 2), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()

    if len(spokes) + len(arcs) < len(graph.edges) or len(places) < len(graph):
        shown = f"{len(latents)} of {len(graph) - len(hubs)} latents and {len(spokes) + len(arcs)} of"
        axes.set_title(f"The strongest {shown} {len(graph.edges)} edges. The GraphML has all.", color=MUTED, size=8)
    _legend(fig, set(colours.values()), ENVIRONMENT in graph)
    return fig


def _area(inches: float) -> float:
    return (72 * inches) ** 2


def _width(strength: float) -> float:
    return 0.5 + 1.7 * min(strength, 1.5)


def _arrow(
    axes: Axes,
    graph: nx.DiGraph,
    places: dict[str, tuple[float, float]],
    edge: tuple[str, str],
    colour: str,
    bend: float,
) -> None:
    strength, ends = graph.edges[edge]["weight"], list(edge)
    # Edges end just off the line. Aimed at the centre, a shallow one would run through the neighbours.
    level = (NODE / 2 + 0.02) * (-1 if bend else 1)
    places = places | {node: (places[node][0], level) for node in ends if node not in (LABEL, ENVIRONMENT)}
    nx.draw_networkx_edges(
        graph,
        places,
        [edge],
        width=_width(strength),
        edge_color=colour,
        alpha=1.0 if ENVIRONMENT in edge else min(0.45 + 0.3 * strength, 0.8),
        arrowsize=9,
        nodelist=ends,
        node_size=[_area(HUB + 0.08 if node in (LABEL, ENVIRONMENT) else 0) for node in ends],
        connectionstyle=f"arc3,rad={bend}",
        ax=axes,
    )


def _legend(fig: Figure, colours: set[str], with_environment: bool) -> None:
    nodes = [(colour, words) for colour, words in ROLES.values() if colour in colours]
    if with_environment:
        nodes.append((ENVIRONMENT_COLOUR, "environment (weight: its share of within-class variance)"))
    keys = [Line2D([], [], linestyle="", marker="o", markersize=8, color=fill, label=words) for fill, words in nodes]
    keys += [Line2D([], [], color=MUTED, linewidth=_width(value), label=f"weight {value}") for value in (0.2, 1)]
    fig.legend(handles=keys, loc="outside lower center", ncols=len(keys) if len(keys) < 6 else 4, fontsize=8.5)
