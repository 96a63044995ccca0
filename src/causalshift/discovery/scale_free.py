"""A linear graph from correlations alone, by a search over the columns' orders (BOSS; Andrews et al. 2023).

An order gives each column its best parents among those before it, under the Gaussian BIC. That score gives every column
a noise of its own, so it ignores units, and it is the same for all graphs that no data could tell apart.
"""

from dataclasses import dataclass, field

import networkx as nx
import numpy as np

# BIC's penalty is doubled, as its authors do for the search.
PENALTY = 2.0
# One search often ends in a local optimum, so there are several, and more where the columns are few.
FEWEST_STARTS, MOST_STARTS, STARTS_BY_COLUMNS = 4, 20, 250
# Equivalent graphs differ by rounding, which must decide nothing. It can also leave a variance at 0.
LEAST_GAIN, LEAST_VARIANCE = 1e-4, 1e-9


@dataclass
class _Branch:
    """Some `parents`, with their rows [k, d] of a Cholesky factor of the correlations. The rest comes on need."""

    parents: tuple[int, ...]
    factor: np.ndarray
    better: list[int] | None = None
    branches: dict[int, "_Branch"] = field(default_factory=dict)
    pruned: tuple[float, tuple[int, ...]] | None = None


class _Parents:
    """One column's best parents among any others: added greedily, then pruned. The paths taken are kept as a tree."""

    def __init__(self, correlation: np.ndarray, node: int, allowed: np.ndarray, rows: int) -> None:
        self._correlation, self._node, self._allowed = correlation, node, allowed
        self._rows, self._price = rows, PENALTY * np.log(rows)
        self._root = _Branch((), np.zeros((0, len(correlation))))

    def among(self, others: int) -> tuple[float, tuple[int, ...]]:
        """The BIC, which is lower for a better fit, and the parents. `others` has a bit for each column."""
        branch = self._root
        while True:
            if branch.better is None:
                branch.better = self._improving(branch)
            for other in branch.better:
                if others >> other & 1:
                    branch = branch.branches.get(other) or self._grow(branch, other)
                    break
            else:
                branch.pruned = branch.pruned or self._prune(branch.parents)
                return branch.pruned

    def _improving(self, branch: _Branch) -> list[int]:
        """The columns that would lower the score, the best first."""
        left = (1 - np.square(branch.factor).sum(0)).clip(LEAST_VARIANCE)
        shared = self._correlation[self._node] - branch.factor[:, self._node] @ branch.factor
        after = (left[self._node] - shared**2 / left).clip(LEAST_VARIANCE)
        gains = (self._rows * np.log(left[self._node] / after) - self._price).round(4)
        useful = np.flatnonzero((gains > 0) & self._allowed & (left > LEAST_VARIANCE))
        return useful[np.argsort(-gains[useful], kind="stable")].tolist()

    def _grow(self, branch: _Branch, other: int) -> _Branch:
        row = self._correlation[other] - branch.factor[:, other] @ branch.factor
        grown = _Branch((*branch.parents, other), np.vstack([branch.factor, row / np.sqrt(row[other])]))
        branch.branches[other] = grown
        return grown

    def _prune(self, grown: tuple[int, ...]) -> tuple[float, tuple[int, ...]]:
        parents = list(grown)
        while parents:
            inverse, shared = (
                np.linalg.inv(self._correlation[parents][:, parents]),
                self._correlation[self._node, parents],
            )
            slopes = inverse @ shared
            left = max(1 - slopes @ shared, LEAST_VARIANCE)
            losses = self._rows * np.log1p(slopes**2 / np.diag(inverse) / left)
            if losses.min() >= self._price:
                return self._rows * np.log(left) + self._price * len(parents), tuple(parents)
            parents.pop(int(losses.argmin()))
        return 0.0, ()


def fit_scale_free(scaled: np.ndarray, allowed: np.ndarray, seed: int, near: np.ndarray | None = None) -> np.ndarray:
    """The weights [d, d] of one of the best DAGs, from standardised values [n, d].

    With a DAG [d, d] that is `near` the best, the search starts from there, and from fewer random orders.
    """
    correlation, random = scaled.T @ scaled / len(scaled), np.random.default_rng(seed)
    nodes = [_Parents(correlation, node, allowed[:, node], len(scaled)) for node in range(len(correlation))]
    best, chosen = np.inf, list[tuple[int, ...]]()
    count = min(max(STARTS_BY_COLUMNS // len(nodes), FEWEST_STARTS), MOST_STARTS)
    orders = [random.permutation(len(nodes)).tolist() for _ in range(count if near is None else count // FEWEST_STARTS)]
    orders += [] if near is None else [list(nx.topological_sort(nx.from_numpy_array(near, create_using=nx.DiGraph)))]
    for order in orders:
        while sum(_move(order, node, nodes) for node in random.permutation(len(nodes)).tolist()):
            pass
        fits = {node: nodes[node].among(sum(1 << other for other in order[:at])) for at, node in enumerate(order)}
        if (score := sum(own for own, _ in fits.values())) < best - LEAST_GAIN:
            best, chosen = score, [fits[node][1] for node in range(len(nodes))]
    weights = np.zeros_like(correlation)
    for node, parents in enumerate(map(list, chosen)):
        weights[parents, node] = np.linalg.solve(correlation[np.ix_(parents, parents)], correlation[parents, node])
    return weights


def _move(order: list[int], node: int, nodes: list[_Parents]) -> bool:
    """Put a node in its best place, and say whether that is a new one."""
    place, before, passed, scores = order.index(node), 0, 0.0, []
    order.remove(node)
    for other in order:
        scores.append(nodes[node].among(before)[0] + passed)
        passed += nodes[other].among(before)[0] - nodes[other].among(before | 1 << node)[0]
        before |= 1 << other
    scores.append(nodes[node].among(before)[0] + passed)
    lowest = min(scores) + LEAST_GAIN
    best = place if scores[place] <= lowest + LEAST_GAIN else next(at for at, own in enumerate(scores) if own <= lowest)
    order.insert(best, node)
    return best != place
