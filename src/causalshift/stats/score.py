"""The balanced score: accuracy with every pair of class and environment weighing the same."""

import numpy as np

# A cell with fewer examples is pooled with its environment's other small cells.
SMALL_CELL = 5


def balanced_weights(labels: np.ndarray, environments: np.ndarray) -> np.ndarray:
    """Weights [n] that add up to 1, from codes [n]. A pool weighs as much as the cells in it would."""
    pairs = labels * (environments.max(initial=0) + 1) + environments
    _, cells, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    weights = 1 / counts[cells]
    small = counts[cells] < SMALL_CELL
    pools = environments[small]
    weights[small] = np.bincount(pools, weights[small])[pools] / np.bincount(pools)[pools]
    return weights / weights.sum()


def weighted_gain(differences: np.ndarray, weights: np.ndarray, units: np.ndarray | None = None) -> tuple[float, float]:
    """The weighted mean of paired differences [n], and its standard error over examples, or over their `units` [n]."""
    weights = weights / weights.sum()
    gain = float(weights @ differences)
    return gain, float(np.sqrt(summed_squares(weights * (differences - gain), units)))


def summed_squares(shares: np.ndarray, units: np.ndarray | None) -> float:
    """The variance of a sum of centred `shares` [n], were whole units (codes [n]) drawn again and not single rows."""
    return float(np.square(shares if units is None else np.bincount(units, shares)).sum())
