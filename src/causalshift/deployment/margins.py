"""How hard the deployment's rows are, from a probe's margins alone.

A row's *cell* is the probe's class for it and a bin of its margin. The labelled source says which classes lie in each
cell. The deployment is modelled as the source with new class shares, and with more of its hard rows:

    P(cell) = Σ_y shares[y] · count(y, cell) w(margin) / Σ_cell count(y, cell) w(margin)

The margin is signed: negative where the probe is wrong. With w = 1 this is label shift (Saerens et al. 2002). Methods
that trust a model's confidence take w(-m) = w(m). Where a cue stops agreeing with the class, wrong rows multiply
faster than unsure right ones, so w falls all the way.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from causalshift.deployment.arrays import Array, Record
from causalshift.mitigate.additive import indicator

# Bins end at these quantiles of the source's margins, and at these parts of their median.
QUANTILES, PARTS_OF_MEDIAN = (0.05, 0.1, 0.17, 0.25, 0.35, 0.5, 0.7, 0.85), (0.1, 0.25)
# The rows that are imagined in each cell, so that none is empty.
IMAGINED = 0.5
EM_ROUNDS, EM_SETTLED = 300, 1e-4
# No model fits real data exactly, so more rows than this count as so many.
MAX_EFFECTIVE_ROWS = 2000
# The scale of the exponential prior on a fall in accuracy.
USUAL_FALL = 0.3

Family = Callable[[np.ndarray, np.ndarray], np.ndarray]
AMOUNTS = np.linspace(0, 1, 25)[:, None]


def conflicting(margins: np.ndarray, standard: np.ndarray) -> np.ndarray:
    """Up to 150 times as many of the rows that lie two spreads and more under the mean margin."""
    return 1 + np.expm1(5 * AMOUNTS) * expit(-2 * (standard + 2))


def weakened(margins: np.ndarray, standard: np.ndarray) -> np.ndarray:
    """Every margin falls alike: a bell curve slides by up to three spreads."""
    return np.exp(-3 * AMOUNTS * standard.clip(-5, 5))


def unsure(margins: np.ndarray, standard: np.ndarray) -> np.ndarray:
    """More rows lie near the border, and confidence means what it did."""
    return np.exp(-3 * AMOUNTS * np.abs(margins).clip(max=8))


def top_margins(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From [n, K]: each row's class, and its lead over the next."""
    highest = np.partition(logits, -2, axis=1)
    return logits.argmax(1), highest[:, -1] - highest[:, -2]


