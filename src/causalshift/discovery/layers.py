"""A layered layout of a DAG (Sugiyama et al. 1981): causes on the left, and no edge passes behind a node."""

from collections.abc import Hashable
from itertools import combinations, pairwise
from statistics import fmean

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

SWEEPS = 12
# The room that an edge takes as it passes through a layer, where a node takes 1.
LANE = 0.3
Point = tuple[float, float]


def lay_out(dag: nx.DiGraph) -> tuple[dict[int, Point], dict[tuple[int, int], list[Point]]]:
    """Each node's (layer, height), and for each edge its point in every layer from its source's to its target's."""
    depth = _depths(dag)
    routes: dict[tuple[int, int], list[Hashable]] = {
        (source, target): [source, *((source, target, at) for at in range(depth[source] + 1, depth[target])), target]
        for source, target in dag.edges
    }
    spread = nx.DiGraph([step for route in routes.values() for step in pairwise(route)])
    spread.add_nodes_from(dag)
    layers: list[list[Hashable]] = [[] for _ in range(max(depth.values(), default=0) + 1)]
    for node in nx.dfs_preorder_nodes(spread):
        layers[node[2] if isinstance(node, tuple) else depth[node]].append(node)

    height: dict[Hashable, float] = {}
    for layer in layers:
        height |= _spaced(layer, [0.0] * len(layer))
    best, fewest = height, np.inf
    for sweep in range(SWEEPS):
        neighbours, passing = (spread.succ, layers[::-1]) if sweep % 2 else (spread.pred, layers)
        for layer in passing:
            wish = {node: fmean([height[other] for other in neighbours[node]] or [height[node]]) for node in layer}
            layer.sort(key=wish.__getitem__)
            height |= _spaced(layer, [wish[node] for node in layer])
        if (count := sum(_crossings(spread, layer, height) for layer in layers)) < fewest:
            best, fewest = dict(height), count
    return {node: (depth[node], best[node]) for node in dag}, {
        edge: [(at, best[node]) for at, node in enumerate(route, depth[edge[0]])] for edge, route in routes.items()
    }


def _depths(dag: nx.DiGraph) -> dict[int, int]:
    """Longest paths from the left, and then each node moved right if that shortens its edges."""
    depth = {node: at for at, layer in enumerate(nx.topological_generations(dag)) for node in layer}
    for node in reversed(list(depth)):
        if dag.out_degree(node) > dag.in_degree(node):
            depth[node] = min(depth[child] for child in dag.succ[node]) - 1
    return depth


def _spaced(layer: list[Hashable], wishes: list[float]) -> dict[Hashable, float]:
    """The heights nearest to the wishes that keep the layer's order and leave each member its room."""
    room = np.array([LANE if isinstance(node, tuple) else 1.0 for node in layer])
    packed = room.cumsum() - room / 2
    return dict(zip(layer, (isotonic_regression(np.array(wishes) - packed).x + packed).tolist(), strict=True))


def _crossings(spread: nx.DiGraph, layer: list[Hashable], height: dict[Hashable, float]) -> int:
    steps = [(height[start], height[end]) for start, end in spread.out_edges(layer)]
    return sum((a[0] - b[0]) * (a[1] - b[1]) < 0 for a, b in combinations(steps, 2))
