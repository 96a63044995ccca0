"""The ways to cut a cue's tie to the label, and the choice among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from causalshift.config.shortcuts import Overrides
from causalshift.stats.score import weighted_gain


@dataclass(frozen=True)
class Cut:
    """`swap` shows each example under a random cue. `strength` is the part of log P(class | cue) that is taken away,
    by weights and offsets on the logits together, or by `weights_only`. Where every shortcut is a column of a table,
    the cut is `columns_only`: they are left out, and nothing else changes.
    """

    swap: bool
    strength: float
    weights_only: bool = False
    columns_only: bool = False

    @property
    def name(self) -> str:
        if not self.strength:
            return "no cut"
        if self.columns_only:
            return "leave the column out"
        way = "swap and rebalance" if self.swap else "reweight" if self.weights_only else "rebalance"
        return f"{way} at {self.strength:g}"


NO_CUT, LEAVE_OUT = Cut(False, 0.0), Cut(False, 1.0, columns_only=True)
# A candidate that gains nothing by the first is not put through the others.
FIRST_TRIED = (Cut(False, 1.0), Cut(True, 1.0))
REWEIGHT = Cut(False, 1.0, weights_only=True)
ALL_CUTS = (*FIRST_TRIED, REWEIGHT, Cut(False, 0.5), Cut(True, 0.5))


@dataclass(frozen=True)
class Trial:
    """A cut's cross-fitted results: the balanced score, its `gain` over no cut with that gain's standard `error`,
    plain accuracy, accuracy on the `hardest` examples, which contradict the cue, and the plain accuracy that it `cost`.
    """

    swap: bool
    strength: float
    score: float
    gain: float
    error: float
    accuracy: float
    hardest: float
    cost: float = 0.0
    weights_only: bool = False
    columns_only: bool = False

    @property
    def cut(self) -> Cut:
        return Cut(self.swap, self.strength, self.weights_only, self.columns_only)


def judge_cuts(
    correct: Mapping[Cut, np.ndarray], weights: np.ndarray, conflicting: np.ndarray, ordinary: float, groups: np.ndarray
) -> list[Trial]:
    """From whether each cut's probe got each example right [n], the score's weights [n], the examples [n] that
    contradict the cue, ordinary training's accuracy, and the codes [n] that related examples share.
    """
    return [
        Trial(
            cut.swap,
            cut.strength,
            float(weights @ right),
            *weighted_gain(right - correct[NO_CUT].astype(float), weights, groups),
            float(right.mean()),
            float(right[conflicting].sum() / max(conflicting.sum(), 1)),
            ordinary - float(right.mean()),
            cut.weights_only,
            cut.columns_only,
        )
        for cut, right in correct.items()
    ]


def best_trial(trials: Sequence[Trial], overrides: Overrides) -> Trial | None:
    """The cut with the best score, of those that cost no more than the user allows."""
    allowed = [trial for trial in trials if trial.strength and overrides.allow(trial.cost)]
    return max(allowed, key=lambda trial: trial.score, default=None)
