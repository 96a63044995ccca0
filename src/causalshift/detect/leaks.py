"""How far a column, or a sum of a few, settles a numeric target: the part of a blind guess's error it removes."""

import numpy as np
import pandas as pd

from causalshift.core.attribute import MIN_GROUP
from causalshift.core.dataset import Dataset
from causalshift.core.values import numbers_of
from causalshift.detect.thresholds import SETTLES_OUTRIGHT

MAX_ROWS, MAX_SUMMANDS = 5000, 4


def _share_settled(errors: np.ndarray, values: np.ndarray) -> float:
    return 1 - float(np.abs(errors).mean() / max(np.abs(values - np.median(values)).mean(), 1e-300))


def _filled(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(numbers), np.nanmedian(numbers) if np.isfinite(numbers).any() else 0, numbers)


def settled_by(data: Dataset, column: np.ndarray, ordered: bool) -> tuple[float, float]:
    """By any curve of a column [n], and by a straight line. Every second row is guessed from the others."""
    assert data.numbers is not None
    rows = data.sample(MAX_ROWS)
    column, values = _filled(column[rows].astype(float)), data.numbers.values[rows]
    seen = data.groups[rows] % 2 == 0
    if min(seen.sum(), (~seen).sum()) < MIN_GROUP:
        return 0.0, 0.0
    medians = pd.Series(values[seen]).groupby(column[seen]).median()
    if not ordered:
        guesses = medians.reindex(column[~seen]).fillna(np.median(values[seen])).to_numpy()
        return _share_settled(guesses - values[~seen], values[~seen]), 0.0
    guesses = np.interp(column[~seen], medians.index, medians)
    by_line = _share_settled(_residuals(column[:, None], values[:, None]), values)
    return _share_settled(guesses - values[~seen], values[~seen]), by_line


def _residuals(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of values [n, m], after least squares on columns [n, k] and a constant."""
    columns, values = columns - columns.mean(0), values - values.mean(0)
    return values - columns @ np.linalg.lstsq(columns, values)[0]


def summands(data: Dataset) -> tuple[list[str], float]:
    """The few input columns of which the target is a weighted sum, if there are any, and how far they settle it.

    Where that takes half of the columns, the target is just a formula of the inputs.
    """
    assert data.numbers is not None
    rows = data.sample(MAX_ROWS)
    numbers = {name: numbers_of(cells.iloc[rows]) for name, cells in data.columns.items()}
    usable = {name: _filled(each) for name, each in numbers.items() if each is not None and np.nanstd(each) > 0}
    most = min(MAX_SUMMANDS, (data.columns.shape[1] - 1) // 2, len(usable), len(rows) // MIN_GROUP)
    if most < 2:
        return [], 0.0
    names, columns = list(usable), np.column_stack(list(usable.values()))
    columns, values, chosen = columns / columns.std(0), data.numbers.values[rows], list[int]()
    for _ in range(most):  # forward selection
        left = _residuals(columns[:, chosen], np.column_stack([columns, values]))
        gains = np.square(left[:, -1] @ left[:, :-1]) / np.square(left[:, :-1]).sum(0).clip(1e-6)
        chosen.append(int(gains.argmax()))
        settles = _share_settled(_residuals(columns[:, chosen], values[:, None]), values)
        if settles >= SETTLES_OUTRIGHT:
            return [names[place] for place in chosen], settles
    return [], 0.0
