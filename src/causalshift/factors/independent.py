"""Linear factors that are independent within each class, and so can be found again.

    x = the class's mean + A z,    p(z) = Π_j p_j(z_j),    no p_j Gaussian

Under a Gaussian prior every rotation of z fits equally well. Under any other factorised one, z is identified up to
order and sign (Comon 1994). Labels only decide the axes: a factor's score is a linear function of x alone.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from causalshift.factors.states import MIN_GAIN, States, two_states

# Two factors are the same one from this correlation up, within classes.
SAME_FACTOR = 0.8
# From this one up, two axes that are being refined will end in the same place.
MERGED = 0.9
# Factors whose sizes correlate by more than this are not independent.
TOGETHER = 0.5
ROWS_A_FACTOR, REFITS, SHARPENING_ROUNDS = 10, 2, 10
# In spreads.
HINT_OF_STATES = 2.0


@dataclass(frozen=True)
class Factors:
    """`centre` [d] and `axes` [m, d], those that follow the class most closely first.

    `stability` [m] is the share of refits, on resampled rows, that found each factor again. The axes lie in the
    span of the principal ones, the `basis` [k, d].
    """

    centre: np.ndarray
    axes: np.ndarray
    stability: np.ndarray
    basis: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Scores [n, m] for values [n, d]. On the fitted rows they have variance 1 within classes."""
        return (values - self.centre) @ self.axes.T


