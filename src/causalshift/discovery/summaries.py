"""Rows that sum up others, such as a spreadsheet's totals, which would outweigh all the rest."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

_TOTAL = r"(grand |sub-? ?)?totals?"
_SUMMARY = r"sums?|means?|average|avg|median|std( ?dev)?|stdev|sd|standard deviation|variance|overall"
# These may be names too, so they count only beside a row that is surely a summary.
_BESIDE_ONE = r"min(imum)?|max(imum)?|count|n|all|range|se|sem|mode|\d+ ?%"
# A row of no such name must add up so many. Fewer do so by chance, where the values are small counts.
FEWEST_ADDED, MOST_TOTALS, ROUNDING = 5, 1000, 1e-3
FIGURES: tuple[Any, ...] = (np.nansum, np.nanmean, np.nanmedian, np.nanmin, np.nanmax, partial(np.nanstd, ddof=1))


def named_summaries(cells: pd.DataFrame) -> np.ndarray:
    """Rows [n] with a word such as Total or Mean. One that is common in its column is a category, such as a grade."""
    sure, weak = np.zeros((2, len(cells)), bool)
    for _, column in cells.select_dtypes(exclude="number").items():
        words = column.str.lower().str.strip(" :.()*")
        if (found := words.str.fullmatch(f"{_TOTAL}|{_SUMMARY}|{_BESIDE_ONE}").to_numpy(bool)).any():
            own = words[found]
            times, total = own.map(own.value_counts()), own.str.fullmatch(_TOTAL)
            named = total & (3 * times <= len(cells))
            # Each group that has a total may have a mean too.
            rare = (times <= max(named.sum(), 1)) & ~own.str.fullmatch(_BESIDE_ONE)
            sure[found] |= (named | rare).to_numpy(bool)
            weak[found] |= (times <= 2).to_numpy(bool)
    runs = np.cumsum(~(sure | weak))
    return sure | (weak & np.isin(runs, runs[sure]))


def computed_summaries(values: np.ndarray) -> np.ndarray:
    """Rows [n] of values [n, d] that hold the sums of all others, of all above, or of those since the last such row;
    and the means, medians, deviations and extremes that follow one.
    """
    filled, found = np.nan_to_num(values), np.zeros(len(values), bool)
    if len(values) > 2 and (whole := _equal(values, filled.sum(0) - filled) & filled.any(1)).sum() == 1:
        found |= whole
    start = 0
    while found.sum() < MOST_TOTALS and len(block := filled[start:] * ~found[start:, None]) > FEWEST_ADDED:
        sums = block.cumsum(0)[:-1]
        larger = (np.abs(block[1:]) > np.maximum.accumulate(np.abs(block))[:-1]).any(1)
        totals = _equal(values[start + 1 :], sums) & larger & ((block[1:] != 0).sum(1) > 1)
        if not len(places := np.flatnonzero(totals[FEWEST_ADDED - 1 :])):
            break
        start += int(places[0]) + FEWEST_ADDED
        above = values[:start][~found[:start]]
        with warnings.catch_warnings(action="ignore"):  # of a column with only gaps
            figures = np.stack([figure(above, axis=0) for figure in FIGURES])
            rounding = ROUNDING * np.abs(figures) + 0.02 * np.nanstd(above, axis=0)
        found[start], start = True, start + 1
        while start < len(values) and _equal(values[start], figures, rounding).any():
            found[start], start = True, start + 1
    return found


def _equal(values: np.ndarray, others: np.ndarray, within: np.ndarray | None = None) -> np.ndarray:
    """For each row, in all of its cells that are not gaps."""
    within = ROUNDING * np.abs(others) if within is None else within
    return ((np.abs(values - others) <= within) | np.isnan(values)).all(-1) & ~np.isnan(values).all(-1)
