"""Cross-fitting: every row is judged by a model that saw neither it nor its relatives."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

Values = TypeVar("Values", bound=Any)
Fold = TypeVar("Fold")


def fold_numbers(groups: np.ndarray, labels: np.ndarray, trains: np.ndarray, seed: int, count: int) -> np.ndarray:
    """Each row's fold [n]. Rows with one of the `groups` share a fold, and each class is dealt out evenly."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng([seed, 2]).random(len(first)), labels[first], trains[first]))
    return (order.argsort() % count)[group_of]


def cross_fit(out: Values, folds: Iterable[tuple[Any, Fold]], predict: Callable[[Fold], Any]) -> Values:
    """Fill `out` [N, ...], an array or a tensor. Each fold comes with the rows that it judges, if any."""
    for rows, fold in folds:
        if len(rows):
            out[rows] = predict(fold)
    return out