def within_classes(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Values [n, d] less their class's mean."""
    residuals = values.copy()
    for label in np.unique(labels):
        residuals[labels == label] -= values[labels == label].mean(0)
    return residuals


def match_factors(first: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair the columns of [n, m] and [n, k] one to one, for the greatest sum of |Pearson's r|.

    Returns each of the first's partner [m] and that |r| [m], or -1 and 0 for one that is left over.
    """
    first, other = ((values - values.mean(0)) / values.std(0).clip(1e-12) for values in (first, other))
    correlation = np.abs(first.T @ other) / len(first)
    partners, sizes = np.full(first.shape[1], -1), np.zeros(first.shape[1])
    own, theirs = linear_sum_assignment(correlation, maximize=True)
    partners[own], sizes[own] = theirs, correlation[own, theirs]
    return partners, sizes


def principal_axes(centred: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The leading ones [at most count, d] of values [n, d]."""
    from sklearn.utils.extmath import randomized_svd  # slow to import, and most stages never get here

    return randomized_svd(centred, min(count, *centred.shape), n_iter=4, random_state=seed)[2]


def find_factors(values: np.ndarray, labels: np.ndarray, count: int = 32, seed: int = 0, rounds: int = 200) -> Factors:
    """Up to `count` factors of values [n, d], whose columns should be on one scale. Labels [n] are any codes.

    There are fewer where the rows are few, or vary in fewer directions within classes. Factors with
    distinct states are refined afterwards, so where only those are wanted, a few `rounds` of ICA are enough.
    """
    labels, centre = np.unique(labels, return_inverse=True)[1], values.mean(0)
    count = min(count, values.shape[1], max((len(values) - int(labels.max())) // ROWS_A_FACTOR, 1))
    # Of the whole variance: a cue that seldom contradicts the class has little within classes.
    basis = principal_axes(values - centre, 2 * count, seed)
    components = ((values - centre) @ basis.T).astype(float)
    residuals, rng = within_classes(components, labels), np.random.default_rng(seed)
    leading, floor = residuals[:, :count], 1e-8 * components.var(0).max()
    total = components[:, :count].T @ components[:, :count]
    unmixing = _settled(_unmixing(leading, floor, rng, rounds), leading, total)
    if not len(unmixing):
        return Factors(centre, basis[:0], np.zeros(0), basis)

    samples = (leading[rng.integers(len(leading), size=len(leading))] for _ in range(REFITS))
    refits = [_settled(_unmixing(sample, floor, rng, rounds), sample, total) for sample in samples]
    found = [match_factors(leading @ unmixing.T, leading @ each.T)[1] >= SAME_FACTOR for each in refits]
    starts = np.pad(np.vstack([unmixing, *refits]), [(0, 0), (0, len(basis) - count)])
    axes = _sharpened(starts[: len(unmixing)], starts, components, residuals, labels)
    scores = components @ axes.T
    order = np.argsort(-scores.var(0), kind="stable")
    axes *= np.where((scores**3).mean(0) < 0, -1, 1)[:, None]
    return Factors(centre, (axes @ basis)[order], np.mean(found, 0)[order], basis)


def principal_factors(values: np.ndarray, labels: np.ndarray, count: int = 32, seed: int = 0) -> Factors:
    """As `find_factors`, with nothing disentangled: they are the leading principal components. None is refitted."""
    centre = values.mean(0)
    basis = principal_axes(values - centre, min(count, max(len(values) // ROWS_A_FACTOR, 1)), seed)
    components = (values - centre) @ basis.T
    spreads = within_classes(components, labels).std(0)
    kept = spreads > max(1e-4 * components.std(0).max(), 1e-15)
    return Factors(centre, basis[kept] / spreads[kept, None], np.zeros(kept.sum()), basis)


def _unmixing(residuals: np.ndarray, floor: float, rng: np.random.Generator, rounds: int) -> np.ndarray:
    """FastICA's [m, k] for residuals [n, k], without the directions whose variance is under the `floor`."""
    from sklearn.decomposition import fastica
    from sklearn.exceptions import ConvergenceWarning

    variances, directions = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    kept = variances > max(floor, 1e-30)
    # scikit-learn's own whitening gives zeros for columns that are uncorrelated already.
    white = directions[:, kept] / np.sqrt(variances[kept])
    if white.shape[1] < 2:
        return white.T
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Gaussian directions never settle; `stability` says which
        start = rng.normal(size=(white.shape[1],) * 2).astype(np.float32)  # or all would be done in float64
        whitened = (residuals @ white).astype(np.float32)
        return fastica(whitened, whiten=False, fun=_log_cosh, w_init=start, tol=1e-3, max_iter=rounds)[1] @ white.T


def _log_cosh(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """scikit-learn's default contrast without its loop over rows: the slope [m, n], and the mean curvature [m]."""
    slope = np.tanh(scores, out=scores)
    return slope, 1 - np.einsum("ij,ij->i", slope, slope) / slope.shape[1]


def _settled(unmixing: np.ndarray, residuals: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Factors that are large on the same examples share one cause, as the two sides of a wheel of colours do.

    Independence cannot say how to turn them, so each such set is turned to the axes of the `total` covariance.
    """
    sizes = np.abs(residuals @ unmixing.T)
    sizes = (sizes - sizes.mean(0)) / sizes.std(0).clip(1e-12)
    count, sets = connected_components(sizes.T @ sizes / len(sizes) > TOGETHER)
    for members in (sets == number for number in range(count)):
        own = unmixing[members]
        unmixing[members] = np.linalg.eigh(own @ total @ own.T)[1].T @ own
    return unmixing


def _sharpened(
    axes: np.ndarray, starts: np.ndarray, components: np.ndarray, residuals: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Where one of the `starts` leads to two distinct states, the axis that best tells them apart replaces the one of
    `axes` that is most like it. The rest are made uncorrelated with those. One run of ICA alone can miss such states.
    """
    covariance, sharp = residuals.T @ residuals / len(labels), dict[int, np.ndarray]()
    inverse = np.linalg.inv(covariance + 1e-3 * np.trace(covariance) / len(covariance) * np.eye(len(covariance)))
    components, residuals = components.astype(np.float32), residuals.astype(np.float32)

    def fitted(axes: np.ndarray) -> tuple[np.ndarray, list[States]]:
        scores = axes.astype(np.float32) @ components.T
        return scores, two_states(scores, labels)

    # EM under the mixture prior, in all components. A hint of two states is enough to start from.
    scores, states = fitted(starts)
    found = starts
    for _ in range(SHARPENING_ROUNDS):
        hinted = [each.gain >= MIN_GAIN / 4 and np.ptp(each.centres) >= HINT_OF_STATES * each.spread for each in states]
        if not (places := _first_of_each(found, covariance, np.flatnonzero(hinted), MERGED)):
            return axes
        upper = np.stack([states[place].upper(scores[place], labels) for place in places])
        found = (upper @ residuals) @ inverse
        found /= np.sqrt(((found @ covariance) * found).sum(1, keepdims=True)) + 1e-30
        scores, states = fitted(found)
    distinct = [each.distinct(row, labels) for each, row in zip(states, scores, strict=True)]
    for axis in found[_first_of_each(found, covariance, np.flatnonzero(distinct), SAME_FACTOR)]:
        sharp.setdefault(int(np.abs(axes @ covariance @ axis).argmax()), axis)
    if not sharp:
        return axes
    kept = np.stack(list(sharp.values()))
    axes = axes - axes @ covariance @ kept.T @ np.linalg.pinv(kept @ covariance @ kept.T) @ kept
    axes[list(sharp)] = kept
    return axes / np.sqrt(((axes @ covariance) * axes).sum(1, keepdims=True))


def _first_of_each(axes: np.ndarray, covariance: np.ndarray, places: np.ndarray, alike: float) -> list[int]:
    """Of some places among axes [m, k] with variance 1, those that correlate with no earlier one by `alike`."""
    same, kept = np.abs(axes @ covariance @ axes.T) >= alike, list[int]()
    for place in places:
        if not same[place, kept].any():
            kept.append(int(place))
    return kept
