"""The balanced score: accuracy with every pair of class and environment weighing the same."""

import numpy as np

# A cell with fewer examples is pooled with its environment's other small cells.
SMALL_CELL = 5


def balanced_weights(labels: np.ndarray, environments: np.ndarray) -> np.ndarray:
    """Weights [n] that add up to 1, from codes [n]. A pool weighs as much as the cells in it would."""
    _, cells, counts = np.unique(np.stack([labels, environments], 1), axis=0, return_inverse=True, return_counts=True)
    weights = 1 / counts[cells]
    small = counts[cells] < SMALL_CELL
    pools = environments[small]
    weights[small] = np.bincount(pools, weights[small])[pools] / np.bincount(pools)[pools]
    return weights / weights.sum()


def weighted_gain(differences: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The weighted mean of paired differences [n], and its standard error over examples."""
    weights = weights / weights.sum()
    gain = float(weights @ differences)
    return gain, float(np.sqrt(np.square(weights * (differences - gain)).sum()))
