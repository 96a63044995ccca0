"""From a column's cells to a few values, each with words that are true of exactly the rows that have it."""

import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

# A column with more numbers than the first is cut into so many ranges. Rarer categories are pooled.
MAX_LEVELS, RANGES, MAX_VALUES, MIN_ROWS = 12, 5, 100, 5
_DATE = re.compile(r"\d{4}[-/]\d\d([-/]\d\d)?([ T].*)?")


class Values(NamedTuple):
    codes: np.ndarray
    words: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Column:
    """What can be said of some `cells` with no label, worked out once."""

    name: str
    cells: pd.Series

    @cached_property
    def numbers(self) -> np.ndarray | None:
        return numbers_of(self.cells)

    @cached_property
    def values(self) -> Values:
        return values_of(self.name, self.cells)


def numbers_of(cells: pd.Series) -> np.ndarray | None:
    """[n], with NaN for a gap, if nine in ten of the cells that are filled in are numbers."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float)
    codes, distinct = pd.factorize(cells)
    numbers = pd.to_numeric(pd.Series(distinct, dtype=object), errors="coerce").to_numpy(float)[codes]
    known = np.isfinite(numbers)
    return np.where(known, numbers, np.nan) if known.sum() >= max(0.9 * (cells != "").sum(), 1) else None


def holds_dates(cells: pd.Series) -> bool:
    """Those that start with the year, which sort as text and can be read in one way only."""
    filled = [cell for cell in cells.iloc[:: 1 + len(cells) // 200] if cell != ""]
    return bool(filled) and all(isinstance(cell, str) and _DATE.fullmatch(cell) for cell in filled)


def values_of(name: str, cells: pd.Series) -> Values:
    numbers = numbers_of(cells)
    if numbers is not None and len(np.unique(numbers)) > MAX_LEVELS:
        return ranges(name, numbers, quantile_cuts(numbers))
    if numbers is not None and pd.api.types.is_numeric_dtype(cells):
        return ranges(name, numbers, np.unique(numbers))
    if holds_dates(cells) and cells.nunique() > MAX_LEVELS:
        places, dates = in_sorted_order(cells)
        return ranges(name, places, quantile_cuts(places), dates)
    return categories(name, cells)


def in_sorted_order(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each text's place [n] among the distinct ones, with NaN for a gap, and those texts."""
    places, distinct = pd.factorize(cells.mask(cells == ""), sort=True)
    return np.where(places < 0, np.nan, places), distinct


def class_borders(numbers: np.ndarray, labels: np.ndarray, count: int, fewest: float = MIN_ROWS) -> np.ndarray:
    """Where a decision tree cuts them into so many ranges. Each has the `fewest` rows, or that share of them."""
    from sklearn.tree import DecisionTreeClassifier

    rows = np.flatnonzero(~np.isnan(numbers))
    if not len(rows := np.random.default_rng(0).permutation(rows)[:5000]):
        return np.zeros(0)
    distinct, ranks = np.unique(numbers[rows], return_inverse=True)
    # On a wide table, scikit-learn's own weights and checks would take longer than the trees.
    _, classes, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    balanced = len(rows) / (len(sizes) * sizes[classes])
    tree = DecisionTreeClassifier(max_leaf_nodes=count, min_samples_leaf=fewest, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        fitted = tree.fit(ranks[:, None].astype(np.float32), classes, balanced, check_input=False).tree_
    return distinct[np.sort(fitted.threshold[fitted.feature == 0]).astype(int)]


def quantile_cuts(numbers: np.ndarray, count: int = RANGES) -> np.ndarray:
    return np.unique(np.nanquantile(numbers, np.arange(1, count) / count, method="lower"))


def ranges(name: str, numbers: np.ndarray, cuts: np.ndarray, spelt: pd.Index | None = None) -> Values:
    """Each range ends at a cut. The numbers may be places in `spelt`."""
    places = np.where(np.isnan(numbers), len(cuts) + 1, np.searchsorted(cuts, numbers))
    codes = np.unique(places, return_inverse=True)[1]
    words = []
    for code in np.unique(codes):
        own = numbers[codes == code]
        ends = own[[own.argmin(), own.argmax()]]
        if np.isnan(ends[0]):
            words.append(f"no {name}")
            continue
        low, high = (f"{end:.7g}" if spelt is None else spelt[int(end)] for end in ends)
        words.append(f"{name}={low}" if ends[0] == ends[1] else f"{name} from {low} to {high}")
    return Values(codes, tuple(words))


def categories(name: str, cells: pd.Series, most: int = MAX_VALUES, fewest: int = MIN_ROWS) -> Values:
    counts = cells.value_counts().sort_index()
    common = counts[counts >= fewest].nlargest(most).index
    common = counts.index if len(common) == len(counts) - 1 else common.sort_values()
    codes = common.get_indexer(cells)
    words = [f"{name}={value}" if value != "" else f"no {name}" for value in common]
    if (codes < 0).any():
        return Values(np.where(codes < 0, len(words), codes), (*words, f"a rarer {name}"))
    return Values(codes, tuple(words))
