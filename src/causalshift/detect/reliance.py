"""The first question: does the model rely on a candidate? The answer is no accusation.

It does if it is less accurate on the bias-conflicting rows, whose value points to another class, than on comparable
rows of their class. Which rows conflict is decided without looking at the answers that are then tested.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.core.folds import fold_numbers
from causalshift.core.gap import Gap, accuracy_gap
from causalshift.detect.candidate import Candidate
from causalshift.detect.finding import Effect
from causalshift.detect.rest import RestOfTable
from causalshift.detect.thresholds import Thresholds
from causalshift.stats.association import cramers_v


@dataclass(frozen=True, eq=False)
class Reliance:
    """`tied` says whether the candidate goes with the class in this data. If it does not, the `conflicting` rows [n]
    are those whose value the model takes for another class, as it may have learnt to elsewhere. A gap that is
    `adjusted` compares rows that are alike in a table's other columns. `effects` are of editing it in the inputs of
    a model that can be called.
    """

    conflicting: np.ndarray
    gap: Gap
    tied: bool
    shown: bool = False
    adjusted: bool = False
    effects: tuple[Effect, ...] = ()

    @property
    def proved(self) -> bool:
        return any(each.decisive and each.outcome == "follows" for each in self.effects)

    @property
    def cleared(self) -> bool:
        return all(each.outcome == "ignores" for each in self.effects) and any(each.decisive for each in self.effects)

    @property
    def strength(self) -> float:
        """By which reliances are ranked."""
        return max([self.gap.low, *(each.share for each in self.effects if self.proved)])

    def beside(self, effects: Sequence[Effect]) -> "Reliance":
        """A gap is only a sign of reliance, so an edit that settles the matter overrules it."""
        asked = replace(self, effects=tuple(effects))
        return replace(asked, shown=asked.proved or (self.shown and not asked.cleared))


def is_tied(attribute: Attribute, labels: np.ndarray, alpha: float) -> bool:
    """Whether it goes with the class more than by chance."""
    return cramers_v(attribute.counts(labels))[1] <= alpha


@dataclass(frozen=True, eq=False)
class RelianceTest:
    """With `learnt_elsewhere`, the model may have been trained on other data than this."""

    data: Dataset
    thresholds: Thresholds
    learnt_elsewhere: bool = False
    rest: RestOfTable | None = None

    def __call__(self, candidate: Candidate, predicted: np.ndarray, beside: Sequence[np.ndarray] = ()) -> Reliance:
        """From a model's predictions [n]. Rows are only compared with those on the same side of each mask `beside`."""
        labels, attribute = self.data.labels, candidate.attribute
        correct, strata = self.data.target.score(predicted), self.data.target.strata
        adjusted, span = False, self.data.spans.get(candidate.column or "")
        if self.rest and span and not candidate.named:
            adjusted, strata = True, self.rest.strata(span)
        for mask in beside:
            strata = 2 * strata + mask

        tied = is_tied(attribute, labels, self.thresholds.alpha)
        conflicting = attribute.conflicting(labels)
        gap = accuracy_gap(correct, conflicting, strata, self.data.groups)
        found = Reliance(conflicting, gap, tied, adjusted=adjusted)
        if tied and self.thresholds.passes(gap) and not self._only_hard(attribute, correct, found):
            return replace(found, shown=True)
        if self.learnt_elsewhere and not attribute.points_to_class:
            pushed = self._pushed(attribute, predicted, strata)
            return replace(pushed, adjusted=adjusted) if pushed.shown or not tied else found
        return found

    def _only_hard(self, attribute: Attribute, correct: np.ndarray, found: Reliance) -> bool:
        """A cue that misleads in one class helps in another. A value such as "blurred" does harm in all."""
        if attribute.points_to_class:
            return False
        elsewhere = np.isin(attribute.codes, attribute.codes[found.conflicting])
        harm = accuracy_gap(correct, elsewhere, self.data.target.strata, self.data.groups, among=~found.conflicting)
        return harm.size > found.gap.size / 2 and self.thresholds.significant(harm.p)

    def _pushed(self, attribute: Attribute, predicted: np.ndarray, strata: np.ndarray) -> Reliance:
        """Half of the rows show which class each value pushes the answers towards, and the other half test that."""
        data, classes = self.data, len(self.data.classes)
        correct, predicted = data.target.score(predicted), data.target.classes_of(predicted)
        chooses = fold_numbers(data.groups, data.labels, data.trains, 0, 2) == 0
        rows = np.flatnonzero(chooses & (predicted >= 0))
        own, codes, said = np.unique(strata[rows], return_inverse=True)[1], attribute.codes[rows], predicted[rows]
        weights = 1 / np.bincount(data.labels[rows])[data.labels[rows]]

        def table(down: np.ndarray, across: np.ndarray, shape: tuple[int, int], weights: np.ndarray) -> np.ndarray:
            return np.bincount(down * shape[1] + across, weights, shape[0] * shape[1]).reshape(shape)

        levels = int(own.max(initial=0)) + 1
        usual = table(own, said, (levels, classes), 1 / np.bincount(own)[own])
        expected = usual.T @ table(own, codes, (levels, attribute.size), weights)
        push = table(said, codes, (classes, attribute.size), weights) - expected
        conflicting = push[data.labels, attribute.codes] < -1e-12
        gap = accuracy_gap(correct, conflicting, strata, data.groups, among=~chooses, evenly=data.labels)
        return Reliance(conflicting, gap, tied=False, shown=self.thresholds.passes(gap))
