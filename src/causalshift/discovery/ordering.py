"""A local search over orders of the nodes, on NOTEARS's own least-squares score.

The score of an order is Σ_j Var(x_j | the nodes before j), the sum of the squared diagonal of the Cholesky factor of
the covariance in that order. One factorisation gives the change in score for every way to move one node.
"""

import numpy as np
from scipy.linalg.lapack import dtrtri

MOVES_A_NODE = 20
# In units of the least variance of a column. Smaller gains only shuffle nodes that have nothing to do with each other.
LEAST_GAIN = 1e-4


def move_costs(covariance: np.ndarray) -> np.ndarray:
    """[i, p]: the change in score if the node at place i is moved to place p, for a covariance [d, d] in order."""
    factor = np.linalg.cholesky(covariance)
    variance = np.diag(factor) ** 2
    earlier = np.tri(len(factor), k=-1, dtype=bool)

    # Moved earlier, node i has the variance left[i, p], and explains a share of each node that it passed.
    parts = factor**2
    left = _sums_from_the_right(parts)
    explained = np.divide(variance * parts, left, out=np.zeros_like(parts), where=earlier)
    costs = np.where(earlier, left - variance[:, None] - _sums_from_the_right(explained), 0)

    # Moved later, it has 1 / precision[i, p] left, and the nodes that it passed lose what it explained.
    parts = dtrtri(factor, lower=True)[0].T ** 2
    precision = parts.cumsum(1)
    lost = np.divide(variance * parts, np.roll(precision, 1, 1), out=np.zeros_like(parts), where=earlier.T)
    left = np.divide(1, precision, out=np.zeros_like(parts), where=earlier.T)
    return costs + np.where(earlier.T, left - variance[:, None] + lost.cumsum(1), 0)


def improve_order(covariance: np.ndarray, order: list[int], allowed: np.ndarray) -> list[int]:
    """Move nodes until no move lowers the score. No move turns a pair from its only `allowed` direction."""
    order = list(order)
    one_way = allowed & ~allowed.T
    for _ in range(MOVES_A_NODE * len(order)):
        places = np.ix_(order, order)
        costs = move_costs(covariance[places])
        if one_way.any():
            bound = np.triu(one_way[places])
            costs[(bound.cumsum(1) > 0) | (_sums_from_the_right(bound.T) > 0)] = 0
        if not (moves := _separate_moves(costs)):
            break
        for start, end in moves:
            order.insert(end, order.pop(start))
    return order


def _separate_moves(costs: np.ndarray) -> list[tuple[int, int]]:
    """The best moves whose stretches of the order do not overlap, so that their gains add up."""
    ends, best = costs.argmin(1), costs.min(1)
    taken = np.zeros(len(costs), dtype=bool)
    moves = []
    for start in best.argsort(kind="stable")[: (best < -LEAST_GAIN).sum()]:
        stretch = taken[min(start, ends[start]) : max(start, ends[start]) + 1]
        if not stretch.any():
            stretch[:] = True
            moves.append((int(start), int(ends[start])))
    return moves


def _sums_from_the_right(matrix: np.ndarray) -> np.ndarray:
    return matrix[:, ::-1].cumsum(1)[:, ::-1]
