"""Which factors behave as shortcuts do, and how far they give the class away.

No statistic tells a shortcut from a fair cue that is merely not the whole story. These tests find the factors that a
classifier leans on, and that mislead it on some examples.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from causalshift.factors.independent import LEAST_GAIN, LEAST_SEPARATION
from causalshift.factors.states import fit_states
from causalshift.stats.folds import cross_fit

FOLDS = 3
FEWEST_CONTRADICTING, LEAST_INFORMATION, LEAST_STRENGTH = 10, 0.05, 4.0
# Parts of a strong cue, such as waves in water, mislead on the same examples, and are left to it.
OF_THE_STRONGEST = 0.5
# No example is taken to be rarer than this, given its states and beside an even share of the classes.
RAREST = 0.005


@dataclass(frozen=True)
class Evidence:
    """For each of m factors: whether it has `distinct` states that go with the class, and the examples [n, m] that
    contradict it. `drop` is how much less often a linear classifier gets those right than others of their class,
    and `strength` is that in standard errors.
    """

    distinct: np.ndarray
    contradicts: np.ndarray
    drop: np.ndarray
    strength: np.ndarray

    def shortcuts(self, among: np.ndarray | bool = True) -> np.ndarray:
        """The factors [m] that pass every test, of those `among` [m]."""
        suspect = among & self.distinct & (self.contradicts.sum(0) >= FEWEST_CONTRADICTING)
        strength = np.where(suspect, self.strength, 0)
        return strength >= max(LEAST_STRENGTH, OF_THE_STRONGEST * strength.max(initial=0))


def weigh_evidence(scores: np.ndarray, labels: np.ndarray, right: np.ndarray | None = None) -> Evidence:
    """From factors' scores [n, m] and any codes [n]. `right` [n] says which examples a model gets right without
    having trained on them; by default the model is a linear one on the scores.
    """
    labels, count = np.unique(labels, return_inverse=True)[1], scores.shape[1]
    distinct, contradicts = np.zeros(count, bool), np.zeros(scores.shape, bool)
    for place, column in enumerate(scores.T):
        states = fit_states(column, labels)
        if states.gain >= LEAST_GAIN and states.information >= LEAST_INFORMATION:
            distinct[place] = states.separation(column, labels) >= LEAST_SEPARATION
            contradicts[:, place] = states.contradicts(column, labels)
    if not distinct.any():
        return Evidence(distinct, contradicts, np.zeros(count), np.zeros(count))
    right = _linear_verdicts(scores, labels) if right is None else right
    return Evidence(
        distinct, contradicts, *np.transpose([accuracy_drop(right, each, labels) for each in contradicts.T])
    )


def accuracy_drop(right: np.ndarray, inside: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Accuracy outside a set less accuracy inside it, pooled over classes (Mantel-Haenszel), and its z. All are [n]."""
    counts, within = np.bincount(labels), np.bincount(labels, inside)
    accuracy, weights = np.bincount(labels, right) / counts, within * (counts - within) / counts
    missed = within @ accuracy - (right & inside).sum()
    return missed / max(weights.sum(), 1e-12), missed / max(np.sqrt(weights @ (accuracy * (1 - accuracy))), 1e-6)


def class_given_states(scores: np.ndarray, labels: np.ndarray, classes: int) -> Callable[[np.ndarray], np.ndarray]:
    """From scores [n, k] and class numbers [n], the function from any scores to log P(class | their states) [N, K]."""
    present, codes = np.unique(labels, return_inverse=True)
    states = [fit_states(column, codes) for column in scores.T]

    def described(values: np.ndarray) -> np.ndarray:
        return np.hstack([each.posterior(column) for each, column in zip(states, values.T, strict=True)])

    model = _logistic(described(scores), codes)

    def log_probabilities(values: np.ndarray) -> np.ndarray:
        found = np.zeros((len(values), classes))
        found[:, present] = model.predict_proba(described(values))
        return np.log(found.clip(RAREST / classes))

    return log_probabilities


def _linear_verdicts(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    fold_of = np.argsort(labels, kind="stable").argsort() % FOLDS

    def right(held: np.ndarray) -> np.ndarray:
        if len(np.unique(labels[~held])) < 2:
            return np.zeros(held.sum(), bool)
        model = _logistic(scores[~held], labels[~held], C=0.1, class_weight="balanced")
        return model.predict(scores[held]) == labels[held]

    folds = [(np.flatnonzero(fold_of == fold), fold_of == fold) for fold in range(FOLDS)]
    return cross_fit(np.zeros(len(labels), bool), folds, right)


def _logistic(values: np.ndarray, labels: np.ndarray, **options: float | str) -> LogisticRegression:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return LogisticRegression(**options).fit(values, labels)
