"""Whether the class can be learnt among the rows that share a column's value. If not, the column restates the class."""

import numpy as np
import pandas as pd

from causalshift.core.attribute import MIN_GROUP


def excludes_classes(codes: np.ndarray, labels: np.ndarray, conflicting: np.ndarray) -> bool:
    """Whether the values that help some classes occur in those alone, as black hair does in the class "not blond".

    The rows that conflict are then merely those without it.
    """
    helped = ~conflicting & np.isin(labels, labels[conflicting])
    cells = labels * (codes.max() + 1) + codes
    return int((np.isin(codes, codes[helped]) & (conflicting | ~np.isin(cells, cells[helped]))).sum()) < MIN_GROUP


def learnable_within(scores: np.ndarray, labels: np.ndarray, codes: np.ndarray, conflicting: np.ndarray) -> float:
    """How well scores [n, K] tell the conflicting rows from other classes' rows with the same value, as an AUC.

    Rows whose value no other class has are left out. If that is most of them, the value restates the class: 0.5.
    """
    areas, sizes = [], []
    for label in np.unique(labels[conflicting]):
        own = conflicting & (labels == label)
        rows = own | ((labels != label) & np.isin(codes, codes[own]))
        ranks = pd.Series(scores[rows, label]).groupby(codes[rows]).rank().to_numpy()
        inside = np.bincount(codes[rows], own[rows])
        outside = np.bincount(codes[rows]) - inside
        wins = np.bincount(codes[rows], ranks * own[rows]) - inside * (inside + 1) / 2
        usable = (inside > 0) & (outside > 0)
        areas += list(wins[usable] / (inside * outside)[usable])
        sizes += list(inside[usable])
    return float(np.average(areas, weights=sizes)) if 2 * sum(sizes) > conflicting.sum() else 0.5
