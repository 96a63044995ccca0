"""What a model predicts, and how its answers are scored: classes, or numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from causalshift.core.attribute import MIN_GROUP
from causalshift.core.values import quantile_cuts

Measure = Literal["accuracy", "error"]
# Numbers are compared within at most so many ranges of the target.
MAX_STRATA = 10
# A predicted number has changed when it has moved by this part of the target's spread.
MIN_MOVE = 0.1


@dataclass(frozen=True, eq=False)
class Classes:
    """`labels` [n] and predictions are places among the classes. Only rows of one of the `strata` are compared."""

    labels: np.ndarray
    measure: ClassVar[Measure] = "accuracy"
    unit: ClassVar[float] = 1.0

    @property
    def strata(self) -> np.ndarray:
        return self.labels

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        return logits.argmax(1)

    def classes_of(self, predicted: np.ndarray) -> np.ndarray:
        return predicted

    def score(self, predicted: np.ndarray) -> np.ndarray:
        return predicted == self.labels

    def changed(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return before != after

    def towards(self, classes: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """For each row, 1 if its prediction moved to its one of the `classes`, -1 if away, and otherwise 0."""
        return (after == classes).astype(int) - (before == classes)


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric target, with the `values` [n]. Its two halves stand for classes wherever a cue's link is tested.

    A prediction's score is 1 - |error| / `unit`. Like accuracy on two even classes, that is 1 for a perfect model and
    a half for a blind guess, so the same bars serve both. A gap in it, times the unit, is in the target's own units.
    """

    values: np.ndarray
    measure: ClassVar[Measure] = "error"

    @cached_property
    def unit(self) -> float:
        """Twice the mean error of guessing the median."""
        return 2 * float(np.abs(self.values - np.median(self.values)).mean()) or 1.0

    @cached_property
    def spread(self) -> float:
        """The median distance from the median, which a long tail does not stretch."""
        return float(np.median(np.abs(self.values - np.median(self.values)))) or self.unit / 2

    @cached_property
    def border(self) -> float:
        """Half way between the two neighbouring values that part the rows most evenly."""
        distinct, counts = np.unique(self.values, return_counts=True)
        if len(distinct) < 2:
            return float(distinct[0])
        place = int(np.abs(counts.cumsum()[:-1] - len(self.values) / 2).argmin())
        return float(distinct[place : place + 2].mean())

    @cached_property
    def labels(self) -> np.ndarray:
        return self.classes_of(self.values)

    @cached_property
    def strata(self) -> np.ndarray:
        return self.ranges(int(np.clip(len(self.values) // (4 * MIN_GROUP), 2, MAX_STRATA)))

    def ranges(self, count: int) -> np.ndarray:
        """Codes [n] of about so many, none of which crosses the border."""
        cuts = np.append(quantile_cuts(self.values, count), self.border)
        return np.unique(np.searchsorted(np.sort(cuts), self.values), return_inverse=True)[1]

    def halves(self, name: str) -> tuple[str, str]:
        highest = self.values[self.labels == 0].max()
        return f"{name} up to {highest:.7g}", f"{name} above {highest:.7g}"

    @cached_property
    def margins(self) -> np.ndarray:
        """[n]: the values on the scale of a logit for the upper half."""
        return 4 * (self.values - self.border) / self.unit

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        return from_logits(logits, self.border, self.unit)

    def classes_of(self, predicted: np.ndarray) -> np.ndarray:
        return (predicted > self.border).astype(int)

    def score(self, predicted: np.ndarray) -> np.ndarray:
        return 1 - np.abs(predicted - self.values) / self.unit

    def changed(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.abs(after - before) > MIN_MOVE * self.spread

    def towards(self, classes: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.changed(before, after) * np.sign(after - before) * (2 * classes - 1)


def from_logits(logits: np.ndarray, border: float, unit: float) -> np.ndarray:
    """Numbers [n], from logits [n, 2] whose difference is a margin."""
    return border + (logits[:, 1].astype(float) - logits[:, 0]) * unit / 4


Target = Classes | Numbers
