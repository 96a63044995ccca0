"""The ways to cut a cue's tie to the label, and the choice among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from causalshift.config.shortcuts import Rulings
from causalshift.stats.score import weighted_gain


@dataclass(frozen=True)
class Cut:
    """`swap` shows each example under a random cue. `strength` is the part of log P(class | cue) that is taken away,
    by weights and offsets on the logits together, or by `weights_only`.
    """

    swap: bool
    strength: float
    weights_only: bool = False

    @property
    def name(self) -> str:
        if not self.strength:
            return "no cut"
        way = "swap and rebalance" if self.swap else "reweight" if self.weights_only else "rebalance"
        return f"{way} at {self.strength:g}"


NO_CUT = Cut(False, 0.0)
# A suspect that gains nothing by the first is not put through the others.
FIRST_TRIED = (Cut(False, 1.0), Cut(True, 1.0))
CANDIDATES = (*FIRST_TRIED, Cut(False, 1.0, weights_only=True), Cut(False, 0.5), Cut(True, 0.5))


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

    @property
    def cut(self) -> Cut:
        return Cut(self.swap, self.strength, self.weights_only)


def judge_cuts(
    correct: Mapping[Cut, np.ndarray], weights: np.ndarray, against: np.ndarray, ordinary: float, units: np.ndarray
) -> list[Trial]:
    """From whether each cut's probe got each example right [n], the score's weights [n], the examples [n] that
    contradict the cue, ordinary training's accuracy, and the codes [n] that related examples share.
    """
    return [
        Trial(
            cut.swap,
            cut.strength,
            float(weights @ right),
            *weighted_gain(right - correct[NO_CUT].astype(float), weights, units),
            float(right.mean()),
            float(right[against].mean()),
            ordinary - float(right.mean()),
            cut.weights_only,
        )
        for cut, right in correct.items()
    ]


def best_trial(trials: Sequence[Trial], rulings: Rulings) -> Trial | None:
    """The cut with the best score, of those that cost no more than the user allows."""
    allowed = [trial for trial in trials if trial.strength and rulings.allow(trial.cost)]
    return max(allowed, key=lambda trial: trial.score, default=None)


def log_class_given_cue(labels: np.ndarray, cues: np.ndarray, sizes: tuple[int, int], inferred: bool) -> np.ndarray:
    """log P(class | cue) [C, K], with one imagined example a cell.

    Inferred cues are too many for a count in each cell, so a class's contradicting examples are spread over them.
    """
    classes, kinds = sizes
    counts = np.bincount(cues * classes + labels, minlength=kinds * classes).reshape(kinds, classes).astype(float)
    if inferred:
        agreeing = np.diag(counts)
        counts = np.where(np.eye(classes), agreeing + 1, (counts.sum(0) - agreeing + 1) / (classes - 1))
    else:
        counts += 1
    return np.log(counts / counts.sum(1, keepdims=True))
