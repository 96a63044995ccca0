"""Paired intervals for the lead of one method over another, with the noise of both examples and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from causalshift.stats.score import summed_squares


@dataclass(frozen=True)
class Lead:
    mean: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        """Whether the interval lies above zero."""
        return self.low > 0


def paired_lead(
    differences: np.ndarray, weights: np.ndarray | None = None, rivals: int = 1, units: np.ndarray | None = None
) -> Lead:
    """A 95% interval for the weighted mean of differences [seeds, n], on the same examples under every seed.

    The variances from examples and from seeds are added, with Satterthwaite's degrees of freedom. For the best of
    several `rivals`, the level is Bonferroni's. One seed gives the noise of the examples alone. Related
    examples share a code in `units` [n], and count as one draw.
    """
    weights = np.ones_like(differences, float) if weights is None else weights
    weights = weights / weights.sum(1, keepdims=True)
    by_seed, seeds = (weights * differences).sum(1), len(differences)
    of_examples = summed_squares((weights * (differences - by_seed[:, None])).mean(0), units)
    drawn = differences.shape[1] if units is None else len(np.unique(units))
    of_seeds = float(by_seed.var(ddof=1)) / seeds if seeds > 1 else 0.0
    mean, variance = float(by_seed.mean()), of_examples + of_seeds
    if variance < 1e-18:
        return Lead(mean, mean, mean)
    freedom = variance**2 / (of_seeds**2 / max(seeds - 1, 1) + of_examples**2 / max(drawn - 1, 1))
    half = float(stats.t.ppf(1 - 0.025 / rivals, freedom) * np.sqrt(variance))
    return Lead(mean, max(mean - half, -1.0), min(mean + half, 1.0))


def mean_lead(leads: Sequence[Lead]) -> Lead:
    """Over splits. They share their source examples, so the bounds are averaged and do not narrow."""
    return Lead(*(float(np.mean([getattr(lead, name) for lead in leads])) for name in ("mean", "low", "high")))
