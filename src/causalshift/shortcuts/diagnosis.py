"""Whether a split into environments means anything, judged by a reference model's risk."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from causalshift.core.attribute import MIN_GROUP

BAND_AREA = 0.95
RANDOM_AGREEMENT = 0.2
SIGNIFICANT = 0.01
# Environments are too coarse when the inferred ones explain this many times more of the risk.
COARSE = 3.0


def explained_risk(losses: np.ndarray, labels: np.ndarray, environments: np.ndarray) -> tuple[float, float]:
    """The share of the loss's variance within classes that lies between environments (ω²), and its F-test's p."""
    series = pd.Series(losses)
    by_class, by_cell = series.groupby(labels), series.groupby([labels, environments])
    total, inside = (float(np.square(series - by.transform("mean")).sum()) for by in (by_class, by_cell))
    between, left = by_cell.ngroups - by_class.ngroups, len(losses) - by_cell.ngroups
    if not between or not left or total < 1e-12:
        return 0.0, 1.0
    noise = max(inside / left, 1e-300)
    share = (total - inside - between * noise) / (total + noise)
    return max(share, 0.0), float(stats.f.sf((total - inside) / between / noise, between, left))


def grain(share: float, p: float, finest_share: float | None) -> str:
    """`finest_share` is what the inferred environments explain, where they are known to follow a shortcut."""
    if p > SIGNIFICANT:
        return "too fine, or no shift"
    return "too coarse" if finest_share is not None and finest_share > COARSE * share else "sound"


def split_warning(environments: np.ndarray, confidence: np.ndarray) -> str | None:
    """What is wrong with inferred environments [n], given the reference's confidence [n] in its own answers."""
    names, counts = np.unique(environments, return_counts=True)
    if len(names) == 1:
        return "it is one environment, since nothing sets any example apart"
    if counts.min() < MIN_GROUP:
        return f"its smallest environment holds only {counts.min()} of the examples"
    for one, other in combinations(names, 2):
        first, second = confidence[environments == one], confidence[environments == other]
        area = stats.mannwhitneyu(first, second, method="asymptotic").statistic / (len(first) * len(second))
        if max(area, 1 - area) >= BAND_AREA:
            return "it is only the reference model's confidence, cut into bands"
    return None
