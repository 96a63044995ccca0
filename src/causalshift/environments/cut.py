"""The ways to cut a cue's tie to the label, and the rule that says whether there was a shortcut to cut."""

from dataclasses import dataclass

import numpy as np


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
