"""The source's features as class means and a covariance: enough to see a drift, and two signals that have parted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, logsumexp

from causalshift.core.attribute import MIN_GROUP
from causalshift.deployment.arrays import Array, Record
from causalshift.factors.independent import principal_axes, within_classes

COMPONENTS, ROWS_A_COMPONENT, FOLDS = 128, 10, 4
# A row is novel when it lies further out than all but so many of the source's.
NOVEL = 0.02
# Cues are large in the inputs, so the search for an axis favours directions by this power of their variance.
FAVOUR = 0.3


@dataclass(frozen=True, eq=False)
class Drift:
    """How far the deployment's mean has `moved`, in spreads, other than by new class shares, with the chance `p` of
    that by luck. A share of its rows, beyond the source's own, is `novel`: unlike any there.
    """

    moved: float
    p: float
    novel: float


@dataclass(frozen=True, eq=False)
class Parting:
    """The `axis` [p] along which hard rows spread most, and each row's out-of-fold place on it (`scores` [n]).

    In the source those have a variance of 1. `excess` is the z-score by which hard rows exceed that, and `specific`
    the one by which they exceed the easy rows.
    """

    axis: np.ndarray
    scores: np.ndarray
    excess: float
    specific: float
    variance: float

    def parted(self) -> np.ndarray:
        """[n]: the chance that a row is of the part that lies at ±m, beside a standard normal."""
        grid = np.meshgrid(np.linspace(0.05, 0.95, 19), np.geomspace(1, 30, 40))
        shares, distances, sizes = grid[0].ravel(), grid[1].ravel(), np.abs(self.scores)[:, None]

        def parts(some: np.ndarray, at: slice | list[int]) -> np.ndarray:
            away = np.logaddexp(-0.5 * (some - distances[at]) ** 2, -0.5 * (some + distances[at]) ** 2)
            return np.stack([np.log(1 - shares[at]) - 0.5 * some**2, np.log(shares[at] / 2) + away])

        # Where the data cannot tell, half of the rows have parted, as they do once a cue is random.
        likelihood = (
            logsumexp(parts(sizes[:: 1 + len(sizes) // 2000], slice(None)), 0).sum(0) - 40 * (shares - 0.5) ** 2
        )
        both = parts(sizes, [int(likelihood.argmax())])[..., 0]
        return np.exp(both[1] - logsumexp(both, 0))


class Space(Record):
    """z = ((x - centre) / scale) axesᵀ / spreads has variance 1 within classes, whose `means` are [K, p].

    `limits` are the squared distances past which a row is novel: from its class's mean, and from the axes.
    """

    centre: Array
    scale: Array
    axes: Array
    spreads: Array
    means: Array
    limits: Array
    rows: int

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        labels: np.ndarray,
        said: np.ndarray,
        standard: tuple[np.ndarray, np.ndarray],
        classes: int,
    ) -> "Space":
        """A quarter of the rows set the limits, and are left out of the rest. `said` [n] are the probe's classes."""
        centre, scale = standard
        fits = np.arange(len(labels)) % FOLDS > 0
        values, known = (features[fits] - centre) / scale, labels[fits]
        basis = principal_axes(values, min(COMPONENTS, max(len(values) // ROWS_A_COMPONENT, 2)), 0).astype(float)
        residuals = within_classes(values @ basis.T, known)
        variances, turn = np.linalg.eigh(residuals.T @ residuals / len(known))
        axes, spreads = turn.T @ basis, np.sqrt(variances.clip(0) + 1e-3 * variances.mean() + 1e-12)
        means = np.zeros((classes, len(axes)))
        for label in np.flatnonzero(np.bincount(known) >= MIN_GROUP):  # the mean of fewer would show an example
            means[label] = values[known == label].mean(0) @ axes.T / spreads
        space = cls(
            centre=centre,
            scale=scale,
            axes=axes.astype(np.float32),
            spreads=spreads,
            means=means,
            limits=np.zeros(2),
            rows=len(known),
        )
        distances = space._distances(space(features[~fits]), said[~fits])
        return space.model_copy(update={"limits": np.quantile(distances, 1 - NOVEL / 2, axis=0)})

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """[n, p + 1]: z, and then the squared distance from the axes."""
        values = (features - self.centre) / self.scale
        along = values @ self.axes.T
        beside = np.square(values).sum(1) - np.square(along).sum(1)
        return np.column_stack([along / self.spreads, beside])

    def _distances(self, placed: np.ndarray, said: np.ndarray) -> np.ndarray:
        return np.column_stack([np.square(placed[:, :-1] - self.means[said]).sum(1), placed[:, -1]])

    def _beside_classes(self) -> np.ndarray:
        """The projection [p, p] that takes away the directions in which the classes' means differ."""
        width = len(self.axes)
        count = min(len(self.means) - 1, width // 2)
        between = np.linalg.svd(self.means - self.means.mean(0), full_matrices=False)[2][:count]
        return np.eye(width) - between.T @ between

    def drift(
        self, placed: np.ndarray, said: np.ndarray, shares: np.ndarray, beside: np.ndarray | None = None
    ) -> Drift:
        """`beside` is an axis along which a move does not count."""
        projection = self._beside_classes() - (0 if beside is None else np.outer(beside, beside))
        moved = (placed[:, :-1].mean(0) - shares @ self.means) @ projection
        noise, freedom = 1 / len(placed) + 1 / self.rows, max(round(projection.trace()), 1)
        size = float(moved @ moved)
        # Where the axes hold all of the features, what lies beside them is rounding.
        limits = np.maximum(self.limits, [0, 1e-3 * len(self.centre)])
        far_out = (self._distances(placed, said) > limits).any(1).mean()
        novel = max(float(far_out - 2 * NOVEL - 3 * np.sqrt(2 * NOVEL * (noise + 2 / self.rows))), 0)
        return Drift(float(np.sqrt(max(size - freedom * noise, 0))), float(chdtrc(freedom, size / noise)), novel)

    def parting(self, placed: np.ndarray, said: np.ndarray, hardness: np.ndarray) -> Parting:
        """Two signals that add up to the class lie apart along their difference, on the rows where they disagree.

        Those rows are hard, and the source has little spread in that direction.
        """
        projection, weights = self._beside_classes(), np.square(hardness)
        values = (placed[:, :-1] - self.means[said]) @ projection
        values -= values.mean(0)
        favour, fold_of = (self.spreads / self.spreads.max()) ** (2 * FAVOUR), np.arange(len(values)) % FOLDS

        def widest(rows: np.ndarray) -> np.ndarray:
            excess = (values[rows].T * weights[rows]) @ values[rows] / weights[rows].sum() - projection
            axis = projection @ (favour * np.linalg.eigh(favour[:, None] * excess * favour)[1][:, -1])
            return axis / max(np.linalg.norm(axis), 1e-12)

        axis, scores = widest(fold_of >= 0), np.empty(len(values))
        axis *= np.sign(axis[np.abs(axis).argmax()])
        for fold in range(FOLDS):
            own = widest(fold_of != fold)
            scores[fold_of == fold] = values[fold_of == fold] @ own * (1 if own @ axis >= 0 else -1)
        squares, weights = np.square(scores), weights / weights.sum()
        variance = float(weights @ squares)
        excess = (variance - 1) / np.sqrt(np.square(weights) @ np.square(squares - variance) + 2 / self.rows)
        lead = (weights - weights.mean()) * (squares - squares.mean())
        return Parting(axis, scores, float(excess), float(lead.sum() / (np.linalg.norm(lead) + 1e-12)), variance)
