"""The one test of reliance: is a model less accurate on some rows than on comparable ones?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from causalshift.core.attribute import MIN_GROUP
from causalshift.stats.metrics import Z
from causalshift.stats.score import summed_squares


@dataclass(frozen=True)
class Gap:
    """A difference in accuracy with its standard error. The default stands for too few rows to tell."""

    size: float = 0.0
    error: float = np.inf

    @property
    def measured(self) -> bool:
        return bool(np.isfinite(self.error))

    @property
    def z(self) -> float:
        return self.size / self.error

    @property
    def low(self) -> float:
        """The lower end of its 95% interval."""
        return self.size - Z * self.error

    @property
    def p(self) -> float:
        """One-sided: the chance of so large a gap where there is none."""
        return float(ndtr(-self.z))


def accuracy_gap(
    correct: np.ndarray,
    inside: np.ndarray,
    strata: np.ndarray,
    groups: np.ndarray,
    *,
    among: np.ndarray | None = None,
    evenly: np.ndarray | None = None,
) -> Gap:
    """Accuracy on the other rows of their strata, less accuracy on the rows `inside`. All arrays are [n].

    `correct` may be any score, such as a numeric target's, or the difference between two models'.

    Strata have Mantel and Haenszel's weights, so one with an empty side counts for nothing. Each code of `evenly`,
    such as a class, weighs the same in all. Only the rows `among` count, and each of the `groups` is one draw.

    The variance is the mean of that about each stratum's accuracy and that about each side's own. Either alone makes
    the normal approximation poor where mistakes are rare: one for a small side that is unlucky, and one for a lucky.
    """
    rows = np.arange(len(correct)) if among is None else np.flatnonzero(among)
    correct, inside, groups = correct[rows].astype(float), inside[rows], groups[rows]
    strata = np.unique(strata[rows], return_inverse=True)[1]
    sides = 2 * strata + inside
    counts = np.bincount(sides, minlength=2 * (strata.max(initial=0) + 1)).reshape(-1, 2)
    compared = counts.min(1)[strata] > 0
    if min(len(np.unique(groups[compared & side])) for side in (inside, ~inside)) < MIN_GROUP:
        return Gap()

    shares = counts.prod(1) / counts.sum(1)
    if evenly is not None:
        owner = np.zeros(len(shares), int)
        owner[strata] = evenly[rows]
        shares = shares / np.bincount(owner, shares)[owner].clip(1e-12)
    weights = (shares / shares.sum())[strata] * np.where(inside, -1, 1) / counts.ravel()[sides]

    right = np.bincount(sides, correct, counts.size).reshape(-1, 2)
    pooled = (right.sum(1) / counts.sum(1))[strata]
    own = (right / counts.clip(1)).ravel()[sides]
    # What the rows would vary by were they independent, and by how much related rows add to that.
    null = np.square(weights) @ (np.bincount(strata, np.square(correct - pooled)) / counts.sum(1))[strata]
    alone = summed_squares(weights * (correct - pooled), None)
    design_effect = max(summed_squares(weights * (correct - pooled), groups) / max(alone, 1e-300), 1)
    variance = design_effect * (null + summed_squares(weights * (correct - own), None)) / 2
    return Gap(float(weights @ correct), float(max(np.sqrt(variance), 1e-9)))
