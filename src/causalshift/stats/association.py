"""How far two sets of codes go together."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from causalshift.stats.metrics import wilson_interval


def cross_table(down: np.ndarray, across: np.ndarray, shape: tuple[int, int] | None = None) -> np.ndarray:
    """Counts [height, width] of the pairs of two arrays of codes [n]."""
    height, width = shape or (int(down.max()) + 1, int(across.max()) + 1)
    return np.bincount(down * width + across, minlength=height * width).reshape(height, width)


def cramers_v(counts: np.ndarray) -> tuple[float, float]:
    """Bias-corrected V (Bergsma 2013) and the chi-squared p-value of a table of counts."""
    counts = counts[counts.any(1)][:, counts.any(0)].astype(float)
    n, (height, width) = counts.sum(), counts.shape
    if min(height, width) < 2 or max(height, width) >= n:
        return 0.0, 1.0
    phi2 = max(0.0, float((counts**2 / np.outer(counts.sum(1), counts.sum(0))).sum()) - 1)
    freedom = (height - 1) * (width - 1)
    smaller = min(size - (size - 1) ** 2 / (n - 1) for size in (height, width))
    return min(1.0, (max(0.0, phi2 - freedom / (n - 1)) / (smaller - 1)) ** 0.5), float(chdtrc(freedom, n * phi2))


@dataclass(frozen=True)
class Link:
    """A value that goes with a class: `inside` of its `of_class` rows have it, and `outside` of the `others`."""

    label: int
    value: int
    inside: int
    of_class: int
    outside: int
    others: int


def strong_link(counts: np.ndarray, values: np.ndarray | None = None) -> Link | None:
    """From counts [classes, values]: the value that marks a class most, of all or some `values`, if any does strongly.

    It does if a fifth of the class has it, and it is four times as common there as in the half of the classes that have
    it least. Were the two shares at the worst ends of their 95% intervals, it would still be twice as common.
    """
    of_class = counts.sum(1, keepdims=True)
    outside, others = counts.sum(0) - counts, of_class.sum() - of_class
    here, elsewhere = counts / of_class.clip(1), outside / others.clip(1)
    half = max(np.count_nonzero(of_class) // 2, 1)
    least = np.argsort(np.where(of_class > 0, here, 2), axis=0, kind="stable")[:half]
    few, among = np.take_along_axis(counts, least, 0).sum(0), of_class[least, 0].sum(0).clip(1)
    lowest, highest = wilson_interval(counts, of_class.clip(1))[0], wilson_interval(few, among)[1]
    strong = (here >= 0.2) & (here >= 4 * few / among) & (lowest >= 2 * highest)
    # Among many classes and values, some shares are far apart by chance.
    strong &= cramers_v(counts)[1] <= 0.001
    if values is not None:
        strong &= np.isin(np.arange(counts.shape[1]), values)
    if not strong.any():
        return None
    label, value = np.unravel_index(np.where(strong, here - elsewhere, -1).argmax(), counts.shape)
    figures = label, value, counts[label, value], of_class[label, 0], outside[label, value], others[label, 0]
    return Link(*map(int, figures))


def reach(counts: np.ndarray) -> float:
    """From counts [classes, values]: the largest total variation between one class's values and the rest's."""
    counts = counts[counts.any(1)]
    rest = counts.sum(0) - counts
    here, elsewhere = (each / each.sum(1, keepdims=True).clip(1) for each in (counts, rest))
    return float(np.abs(here - elsewhere).sum(1).max() / 2)


def link_differs(counts: np.ndarray) -> float:
    """The p-value of the G-test that class and value are tied alike in every domain, from counts [D, K, V].

    Each domain may have its own shares of the classes and of the values: the log-linear model with no three-way term.
    """
    fitted = np.ones(counts.shape)
    for _ in range(30):  # iterative proportional fitting
        for axis in range(3):
            fitted *= counts.sum(axis, keepdims=True) / fitted.sum(axis, keepdims=True).clip(1e-12)

    def freedom(table: np.ndarray) -> int:
        return max(int(table.any(1).sum()) - 1, 0) * max(int(table.any(0).sum()) - 1, 0)

    left = sum(map(freedom, counts)) - freedom(counts.sum(0))
    return float(chdtrc(left, max(2 * xlogy(counts, counts / fitted.clip(1e-12)).sum(), 0))) if left > 0 else 1.0


def explained(codes: np.ndarray, by: np.ndarray, labels: np.ndarray) -> float:
    """1 - H(codes | by, class) / H(codes | class): how much of what the class leaves open `by` settles. All are [n]."""

    def entropy(*columns: np.ndarray) -> float:
        cells = np.zeros(len(labels), np.int64)
        for column in columns:
            cells = cells * (int(column.max()) + 1) + column
        counts = np.bincount(cells) if cells.max() < 10 * len(cells) else np.unique(cells, return_counts=True)[1]
        return -float(xlogy(counts, counts / len(labels)).sum()) / len(labels)

    open_ = entropy(codes, labels) - entropy(labels)
    return 1 - (entropy(codes, by, labels) - entropy(by, labels)) / open_ if open_ > 1e-12 else 0.0


def within_class_shares(values: np.ndarray, labels: np.ndarray, cues: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column of values [n, m], the share of its weighted variance within classes that the cue explains."""
    root = np.sqrt(weights)[:, None]

    def left_over(*codes: np.ndarray) -> np.ndarray:
        design = root * np.hstack([each[:, None] == np.unique(each) for each in codes])
        return np.square(root * values - design @ np.linalg.lstsq(design, root * values)[0]).sum(0)

    before = left_over(labels)
    return (before - left_over(labels, cues)) / (before + 1e-12)
