"""How far two sets of codes go together."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc


def cramers_v(cells: pd.Series) -> tuple[float, float]:
    """Bias-corrected V (Bergsma 2013) and the chi-squared p-value, from the non-zero counts under a two-level index."""
    n = int(cells.sum())
    height, width = (cells.index.get_level_values(level).nunique() for level in (0, 1))
    if min(height, width) < 2 or max(height, width) >= n:
        return 0.0, 1.0
    down, across = (cells.groupby(level=level).transform("sum").astype(float) for level in (0, 1))
    phi2 = max(0.0, float((cells.astype(float) ** 2 / (down * across)).sum()) - 1)
    freedom = (height - 1) * (width - 1)
    smaller = min(size - (size - 1) ** 2 / (n - 1) for size in (height, width))
    return min(1.0, (max(0.0, phi2 - freedom / (n - 1)) / (smaller - 1)) ** 0.5), float(chdtrc(freedom, n * phi2))


def explained(codes: np.ndarray, by: np.ndarray, labels: np.ndarray) -> float:
    """1 - H(codes | by, class) / H(codes | class): how much of what the class leaves open `by` settles. All are [n]."""

    def entropy(*columns: np.ndarray) -> float:
        counts = np.unique(np.ravel_multi_index(columns, [each.max() + 1 for each in columns]), return_counts=True)[1]
        return float(-(counts / len(labels)) @ np.log(counts / len(labels)))

    open_ = entropy(codes, labels) - entropy(labels)
    return 1 - (entropy(codes, by, labels) - entropy(by, labels)) / open_ if open_ > 1e-12 else 0.0
