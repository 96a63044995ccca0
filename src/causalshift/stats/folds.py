"""Cross-fitting: every row is judged by a model that never saw it."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

Values = TypeVar("Values", bound=Any)
Fold = TypeVar("Fold")


def cross_fit(out: Values, folds: Iterable[tuple[Any, Fold]], predict: Callable[[Fold], Any]) -> Values:
    """Fill `out` [N, ...], an array or a tensor. Each fold comes with the rows that it judges, if any."""
    for rows, fold in folds:
        if len(rows):
            out[rows] = predict(fold)
    return out
