"""Standardising, and a logistic regression that takes offsets, which scikit-learn's does not."""

from collections.abc import Callable
from typing import Any

import numpy as np

ITERATIONS = 60


def floored(spread: Any) -> Any:
    """Columns' spreads, as an array or a tensor, raised so that dividing by them blows up no near-constant column."""
    return spread.clip(0.01 * float(spread.mean()) + 1e-8)


def logistic(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray, offsets: np.ndarray, l2: float
) -> Callable[[np.ndarray], np.ndarray]:
    """Minimise the weighted mean of CE(x W + b + offsets, y), plus l2 |W|². Returns x → x W + b.

    Values are [n, d], labels and weights [n], and offsets [n, K].
    """
    from scipy.optimize import minimize

    values, weights = values.astype(np.float32, copy=False), (weights / weights.sum()).astype(np.float32)
    # Classes come first, since numpy reduces a short last axis slowly.
    offsets, true = np.ascontiguousarray(offsets.T, np.float32), (labels, np.arange(len(labels)))

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = np.hsplit(flat.astype(np.float32).reshape(len(offsets), -1), [-1])
        logits = weight @ values.T + bias + offsets
        errors = np.exp(logits := logits - logits.max(0))
        errors /= (total := errors.sum(0))
        errors[true] -= 1
        errors *= weights
        slope = np.column_stack([errors @ values + 2 * l2 * weight, errors.sum(1)])
        return float(weights @ (np.log(total) - logits[true]) + l2 * np.square(weight).sum()), slope.ravel().astype(
            float
        )

    start, limits = np.zeros(len(offsets) * (values.shape[1] + 1)), {"maxiter": ITERATIONS, "ftol": 1e-5}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=limits).x.reshape(len(offsets), -1)
    return lambda others: others @ found[:, :-1].T.astype(np.float32) + found[:, -1].astype(np.float32)
