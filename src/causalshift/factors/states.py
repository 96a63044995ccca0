"""Whether a factor takes a few distinct states, which all classes share but in different proportions.

    p(z | y) = Σ_s shares[y, s] N(z; centres[s], spread²)

That is how a shortcut looks: water or land, whatever the bird. A feature of the class itself looks like one bell
curve for each class.
"""

from dataclasses import dataclass

import numpy as np

ROUNDS_FOR_TWO, ROUNDS_FOR_EACH = 40, 12
# EM stops once a round gains fewer nats an example.
SETTLED = 1e-4
# A class's own variance is pooled with that of so many imagined examples.
IMAGINED = 5


@dataclass(frozen=True)
class States:
    """`centres` [S] and `shares` [K, S]. There are two states, or one for each class.

    `gain` is how much likelier this makes an example than a bell curve for each class does, in nats.
    """

    centres: np.ndarray
    spread: float
    shares: np.ndarray
    gain: float

    def posterior(self, scores: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """P(state) [n, S] for a factor's scores [n], with or without knowing the class."""
        prior = self.shares.mean(0) if labels is None else self.shares[labels]
        return _posterior(scores, self.centres, self.spread**2, np.log(prior))[0]

    def contradicts(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The examples [n] in a state that is under half as common in their class as in the average class."""
        return (self.shares / self.shares.mean(0))[labels, self.posterior(scores, labels).argmax(1)] < 0.5

    def separation(self, scores: np.ndarray, labels: np.ndarray) -> float:
        """How many spreads apart two states lie; with more, a contradicting example's state and its class's own."""
        if len(self.centres) == 2:
            return float(np.ptp(self.centres)) / self.spread
        against = self.contradicts(scores, labels)
        distances = np.abs(self.centres[self.posterior(scores, labels).argmax(1)] - self.centres[labels])[against]
        return float(np.median(distances)) / self.spread if against.any() else 0.0

    @property
    def information(self) -> float:
        """The mutual information of state and class, in nats, were all classes equally common."""
        return float((self.shares * np.log(self.shares / self.shares.mean(0))).sum(1).mean())


def fit_states(scores: np.ndarray, labels: np.ndarray) -> States:
    """The likelier of two states and one for each class. Labels [n] are numbered from 0, with none missing."""
    classes = int(labels.max()) + 1
    if classes <= 2:
        return two_states(scores, labels)
    medians = np.array([np.median(scores[labels == label]) for label in range(classes)])
    each = _fit(scores, labels, medians, _own_state_mostly(classes, 0.1), ROUNDS_FOR_EACH)
    return max(two_states(scores, labels), each, key=lambda states: states.gain)


def two_states(scores: np.ndarray, labels: np.ndarray) -> States:
    even = np.full((int(labels.max()) + 1, 2), 0.5)
    return _fit(scores, labels, np.quantile(scores, [0.15, 0.85]), even, ROUNDS_FOR_TWO)


def _fit(scores: np.ndarray, labels: np.ndarray, centres: np.ndarray, shares: np.ndarray, rounds: int) -> States:
    """Expectation-maximisation. A state for each class has too many shares to count, so they have one parameter."""
    counts = np.bincount(labels)
    squares = np.bincount(labels, np.square(scores - (np.bincount(labels, scores) / counts)[labels]))
    within = squares.sum() / len(scores) + 1e-12
    variance = 0.5 * np.var(scores - (shares @ centres)[labels]) + 1e-4 * within
    scores = np.ascontiguousarray(scores, float)
    likelihood, total, expect = -np.inf, scores @ scores, _of_two if len(centres) == 2 else _of_any
    for _ in range(rounds):
        before = likelihood
        posterior, likelihood = expect(scores, labels, centres, variance, np.log(shares))
        if likelihood - before < SETTLED:
            break
        sums, sizes = posterior @ scores, posterior.sum(1)
        centres = (sums + 1e-9 * centres) / (sizes + 1e-9)
        variance = max(total + centres @ (sizes * centres - 2 * sums), 0) / len(scores) + 1e-4 * within
        if len(centres) == 2:
            second = (np.bincount(labels, posterior[1]) + 0.5) / (counts + 1)
            shares = np.stack([1 - second, second], 1)
        else:
            elsewhere = len(scores) - posterior[labels, np.arange(len(scores))].sum()
            shares = _own_state_mostly(len(counts), (elsewhere + 0.5) / (len(scores) + 1))
    own = (squares + IMAGINED * within) / (counts + IMAGINED)
    bell_curves = -0.5 * (counts @ np.log(own) + (squares / own).sum()) / len(scores)
    return States(centres, float(np.sqrt(variance)), shares, float(likelihood - bell_curves))


def _of_any(
    scores: np.ndarray, labels: np.ndarray, centres: np.ndarray, variance: float, log_shares: np.ndarray
) -> tuple[np.ndarray, float]:
    """P(state) [S, n] given the class, and the mean log-likelihood without its constant."""
    posterior, likelihood = _posterior(scores, centres, variance, log_shares.T.take(labels, 1).T)
    return posterior.T, likelihood


def _of_two(
    scores: np.ndarray, labels: np.ndarray, centres: np.ndarray, variance: float, log_shares: np.ndarray
) -> tuple[np.ndarray, float]:
    """The same, several times as fast: the log-odds of two states are linear in the score."""
    slope, first = (centres[1] - centres[0]) / variance, scores - centres[0]
    odds = slope * scores + (log_shares[:, 1] - log_shares[:, 0] - slope * centres.mean()).take(labels)
    larger, rest = np.maximum(odds, 0), np.log1p(np.exp(-np.abs(odds, dtype=np.float32)))
    second = np.exp(odds - larger - rest, dtype=np.float32).astype(float)
    total = larger.sum() + rest.sum(dtype=float) + log_shares[:, 0].take(labels).sum() - first @ first / (2 * variance)
    return np.stack([1 - second, second]), float(total / len(scores) - 0.5 * np.log(variance))


def _own_state_mostly(classes: int, elsewhere: float) -> np.ndarray:
    return np.where(np.eye(classes), 1 - elsewhere, elsewhere / (classes - 1))


def _posterior(
    scores: np.ndarray, centres: np.ndarray, variance: float, log_prior: np.ndarray
) -> tuple[np.ndarray, float]:
    """P(state) [n, S], and the mean log-likelihood without its constant."""
    # States come first, since numpy reduces a short last axis slowly.
    joint = np.atleast_2d(log_prior).T - 0.5 * np.square(scores - centres[:, None]) / variance
    highest = joint.max(0)
    total = (joint := np.exp(joint - highest)).sum(0)
    return (joint / total).T, float((np.log(total) + highest).mean() - 0.5 * np.log(variance))
