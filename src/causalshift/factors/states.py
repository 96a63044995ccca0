"""Whether a factor takes a few distinct states, which all classes share but in different proportions.

    p(z | y) = Σ_s shares[y, s] N(z; centres[s], spread²)

That is how a shortcut looks: water or land, whatever the bird. A feature of the class itself looks like one bell
curve for each class. Labels [n] are numbered from 0, with none missing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

ROUNDS_FOR_TWO, ROUNDS_FOR_EACH = 40, 12
# EM stops once a round gains fewer nats an example.
SETTLED = 1e-4
# A class's own variance is pooled with that of so many imagined examples.
IMAGINED = 5
# Two states are fitted to a histogram of each class with so many bins.
BINS = 96
# States count as distinct when they lie so many spreads apart, and beat a bell curve a class by so many nats.
MIN_SEPARATION, MIN_GAIN = 2.5, 0.02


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

    def upper(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """For two states, the second column of `posterior`, in the scores' own precision and several times as fast."""
        slope = (self.centres[1] - self.centres[0]) / self.spread**2
        prior = np.log(self.shares[:, 1] / self.shares[:, 0]) - slope * self.centres.mean()
        return 0.5 + 0.5 * np.tanh(float(slope / 2) * scores + (prior / 2).astype(scores.dtype)[labels])

    def separation(self, scores: np.ndarray, labels: np.ndarray) -> float:
        """How many spreads apart two states lie; with more, an example's and its class's own, where they differ."""
        if len(self.centres) == 2:
            return float(np.ptp(self.centres)) / self.spread
        states = self.posterior(scores, labels).argmax(1)
        distances = np.abs(self.centres[states] - self.centres[labels])[states != labels]
        return float(np.median(distances)) / self.spread if len(distances) else 0.0

    def distinct(self, scores: np.ndarray, labels: np.ndarray) -> bool:
        return self.gain >= MIN_GAIN and self.separation(scores, labels) >= MIN_SEPARATION


def fit_states(scores: np.ndarray, labels: np.ndarray) -> list[States]:
    """For each row of scores [m, n], the likelier of two states and one for each class."""
    two = two_states(scores, labels)
    if labels.max() < 2:
        return two
    each = (_state_for_each_class(row.astype(float), labels) for row in scores)
    return [max(pair, key=lambda states: states.gain) for pair in zip(two, each, strict=True)]


def two_states(scores: np.ndarray, labels: np.ndarray) -> list[States]:
    """Expectation-maximisation for all rows of scores [m, n] at once. The log-odds are linear in the score."""
    if not len(scores):
        return []
    counts, (within, bell_curves) = np.bincount(labels), _bell_curves(scores, labels)
    points, weights, members = _histograms(scores, labels)
    count, total, squares = len(labels), scores.sum(1, dtype=float), np.square(scores).sum(1, dtype=float)
    some = scores[:, :: 1 + count // 2000]
    centres, second = np.quantile(some, [0.15, 0.85], axis=1).astype(float), np.full((len(scores), len(counts)), 0.5)
    variance = 0.5 * (squares / count - np.square(total / count)) + 1e-4 * within
    likelihood, moving = np.full(len(scores), -np.inf), np.arange(len(scores))
    for _ in range(ROUNDS_FOR_TWO):
        (low, high), own, shares = centres[:, moving], variance[moving], second[moving]
        slope = (high - low) / own
        prior = np.log(shares / (1 - shares)) - (slope * (low + high) / 2)[:, None]
        odds = slope[:, None] * points[moving] + prior[:, members]
        about_low = squares[moving] - 2 * low * total[moving] + count * low**2
        gained = (weights[moving] * np.logaddexp(0, odds)).sum(1) + np.log(1 - shares) @ counts - about_low / (2 * own)
        gained = gained / count - 0.5 * np.log(own)
        goes_on = gained - likelihood[moving] >= SETTLED
        likelihood[moving] = gained
        moving, odds = moving[goes_on], odds[goes_on]
        if not len(moving):
            break
        upper = weights[moving] * expit(odds)
        size, summed = upper.sum(1), (upper * points[moving]).sum(1)
        sizes, sums = np.stack([count - size, size]), np.stack([total[moving] - summed, summed])
        centres[:, moving] = new = (sums + 1e-9 * centres[:, moving]) / (sizes + 1e-9)
        left = squares[moving] + (new * (sizes * new - 2 * sums)).sum(0)
        variance[moving] = left.clip(0) / count + 1e-4 * within[moving]
        second[moving] = (np.add.reduceat(upper, np.searchsorted(members, range(len(counts))), 1) + 0.5) / (counts + 1)
    gains = likelihood - bell_curves
    return [
        States(
            centres[:, at], float(np.sqrt(variance[at])), np.stack([1 - second[at], second[at]], 1), float(gains[at])
        )
        for at in range(len(scores))
    ]


def _histograms(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean [m, P] and count [m, P] of each bin, and the bins' classes [P] in order. Few examples are each a bin."""
    size = BINS * (int(labels.max()) + 1)
    if size >= len(labels):
        order = np.argsort(labels, kind="stable")
        return scores[:, order].astype(float), np.ones(scores.shape), labels[order]
    points, weights = np.empty((2, len(scores), size))
    for place, row in enumerate(scores):
        lowest = row.min()
        bins = BINS * labels + ((row - lowest) * ((BINS - 0.01) / max(row.max() - lowest, 1e-12))).astype(int)
        weights[place] = np.bincount(bins, minlength=size)
        points[place] = np.bincount(bins, row, size) / weights[place].clip(1)
    return points, weights, np.arange(size) // BINS


def _bell_curves(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For scores [m, n]: the variance within classes [m], and the mean log-likelihood of a bell curve a class."""
    counts = np.bincount(labels)
    grouped, starts = scores[:, np.argsort(labels, kind="stable")].astype(float), counts.cumsum() - counts
    squares = np.add.reduceat(np.square(grouped), starts, 1) - np.square(np.add.reduceat(grouped, starts, 1)) / counts
    within = squares.clip(0).sum(1) / len(labels) + 1e-12
    own = (squares.clip(0) + IMAGINED * within[:, None]) / (counts + IMAGINED)
    return within, -0.5 * (np.log(own) @ counts + (squares / own).sum(1)) / len(labels)


def _state_for_each_class(scores: np.ndarray, labels: np.ndarray) -> States:
    """The same for one factor's scores [n]. There are too many shares to count, so they have one parameter."""
    classes, ((within,), (bell_curves,)) = int(labels.max()) + 1, _bell_curves(scores[None], labels)
    centres = np.array([np.median(scores[labels == label]) for label in range(classes)])
    shares, likelihood = _own_state_mostly(classes, 0.1), -np.inf
    variance = 0.5 * np.var(scores - (shares @ centres)[labels]) + 1e-4 * within
    for _ in range(ROUNDS_FOR_EACH):
        before = likelihood
        posterior, likelihood = _posterior(scores, centres, variance, np.log(shares).T.take(labels, 1).T)
        if likelihood - before < SETTLED:
            break
        sums, sizes = scores @ posterior, posterior.sum(0)
        centres = (sums + 1e-9 * centres) / (sizes + 1e-9)
        variance = max(scores @ scores + centres @ (sizes * centres - 2 * sums), 0) / len(scores) + 1e-4 * within
        elsewhere = len(scores) - posterior[np.arange(len(scores)), labels].sum()
        shares = _own_state_mostly(classes, (elsewhere + 0.5) / (len(scores) + 1))
    return States(centres, float(np.sqrt(variance)), shares, float(likelihood - bell_curves))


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
