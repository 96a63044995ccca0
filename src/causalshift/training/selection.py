"""Rules that rank checkpoints, as pure functions of validation results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from causalshift.stats.score import weighted_gain

# One-sided, at 5%.
CLEAR_ERRORS = 1.64


def group_accuracies(correct: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The accuracy of each group that has examples, from correct [n] and group numbers [n]."""
    counts = np.bincount(groups)
    return np.bincount(groups, weights=correct)[counts > 0] / counts[counts > 0]


def selection_value(rule: str, correct: np.ndarray, groups: np.ndarray, weights: np.ndarray | None) -> float:
    """What `train.select` maximises. Under `last` and `swad` it ranks only a search's finished fits."""
    if rule in ("group_mean", "swad"):
        return float(group_accuracies(correct, groups).mean())
    if rule == "worst_group":
        return float(group_accuracies(correct, groups).min())
    return float(np.average(correct, weights=weights if rule == "score" else None))


def rank(check: Mapping[str, Any]) -> tuple[float, float]:
    """Higher is better: the rule's value, and between equals the lower validation loss."""
    return check["value"], -check["val_loss"]


def clearly_behind(correct: np.ndarray, best: np.ndarray, weights: np.ndarray) -> bool:
    """Whether a checkpoint's score is under the best one's by more than noise, from whether each got a row right [n].

    The score may rest on a handful of rows, and its very highest value is then luck. So a later checkpoint, which has
    learnt more, is kept unless it is clearly behind.
    """
    lead, error = weighted_gain(best.astype(float) - correct, weights)
    return lead > CLEAR_ERRORS * error + 1e-12


def leave_one_out(curves: Sequence[Sequence[Sequence[Mapping[str, Any]]]], after: Sequence[int]) -> tuple[int, int]:
    """The candidate and the step with the best mean value on source domains that were left out in turn.

    `curves[candidate][domain]` are an inner fit's checks. Only eligible ones past the candidate's `after` count, or
    failing those the last.
    """
    found = {}
    for place, domains in enumerate(curves):
        together = list(zip(*domains, strict=True))
        usable = [checks for checks in together if checks[0]["eligible"] and checks[0]["step"] > after[place]]
        for checks in usable or together[-1:]:
            found[place, checks[0]["step"]] = tuple(np.mean([rank(check) for check in checks], 0))
    return max(found, key=found.__getitem__)
