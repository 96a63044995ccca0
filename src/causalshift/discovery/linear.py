"""Linear NOTEARS (Zheng et al. 2018): min_W ½ tr((I - W)ᵀ C (I - W)) + l1 |W|₁ + mu h(W∘W), as mu grows.

C [d, d] is the covariance, so the cost does not depend on the number of rows. W[k, j] is the edge k → j.
"""

import numpy as np
import torch

from causalshift.discovery.constraint import Dag, causal_order, cycle_prices, forward_edges
from causalshift.discovery.ordering import improve_order

ROUNDS, STEPS_A_ROUND = 200, 5
MU_FIRST, MU_LAST = 1.0, 1e4
# Prices that follow h at once would kill both edges of a two-cycle, and then bring both back.
PRICE_RATE = 0.3
# The two directions of a standardised pair tie, and both would fade. So edges to earlier columns cost this much more.
TIE_BREAK = 0.01
# Keeps the covariance positive definite when one column is a sum of others.
JITTER = 1e-10
NOISE_SPREAD = 0.25


def fit_linear(values: np.ndarray, allowed: np.ndarray, threshold: float, l1: float) -> Dag:
    """The DAG of centred values [n, d], with least-squares coefficients for weights.

    The score's minimum is the true graph when all noises have one variance. Otherwise a lower score is a worse graph,
    so the search for it is trusted only if its residuals bear that out, and else the relaxed solution's edges stand.
    """
    rows = len(values)
    covariance = values.T @ values / rows
    covariance += JITTER * np.diag(np.diag(covariance))
    relaxed = relaxed_weights(covariance, allowed, l1)
    order, dropped = causal_order(relaxed, threshold)
    searched = regress(covariance, allowed & forward_edges(improve_order(covariance, order, allowed)), rows, threshold)
    if has_equal_noise(covariance, searched, rows):
        return Dag(searched, dropped)
    own = forward_edges(order) & (np.abs(relaxed) > threshold)
    return Dag(regress(covariance, own, rows, threshold), dropped, unequal_noise=True)


def relaxed_weights(covariance: np.ndarray, allowed: np.ndarray, l1: float) -> np.ndarray:
    """W [d, d] by ADMM: an exact least-squares step, then a soft threshold and the ridge that stands for mu h."""
    inverse = np.linalg.inv(covariance + np.eye(len(covariance)))
    fitted = inverse @ covariance
    weights, dual, prices = (np.zeros_like(covariance) for _ in range(3))
    tilt = 1 + TIE_BREAK * np.tri(len(covariance))
    for mu in np.geomspace(MU_FIRST, MU_LAST, ROUNDS):
        prices += PRICE_RATE * (cycle_prices(torch.from_numpy(weights**2)).numpy() - prices)
        shrink = allowed / (1 + 2 * mu * tilt * prices)
        for _ in range(STEPS_A_ROUND):
            free = fitted + inverse @ (weights - dual) + dual
            weights = (free - free.clip(-l1, l1)) * shrink
            dual = free - weights
    return weights


def regress(covariance: np.ndarray, candidates: np.ndarray, rows: int, threshold: float) -> np.ndarray:
    """Least-squares coefficients [d, d] of each node on its candidate parents, by backward elimination.

    The least significant parent goes, one at a time, until each is over the threshold and has t² > log n (BIC).
    """
    weights = np.zeros_like(covariance)
    for node in range(len(covariance)):
        parents = np.flatnonzero(candidates[:, node])
        members = np.append(node, parents)
        precision = np.linalg.inv(covariance[np.ix_(members, members)])
        while len(members) > 1:
            coefficients = -precision[0, 1:] / precision[0, 0]
            partial = precision[0, 1:] ** 2 / (precision[0, 0] * np.diag(precision)[1:])
            t_squared = (rows - len(members)) * partial / np.maximum(1 - partial, JITTER)
            failing = (t_squared <= np.log(rows)) | (np.abs(coefficients) <= threshold)
            if not failing.any():
                weights[members[1:], node] = coefficients
                break
            weakest = 1 + int(np.where(failing, t_squared, np.inf).argmin())
            precision, members = _without(precision, members, weakest)
    return weights


def _without(precision: np.ndarray, members: np.ndarray, place: int) -> tuple[np.ndarray, np.ndarray]:
    """Marginalise one member out, in place. The last member takes its place."""
    precision -= np.outer(precision[place], precision[place] / precision[place, place])
    precision[place], members[place] = precision[-1], members[-1]
    precision[:, place] = precision[:, -1]
    return precision[:-1, :-1], members[:-1]


def has_equal_noise(covariance: np.ndarray, weights: np.ndarray, rows: int) -> bool:
    """Whether the log residual variances spread by no more than NOISE_SPREAD and their sampling error, √(2 / n)."""
    rest = np.eye(len(weights)) - weights
    return bool(np.log((rest * (covariance @ rest)).sum(0)).std() <= NOISE_SPREAD + np.sqrt(2 / rows))