@dataclass(frozen=True, eq=False)
class Fit:
    """For each amount of a family: the class `shares` [A, K], the `log_likelihood` [A], and how often the probe is
    `right` in each cell [A, cells]. In total variation, the best of them has `moved` so far from the first, and has a
    `misfit` to what was seen, beyond luck.
    """

    shares: np.ndarray
    log_likelihood: np.ndarray
    right: np.ndarray
    moved: float
    misfit: float

    @property
    def ratio(self) -> float:
        """Twice the log of the likelihood ratio, against new shares alone."""
        return float(2 * (self.log_likelihood.max() - self.log_likelihood[0]))

    def averaged(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior means of `shares` and `right`. A larger fall is less likely, and none goes past chance."""
        accuracy = self.right @ seen / seen.sum()
        possible = accuracy >= min(accuracy[0], 1 / self.shares.shape[1])
        weights = softmax(np.where(possible, self.log_likelihood + accuracy / USUAL_FALL, -np.inf))
        return weights @ self.shares, weights @ self.right


class Margins(Record):
    """The source's `counts` of each pair of `labels` and `cells` that occurs. Bins have `edges` and `middles`."""

    classes: int
    edges: Array
    middles: Array
    labels: Array
    cells: Array
    counts: Array

    @classmethod
    def of(cls, logits: np.ndarray, labels: np.ndarray) -> "Margins":
        """From out-of-fold logits [n, K]."""
        classes, (said, margins) = logits.shape[1], top_margins(logits)
        median = max(float(np.median(margins)), 1e-6)
        edges = np.sort([*np.quantile(margins, QUANTILES), *(part * median for part in PARTS_OF_MEDIAN)])
        edges = edges[np.diff(edges, prepend=0) > 0.03 * median]
        edges = edges if len(edges) else np.array([median])
        middles = (np.r_[0, edges] + np.r_[edges, 1.25 * edges[-1]]) / 2
        bins, size = len(middles), classes * len(middles)
        seen = sparse.coo_array(
            (np.ones(len(labels)), (labels, said * bins + np.searchsorted(edges, margins))), (classes, size)
        )
        # At the border half of the imagined rows are wrong, and from half the median margin on nearly none is.
        every, wrong = np.arange(size), np.tile(0.5 * (1 - 2 * middles / median).clip(0.02, 1), classes)
        owners = np.r_[every // bins, (every // bins + 1) % classes]
        imagined = sparse.coo_array((IMAGINED * np.r_[1 - wrong, wrong], (owners, np.r_[every, every])), seen.shape)
        table = (seen + imagined).tocoo()
        return cls(classes=classes, edges=edges, middles=middles, labels=table.row, cells=table.col, counts=table.data)

    @property
    def size(self) -> int:
        return self.classes * len(self.middles)

    @property
    def shares(self) -> np.ndarray:
        return np.bincount(self.labels, self.counts) / self.counts.sum()

    @property
    def _is_right(self) -> np.ndarray:
        return self.labels == self.cells // len(self.middles)

    def _under(self, shares: np.ndarray) -> np.ndarray:
        return self.counts * (shares / np.bincount(self.labels, self.counts))[self.labels]

    def accuracy(self, shares: np.ndarray) -> float:
        """The probe's on the source, were its classes to have these shares."""
        return float(self._under(shares) @ self._is_right)

    def right_under(self, shares: np.ndarray) -> np.ndarray:
        """The same in each cell."""
        joint = self._under(shares.clip(1e-9))
        return np.bincount(self.cells, joint * self._is_right) / np.bincount(self.cells, joint)

    def cells_of(self, logits: np.ndarray) -> np.ndarray:
        said, margins = top_margins(logits)
        return said * len(self.middles) + np.searchsorted(self.edges, margins)

    def hardness(self, cells: np.ndarray) -> np.ndarray:
        """The share of the source's rows that have a larger margin."""
        shares = np.bincount(self.cells % len(self.middles), self.counts) / self.counts.sum()
        return (1 - shares.cumsum() + shares / 2)[cells % len(self.middles)]

    def fit(self, seen: np.ndarray, family: Family | None = None) -> Fit:
        """To the deployment's rows in each cell. The shares are found by EM."""
        is_right = self._is_right
        signed = np.where(is_right, 1, -1) * self.middles[self.cells % len(self.middles)]
        mean = np.average(signed, weights=self.counts)
        spread = np.sqrt(np.average(np.square(signed - mean), weights=self.counts))
        weights = self.counts * (family(signed / spread, (signed - mean) / spread) if family else np.ones((1, 1)))
        of_class, of_cell = indicator(self.labels, self.classes), indicator(self.cells, self.size)
        weights /= (weights @ of_class)[:, self.labels]

        shares, observed = np.tile(self.shares, (len(weights), 1)), seen / seen.sum()
        for _ in range(EM_ROUNDS):
            joint = weights * shares[:, self.labels]
            expected = (joint @ of_cell).clip(1e-300)
            before, shares = shares, (joint * (observed / expected)[:, self.cells]) @ of_class
            if np.abs(shares - before).max() < EM_SETTLED:
                break
        # The source's counts are a sample too.
        effective = min(1 / (1 / seen.sum() + 1 / self.counts.sum()), MAX_EFFECTIVE_ROWS)
        likelihood = effective * np.log(expected) @ observed
        best = expected[likelihood.argmax()]
        by_luck = np.sqrt(2 * best * (1 / seen.sum() + 1 / self.counts.sum()) / np.pi).sum()
        misfit = max(float(np.abs(observed - best).sum() - by_luck) / 2, 0)
        return Fit(
            shares,
            likelihood,
            (joint * is_right) @ of_cell / expected,
            float(np.abs(best - expected[0]).sum() / 2),
            misfit,
        )

    def resampled(self, rng: np.random.Generator) -> "Margins":
        return self.model_copy(update={"counts": rng.gamma(self.counts) + 1e-9})
