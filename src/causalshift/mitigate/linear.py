"""A logistic or ridge regression under a mitigation. Probes, the audit's stand-in and the estimators are this one."""

from dataclasses import dataclass

import numpy as np

from causalshift.core.dataset import MAX_FITTED_ROWS, Dataset
from causalshift.mitigate.additive import swap_moves
from causalshift.mitigate.mitigation import Mitigation
from causalshift.stats.linear import ridge

# On embeddings this much L2 does what dropout does in a trained head.
EMBEDDING_L2 = 0.05


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Logits = (x - centre) weightᵀ + bias, with weight [K, d]."""

    centre: np.ndarray
    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (features - self.centre) @ self.weight.T + self.bias


def default_l2(data: Dataset, rows: int) -> float:
    """For a table it is scikit-learn's C = 1."""
    return 0.5 / max(rows, 1) if data.is_table else EMBEDDING_L2


def fit_linear(
    data: Dataset,
    rows: np.ndarray,
    mitigation: Mitigation,
    l2: float | None = None,
    seed: int = 0,
    *,
    max_rows: int = MAX_FITTED_ROWS,
    iterations: int = 100,
) -> LinearModel:
    """Train on some rows. Of more than `max_rows`, so many are drawn by their weights."""
    rng, classes = np.random.default_rng([seed, 5]), len(data.classes)
    weights = mitigation.weights(data.labels)[rows] * (1 if data.weights is None else data.weights[rows])
    if len(rows) > max_rows:
        rows, weights = np.sort(rng.choice(rows, max_rows, p=weights / weights.sum())), np.ones(max_rows)
    labels, domains, (centre, scale) = data.labels[rows], data.domains[rows], data.standard
    values = data.features[rows] - centre
    values /= scale
    values[:, list(mitigation.removed)] = 0

    shifted = values
    for attribute in mitigation.swapped:
        donors = rng.integers(len(rows), size=len(rows))
        strata, codes = data.target.strata[rows], attribute.codes[rows]
        shifted = shifted + swap_moves(values, strata, codes, domains, attribute.size, donors)

    l2 = default_l2(data, len(rows)) if l2 is None else l2
    if data.numbers:
        weight, bias = ridge(shifted, data.numbers.margins[rows], weights, l2)
    else:
        offsets = mitigation.offsets
        offsets = np.zeros((len(rows), classes)) if offsets is None else offsets[rows]
        weight, bias = data.logistic(shifted, labels, weights, offsets, l2, iterations)
    return LinearModel(centre, weight / scale, bias)
