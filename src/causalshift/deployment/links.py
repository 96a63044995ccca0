"""Does a cue still go with the class, where there are no labels?

The probe's logits, less the cue's own effect on them, score the class from everything else. Among rows with one value
of the cue, that score shows which classes they have. Its covariance with what the cue says of the class is the *link*.
In deployment it should be the source's, once the shares of the classes and of the values are allowed for.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from scipy.special import softmax

from causalshift.core.attribute import MIN_GROUP
from causalshift.deployment.arrays import Array, Record
from causalshift.detect.thresholds import MOVED_BY
from causalshift.factors.independent import within_classes
from causalshift.mitigate.additive import indicator

# A cue has lost its variety when so many rows have one value, and that alone would move a class's share so far.
NEARLY_ALL, FAR = 0.8, 0.15
# Where nearly all rows are of one class, a link shrinks. Under this part of its size it is not tested.
FAINT = 0.2
# The spread of the part that is left of a changed link, before any is measured.
USUAL_PART = 0.5


@dataclass(frozen=True)
class Kept:
    """The `part` of a link that is left, and its standard error were the link to hold. The default is for too few rows.

    For each part that is gone, the estimate of the cue's own effect adds an error of `effect`.
    """

    part: float = 1.0
    error: float = np.inf
    effect: float = 0.0

    @property
    def measured(self) -> bool:
        return bool(np.isfinite(self.error))

    @property
    def spread(self) -> float:
        """The standard error of the part as it was found."""
        return float(np.hypot(self.error, (1 - self.part) * self.effect))

    def likely(self, errors: float) -> float:
        """The posterior mean, moved by so many errors, for a link that has changed and most likely is just gone."""
        shrunk = 1 / (1 + (self.spread / USUAL_PART) ** 2)
        return float(np.clip(shrunk * self.part + errors * self.spread * np.sqrt(shrunk), -1, 1))

    def below(self, part: float) -> float:
        """By how many errors."""
        return (part - self.part) / self.error


class Moments(Record):
    """The source's sums, from which the effects of any set of cues follow by least squares.

    The responses are the logits [K], and after them the features. Cue j has the `counts[j]` [K, values].
    `means` [K, responses] are by class. `gram` and `cross` are of the cues' indicators within classes, with themselves
    and with the responses.
    """

    counts: list[Array]
    means: Array
    gram: Array
    cross: Array

    @classmethod
    def of(
        cls, responses: np.ndarray, labels: np.ndarray, classes: int, codes: Sequence[np.ndarray], sizes: Sequence[int]
    ) -> "Moments":
        members = indicator(labels, classes)
        values = sparse.hstack([sparse.csr_array((len(labels), 0)), *map(indicator, codes, sizes)], "csr")
        counts, of_class = (members.T @ values).toarray(), members.sum(0)
        residuals = within_classes(responses.astype(float), labels)
        return cls(
            counts=np.split(counts, np.cumsum(sizes), axis=1)[:-1],
            # The mean of fewer rows would show an example.
            means=np.where(of_class[:, None] >= MIN_GROUP, members.T @ responses / of_class[:, None].clip(1), 0),
            gram=(values.T @ values).toarray() - counts.T @ (counts / of_class[:, None].clip(1)),
            cross=(values.T @ residuals) * (counts.sum(0) >= MIN_GROUP)[:, None],
        )


@dataclass(frozen=True, eq=False)
class Rest:
    """The logits without some cues: for the deployment's rows (`scores` [n, K]), and each class's `means` [K, K]."""

    scores: np.ndarray
    means: np.ndarray

    def shares(self, source: np.ndarray) -> np.ndarray:
        """The classes' shares that would give the scores' mean (Lipton et al. 2018), drawn a little to the source's."""
        size = max(float(np.sqrt(np.square(self.means - source @ self.means).sum(1).mean())), 1e-9)
        left = np.vstack([self.means.T / size, np.full((1, len(source)), 100.0), 0.1 * np.eye(len(source))])
        found = nnls(left, np.r_[self.scores.mean(0) / size, 100.0, 0.1 * source], maxiter=100 * len(source))[0]
        return 0.98 * found / found.sum() + 0.02 * source


