"""An attribute: one of a few values for each example, such as its background, its site or whether it holds a word."""

from dataclasses import dataclass

import numpy as np

from causalshift.stats.association import cross_table
from causalshift.stats.score import balanced_weights

# The fewest examples from which anything is concluded.
MIN_GROUP = 10


@dataclass(frozen=True, eq=False)
class Attribute:
    """`codes` [n] count from 0 and are under `size`.

    With `points_to_class`, a code is the class that the example looks like. A table's input column has a `span`: the
    features that it fills.
    """

    codes: np.ndarray
    size: int
    points_to_class: bool = False
    span: tuple[int, ...] = ()

    def counts(self, labels: np.ndarray) -> np.ndarray:
        """[K, size]: the examples of each class that have each value."""
        return cross_table(labels, self.codes, (int(labels.max()) + 1, self.size))

    def environments(self, labels: np.ndarray) -> np.ndarray:
        """The values themselves or, where they are classes, 0 for a row that agrees with its label and 1 otherwise."""
        return (self.codes != labels).astype(int) if self.points_to_class else self.codes

    def balanced_weights(self, labels: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For some rows, adding up to 1: as if the attribute said nothing of the class."""
        return balanced_weights(labels[rows], self.environments(labels)[rows])

    def typicality(self, labels: np.ndarray) -> np.ndarray:
        """[n]: how common each row's value is in its class, as a multiple of how common it is in the average class."""
        counts = self.counts(labels)
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        return (shares / shares[counts.any(1)].mean(0).clip(1e-12))[labels, self.codes]

    def conflicting(self, labels: np.ndarray) -> np.ndarray:
        """The bias-conflicting rows [n], whose value points to another class: the least typical, and those nearly so.

        No model has a say in this, so a model's accuracy on them can be tested.
        """
        if self.points_to_class:
            return self.codes != labels
        typicality = self.typicality(labels)
        unusual = np.sort(typicality[typicality < 1 - 1e-9])[:MIN_GROUP]
        return typicality < (1 + unusual.max()) / 2 if len(unusual) else np.zeros(len(labels), bool)
