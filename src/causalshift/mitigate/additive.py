"""The model behind the cut: an input is its class's effect plus its cue's effect plus noise, x = A[y] + B[c] + e.

A cue is whatever stands in for the label: a background, a scanner's mark. Where it always agrees with the label the two
effects cannot be told apart, so all that is known of B comes from the examples that contradict it.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

# Each is a prior of that many imagined examples with no effect.
CUE_RIDGE, DOMAIN_RIDGE = 0.01, 5.0


def indicator(codes: np.ndarray, size: int) -> sparse.csr_array:
    """One-hot rows [n, size], sparse."""
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), shape=(len(codes), size))


def additive_effects(
    values: np.ndarray, labels: np.ndarray, cues: np.ndarray, domains: np.ndarray, sizes: tuple[int, int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Least squares for A [K, d] and B [D, C, d], from values [n, d] and codes [n]; `sizes` is (K, C, D).

    B[domain, c] is an effect that all domains share plus the domain's own, which is shrunk towards zero.
    """
    classes, kinds, places = sizes
    design = sparse.hstack(
        [indicator(labels, classes), indicator(cues, kinds), indicator(domains * kinds + cues, places * kinds)], "csr"
    )
    ridge = np.repeat([1e-6, CUE_RIDGE, DOMAIN_RIDGE], [classes, kinds, places * kinds])
    normal = (design.T @ design + sparse.diags_array(ridge)).tocsc()
    solved = splu(normal, "MMD_AT_PLUS_A").solve(np.asarray(design.T.astype(values.dtype) @ values, np.float64))
    of_class, shared, own = np.split(solved.astype(values.dtype), [classes, classes + kinds])
    return of_class, shared + own.reshape(places, kinds, -1)


def swap_moves(
    values: np.ndarray, strata: np.ndarray, cues: np.ndarray, domains: np.ndarray, size: int, donors: np.ndarray
) -> np.ndarray:
    """What to add to values [n, d], so that each row has the effect of its donor's cue in place of its own."""
    # With more pairs than rows, a domain cannot have effects of its own.
    if size * (domains.max() + 1) > len(values):
        domains = np.zeros_like(domains)
    sizes = int(strata.max()) + 1, size, int(domains.max()) + 1
    effects = additive_effects(values, strata, cues, domains, sizes)[1]
    return effects[domains[donors], cues[donors]] - effects[domains, cues]


def whitening(residuals: np.ndarray, shrinkage: float = 0.01) -> np.ndarray:
    """W [d, d] with Wᵀ Sw W = I, where Sw is the residuals' covariance plus `shrinkage` times its mean variance."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    return axes / np.sqrt(variances.clip(0) + shrinkage * variances.mean() + 1e-12)
