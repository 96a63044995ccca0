"""The one mitigation: from the attributes that are shortcuts and a cut, to what a model is shown in training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.mitigate.cut import Cut

# A cue is made independent of so many ranges of a numeric target.
RANGES = 4


@dataclass(frozen=True, eq=False)
class Mitigation:
    """Train as if the shortcuts were random.

    `given` [n, K] is what the shortcuts alone say of the class, as log-probabilities, or None to leave the rows as they
    are. Each example is shown with another's value of the `swapped` attributes, and no `removed` feature is read.
    """

    given: np.ndarray | None = None
    weighted_share: float = 0.5
    swapped: tuple[Attribute, ...] = ()
    removed: tuple[int, ...] = ()

    def weights(self, labels: np.ndarray) -> np.ndarray:
        """[n]: `weighted_share` of the correction, as 1 / P(class | shortcuts) to that power.

        Weights alone memorise the few conflicting rows, and offsets alone seldom see them.
        """
        if self.given is None:
            return np.ones(len(labels))
        return np.exp(-self.weighted_share * self.given[np.arange(len(labels)), labels])

    @property
    def offsets(self) -> np.ndarray | None:
        """[n, K]: the rest of it, which is added to the logits in the training loss (a product of experts)."""
        return None if self.given is None else (1 - self.weighted_share) * self.given


def mitigation(
    attributes: Sequence[Attribute], cut: Cut, labels: np.ndarray, trains: np.ndarray, classes: int
) -> Mitigation:
    """A table's column is simply left out. The other attributes are taken to be independent within a class.

    Their cut takes the class prior away whole at any strength, or balancing the classes would pass for its gain. So
    with no attribute at all, this balances the classes.
    """
    removed = tuple(sorted({feature for each in attributes for feature in each.span}))
    others = tuple(each for each in attributes if not each.span)
    if removed and not others:
        return Mitigation(removed=removed)
    prior = log_class_given(Attribute(np.zeros_like(labels), 1), labels, trains, classes)
    evidence = np.zeros((len(labels), classes))
    for each in others:
        evidence += (log_class_given(each, labels, trains, classes) - prior)[each.codes]
    given = prior + cut.strength * (log_softmax(prior + evidence, 1) - prior)
    return Mitigation(given, 1 if cut.weights_only else 0.5, others if cut.swap else (), removed)


def mitigation_of(data: Dataset, attributes: Sequence[Attribute], cut: Cut, trains: np.ndarray) -> Mitigation:
    """A numeric target has no logits to offset and no classes to balance, so it gets P(range) / P(range | cue)."""
    if not data.numbers:
        return mitigation(attributes, cut, data.labels, trains, len(data.classes))
    ranges = data.numbers.ranges(RANGES)
    count, plain = int(ranges.max()) + 1, [replace(each, points_to_class=False) for each in attributes]
    found = mitigation(plain, cut, ranges, trains, count)
    if found.given is None:
        return found
    prior = log_class_given(Attribute(np.zeros_like(ranges), 1), ranges, trains, count)
    own = (found.given - prior)[np.arange(len(ranges)), ranges]
    return replace(found, given=np.column_stack([own, own]), weighted_share=1)


def log_class_given(attribute: Attribute, labels: np.ndarray, trains: np.ndarray, classes: int) -> np.ndarray:
    """log P(class | value) [size, K] in the rows that train, with one imagined example a cell.

    Values that are classes are too many for a count in each cell, so a class's conflicting rows are spread over them.
    """
    cells = attribute.codes[trains] * classes + labels[trains]
    counts = np.bincount(cells, minlength=attribute.size * classes).reshape(attribute.size, classes).astype(float)
    if attribute.points_to_class:
        agreeing = np.diag(counts)
        counts = np.where(np.eye(classes), agreeing + 1, (counts.sum(0) - agreeing + 1) / (classes - 1))
    else:
        counts += 1
    return np.log(counts / counts.sum(1, keepdims=True))