@dataclass(frozen=True, eq=False)
class Links:
    """`responses` [n, ...] and each cue's `codes` [n] are the deployment's.

    A column or a factor says more than its few values do. `parts` [features, K] gives the logits that are its own.
    `faded` is the same for the columns that hardly vary there, as empty ones do. Left in, they would weaken every link.
    """

    moments: Moments
    responses: np.ndarray
    codes: Sequence[np.ndarray]
    parts: Sequence[np.ndarray | None]
    faded: np.ndarray | None = None

    @cached_property
    def source_shares(self) -> np.ndarray:
        counts = self.moments.counts[0].sum(1) + 0.5
        return counts / counts.sum()

    def _places(self, cues: Sequence[int]) -> np.ndarray:
        """Of their values, among all the cues'."""
        ends = np.cumsum([0, *(each.shape[1] for each in self.moments.counts)])
        return np.concatenate([np.arange(ends[each], ends[each + 1]) for each in cues])

    def rest(self, without: Sequence[int]) -> Rest:
        moments, classes = self.moments, len(self.moments.means)
        parts = [part for part in (self.parts[each] for each in without) if part is not None]
        taken = np.sum(parts, 0) if parts else np.zeros((0, classes))
        if self.faded is not None:
            taken = np.where(self.faded != 0, self.faded, taken if parts else 0)
        features = np.flatnonzero(taken.any(1))

        def logits(responses: np.ndarray) -> np.ndarray:
            return responses[:, :classes] - responses[:, classes + features] @ taken[features]

        places = self._places(without)
        effects = np.linalg.solve(
            moments.gram[np.ix_(places, places)] + np.eye(len(places)), logits(moments.cross[places])
        )
        scores, means, start = logits(self.responses), logits(moments.means), 0
        for each in without:
            counts = moments.counts[each]
            own, start = effects[start : start + counts.shape[1]], start + counts.shape[1]
            own = own - counts.sum(0) @ own / counts.sum()
            scores = scores - np.vstack([own, np.zeros(classes)])[self.codes[each]]
            means = means - counts / counts.sum(1, keepdims=True).clip(1) @ own
        return Rest(scores, means)

    def frequencies(self, cue: int) -> np.ndarray:
        """Of its values in deployment, among the rows whose value the source has."""
        codes = self.codes[cue]
        counts = np.bincount(codes[codes >= 0], minlength=self.moments.counts[cue].shape[1])
        return counts / max(counts.sum(), 1)

    def has_moved(self, cue: int) -> bool:
        """Whether a value is surely commoner than in any class of the source, which new class shares cannot explain."""
        counts, now = self.moments.counts[cue], self.frequencies(cue)
        of_class = counts.sum(1, keepdims=True)
        most = ((counts + 0.5) / (of_class + 1))[of_class[:, 0] >= min(MIN_GROUP, of_class.max())].max(0)
        error = np.sqrt(most * (1 - most) * (len(counts) / counts.sum() + 1 / len(self.codes[cue])))
        return bool((now - MOVED_BY * most >= 3 * error).any())

    def joint(self, cue: int, shares: np.ndarray) -> np.ndarray:
        """P(class, value) [K, V] in deployment, were the source's odds ratios to hold."""
        joint, frequencies = self.moments.counts[cue] + 0.25, self.frequencies(cue)
        for _ in range(50):  # iterative proportional fitting
            joint = joint * (shares / joint.sum(1).clip(1e-300))[:, None]
            joint = joint * (frequencies / joint.sum(0).clip(1e-300))
        return joint

    def kept(self, cue: int, beside: Sequence[int] = ()) -> Kept:
        """With the cues `beside` it taken out of the score too."""
        counts, known, source = self.moments.counts[cue], self.codes[cue] >= 0, self.source_shares
        if known.sum() < 2 * MIN_GROUP:
            return Kept()
        rest, frequencies = self.rest(sorted({cue, *beside})), self.frequencies(cue)
        scores, codes, means = rest.scores[known], self.codes[cue][known], rest.means - source @ rest.means
        says = ((counts + source[:, None]) / (counts.sum(0) + 1)).T - source
        moved = frequencies @ says
        shares = source + moved if self.has_moved(cue) else rest.shares(source)
        within, unshifted = (
            float((self.joint(cue, each) * (means @ (says - moved).T)).sum()) for each in (shares, source + moved)
        )
        between = float(moved @ means @ moved)
        if between > unshifted and frequencies.max() >= NEARLY_ALL and np.abs(moved).max() >= FAR:
            # The rows have gone over to the value of one class, and the rest must say that they are of that class.
            expected, parts = between, (scores - source @ rest.means) @ moved
        elif len(codes) - np.bincount(codes).max() >= MIN_GROUP and within >= FAINT * unshifted:
            expected, parts = within, ((scores - scores.mean(0)) * (says - moved)[codes]).sum(1)
        else:
            return Kept()
        if expected <= 1e-9:
            return Kept()
        # A value that was rare in the source is poorly known, however common it is now.
        weights = frequencies * np.square(says).sum(1)
        rarity = weights @ (frequencies * counts.sum() / counts.sum(0).clip(1)) / weights.sum()
        error = parts.std() * np.sqrt(1 / len(codes) + rarity / counts.sum())
        effect = (
            0.0
            if self.parts[cue] is not None
            else self._effect_error(cue, scores, frequencies[:, None] * (says - moved))
        )
        return Kept(float(parts.mean() / expected), float(max(error / expected, 0.01)), effect / expected)

    def _effect_error(self, cue: int, scores: np.ndarray, contrast: np.ndarray) -> float:
        """Of the covariance, from the few source rows that tell the cue's effect from the class's."""
        places = self._places([cue])
        inverse = np.linalg.solve(self.moments.gram[np.ix_(places, places)] + np.eye(len(places)), contrast)
        return float(np.sqrt(scores.var(0).sum() / (scores.shape[1] - 1) * (contrast * inverse).sum()))

    def rates(self, cue: int, kept: float, shares: np.ndarray) -> np.ndarray:
        """P(class | value) [V, K] in deployment, with that part of the link left."""
        held = self.joint(cue, shares).T + 1e-9 * shares
        rates = (shares + kept * (held / held.sum(1, keepdims=True) - shares)).clip(0.02 * shares)
        return rates / rates.sum(1, keepdims=True)

    def posterior(self, changed: dict[int, float], shares: np.ndarray | None = None) -> np.ndarray:
        """P(class) [n, K] for each row, from the rest and from what is left of each `changed` link.

        Within a class the rest is taken for a round bell curve. By default the shares are those that it gives.
        """
        rest = self.rest(list(changed))
        shares = rest.shares(self.source_shares) if shares is None else shares
        spread = shares @ np.square(rest.means - shares @ rest.means).sum(1)
        total = rest.scores.var(0).sum()
        variance = max(total - spread, 0.25 * total, 1e-9) / (len(shares) - 1)
        logits = np.log(shares) + (rest.scores @ rest.means.T - 0.5 * np.square(rest.means).sum(1)) / variance
        for cue, kept in changed.items():
            # Cues that changed together tend to say the same, so they share one vote.
            evidence = np.log(self.rates(cue, kept, shares) / shares) / np.sqrt(len(changed))
            logits += np.vstack([evidence, np.zeros(len(shares))])[self.codes[cue]]
        return softmax(logits, 1)
