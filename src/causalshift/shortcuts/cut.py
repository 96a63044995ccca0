"""The ways to cut a cue's tie to the label, and the rule that says whether there was a shortcut to cut."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from causalshift.config.shortcuts import CutOptions
from causalshift.stats.score import balanced_weights, weighted_gain

# Any cut trades easy examples for hard ones, and gains a little by it. See `shows_shortcut`.
LEAST_ERRORS, LARGE_GAIN, SMALL_GAIN, GAP_LEFT = 2.0, 0.07, 0.02, 1 / 3


@dataclass(frozen=True)
class Cut:
    """`swap` shows each example under a random cue. `strength` is the part of log P(class | cue) that is taken away."""

    swap: bool
    strength: float

    @property
    def name(self) -> str:
        if not self.strength:
            return "no cut"
        return f"{'swap and rebalance' if self.swap else 'rebalance'} at {self.strength:g}"


NO_CUT = Cut(False, 0.0)
CANDIDATES = (NO_CUT, Cut(True, 0.5), Cut(True, 1.0), Cut(False, 1.0))


@dataclass(frozen=True)
class Trial:
    """A cut's cross-fitted results: the balanced score, its `gain` over no cut with that gain's standard `error`,
    plain accuracy, and accuracy in the environment where the uncut model does worst.
    """

    swap: bool
    strength: float
    score: float
    gain: float
    error: float
    accuracy: float
    hardest: float

    @property
    def cut(self) -> Cut:
        return Cut(self.swap, self.strength)


def judge_cuts(correct: Mapping[Cut, np.ndarray], labels: np.ndarray, environments: np.ndarray) -> list[Trial]:
    """From whether each cut's probe got each example right [n]."""
    weights, uncut = balanced_weights(labels, environments), correct[NO_CUT].astype(float)
    hardest = environments == np.argmin(np.bincount(environments, weights * uncut) / np.bincount(environments, weights))
    return [
        Trial(
            cut.swap,
            cut.strength,
            float(weights @ right),
            *weighted_gain(right - uncut, weights),
            float(right.mean()),
            float(np.average(right[hardest], weights=weights[hardest])),
        )
        for cut, right in correct.items()
    ]


def shows_shortcut(trials: Sequence[Trial]) -> bool:
    """Whether a cut gains surely, and either much or by closing the gap to the hardest environment.

    Examples that are merely hard stay hard under any cut; those that only contradict a cue catch up.
    """
    gaps = {trial.cut: trial.score - trial.hardest for trial in trials}
    return any(
        trial.gain >= LARGE_GAIN or (trial.gain >= SMALL_GAIN and gaps[trial.cut] <= GAP_LEFT * gaps[NO_CUT])
        for trial in trials
        if trial.gain >= LEAST_ERRORS * trial.error
    )


def choose_cut(trials: Sequence[Trial], shortcut: bool, options: CutOptions) -> Cut:
    """The best-scoring cut, where there is a shortcut or the user insists."""
    if not trials or options.cut == "off" or (options.cut == "auto" and not shortcut):
        return NO_CUT
    best = max((trial for trial in trials if trial.strength), key=lambda trial: trial.score)
    return Cut(best.swap, options.strength or best.strength)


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
