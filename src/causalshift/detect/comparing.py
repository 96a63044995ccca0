"""Two models on the same rows: did each finding shrink, did another grow, and what did it cost?"""

from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.special import ndtr

from causalshift.core.dataset import Dataset
from causalshift.core.gap import Gap, accuracy_gap
from causalshift.detect.finding import Cue, Detection
from causalshift.detect.thresholds import Thresholds
from causalshift.stats.score import weighted_gain

# A change in a finding is real from this one-sided p-value down. The findings were chosen under `alpha` already.
SIGNIFICANT = 0.025


class Change(BaseModel):
    """One cue's gap `before` and `after`, with the standard `error` of the difference, and each model's outcome.

    Where too few examples contradict it and both models were asked, the figures are `by_edit`: the share of the answers
    that an edit changes.
    """

    name: str
    words: list[str]
    status: Literal["shrank", "grew", "same", "unknown"]
    before: float | None = None
    after: float | None = None
    error: float | None = None
    by_edit: bool = False
    outcome_before: str
    outcome_after: str


class Comparison(BaseModel):
    """Accuracy or mean error `before` and `after`, and what was lost: the `cost`, with its standard `error`."""

    before: float
    after: float
    cost: float
    error: float
    changes: list[Change]


def compare(data: Dataset, before: Detection, after: Detection, thresholds: Thresholds) -> Comparison:
    """Every finding of either model is listed, and whatever else the later one relies on far more."""
    scores = [data.target.score(each.table["prediction"].to_numpy()).astype(float) for each in (before, after)]
    changes: dict[str, Change] = {}
    listed = [(each, cue, True) for each in (before, after) for cue in each.findings if cue.origin != "parted"]
    for detection, cue, is_finding in [*listed, *((after, cue, False) for cue in after.relies_on)]:
        if cue.name in changes:
            continue
        conflicting = detection.table[cue.key("contradicts")].to_numpy()
        old, new, growth = (
            accuracy_gap(each, conflicting, data.target.strata, data.groups)
            for each in (*scores, scores[1] - scores[0])
        )
        if not (is_finding or thresholds.passes(growth)):
            continue
        outcomes = _outcome(before, cue), _outcome(after, cue)
        change = Change(
            name=cue.name, words=cue.words, status="unknown", outcome_before=outcomes[0], outcome_after=outcomes[1]
        )
        if growth.measured:
            change = _measured(change, old.size, new.size, growth.error, data.target.unit)
        elif all(shares := [_strongest_edit(each, cue) for each in (before, after)]):
            assert shares[0] and shares[1]
            error = float(np.hypot(shares[0].error, shares[1].error))
            change = _measured(change, shares[0].size, shares[1].size, error, 1).model_copy(update={"by_edit": True})
        changes[cue.name] = change

    unit = data.target.unit
    cost, error = weighted_gain(scores[0] - scores[1], np.ones(len(data)), data.groups)
    old_figure, new_figure = (unit * (1 - each.mean()) if data.numbers else each.mean() for each in scores)
    return Comparison(
        before=old_figure, after=new_figure, cost=cost * unit, error=error * unit, changes=list(changes.values())
    )


def _measured(change: Change, before: float, after: float, error: float, unit: float) -> Change:
    real = ndtr(-abs(after - before) / max(error, 1e-9)) <= SIGNIFICANT
    status = "same" if not real else "grew" if after > before else "shrank"
    figures = {"before": before * unit, "after": after * unit, "error": error * unit}
    return change.model_copy(update={"status": status, **figures})


def _strongest_edit(detection: Detection, cue: Cue) -> Gap | None:
    effects = [each for each in detection.asked if each.name == cue.name]
    if not effects:
        return None
    most = max(effects, key=lambda each: each.share)
    return Gap(most.share, float(np.sqrt(most.share * (1 - most.share) / most.examples)))


def _outcome(detection: Detection, cue: Cue) -> str:
    return next((each.outcome for each in detection.tested if each.name == cue.name), "not tested")
