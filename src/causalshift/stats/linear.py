"""Standardising, ridge regression, and a logistic regression that takes offsets, which scikit-learn's does not."""

from typing import Any

import numpy as np


def floored(spread: Any) -> Any:
    """Columns' spreads, as an array or a tensor, raised so that dividing by them blows up no near-constant column."""
    return spread.clip(0.01 * float(spread.mean()) + 1e-8)


def ridge(values: np.ndarray, margins: np.ndarray, weights: np.ndarray, l2: float) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the weighted mean of (x w + b - margins)² / 2, plus l2 |w|².

    Returns W [2, d] and b [2] of two logits whose difference is x w + b.
    """
    from sklearn.linear_model import Ridge

    fitted = Ridge(2 * l2).fit(values.astype(float), margins, weights / weights.sum())
    signs = np.array([-0.5, 0.5])
    return np.outer(signs, fitted.coef_).astype(values.dtype), (signs * fitted.intercept_).astype(values.dtype)


def logistic(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray, offsets: np.ndarray, l2: float, iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the weighted mean of CE(x Wᵀ + b + offsets, y), plus l2 |W|². Returns W [K, d] and b [K].

    Values are [n, d], labels and weights [n], and offsets [n, K]. It computes in the values' own precision.
    """
    from scipy.optimize import minimize

    precision, classes = values.dtype, offsets.shape[1]
    weights = (weights / weights.sum()).astype(precision)
    # Adding one vector to every class's weights changes nothing, so K - 1 contrasts of the classes hold them all.
    contrasts = np.linalg.svd(np.ones((1, classes)))[2][1:].T.astype(precision)
    # Classes come first, since numpy reduces a short last axis slowly.
    offsets, true = np.ascontiguousarray(offsets.T, precision), (labels, np.arange(len(labels)))

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = np.hsplit(flat.astype(precision).reshape(classes - 1, -1), [-1])
        logits = contrasts @ (weight @ values.T + bias) + offsets
        logits -= logits.max(0)
        errors = np.exp(logits)
        total = errors.sum(0)
        errors /= total
        errors[true] -= 1
        errors = contrasts.T @ (errors * weights)
        slope = np.column_stack([errors @ values + 2 * l2 * weight, errors.sum(1)])
        value = weights @ (np.log(total) - logits[true]) + l2 * np.square(weight).sum()
        return float(value), slope.ravel().astype(float)

    start = np.zeros((classes - 1) * (values.shape[1] + 1))
    limits = {"maxiter": iterations, "ftol": 1e-5 if precision == np.float32 else 1e-10}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=limits).x.reshape(classes - 1, -1)
    found = contrasts @ found.astype(precision)
    return found[:, :-1], found[:, -1]
