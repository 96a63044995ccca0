"""Rules that rank checkpoints, as pure functions of validation results."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def group_accuracies(correct: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The accuracy of each group that has examples, from correct [n] and group numbers [n]."""
    counts = np.bincount(groups)
    return np.bincount(groups, weights=correct)[counts > 0] / counts[counts > 0]


def selection_value(rule: str, correct: np.ndarray, groups: np.ndarray, weights: np.ndarray | None) -> float:
    """What `train.select` maximises. Under `last` it ranks only a search's finished fits, by accuracy."""
    if rule == "group_mean":
        return float(group_accuracies(correct, groups).mean())
    if rule == "worst_group":
        return float(group_accuracies(correct, groups).min())
    return float(np.average(correct, weights=weights if rule == "score" else None))


def rank(check: Mapping[str, Any]) -> tuple[float, float]:
    """Higher is better: the rule's value, and between equals the lower validation loss."""
    return check["value"], -check["val_loss"]
