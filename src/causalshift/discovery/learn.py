"""From a matrix of numbers to a DAG, and how often its edges come back in resamples of the rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from causalshift.discovery.constraint import Dag
from causalshift.discovery.equivalence import open_edges
from causalshift.discovery.linear import fit_linear
from causalshift.discovery.options import L1, THRESHOLDS, Options
from causalshift.discovery.scale_free import fit_scale_free


def learn(
    values: np.ndarray, options: Options, forbidden: np.ndarray | None = None, near: np.ndarray | None = None
) -> Dag:
    """The DAG of finite values [n, d], without the `forbidden` edges [d, d]. A constant column gets no edge.

    The scale-free search also tries the order of a DAG that is `near`.
    """
    nodes = values.shape[1]
    allowed = ~np.eye(nodes, dtype=bool)
    if forbidden is not None:
        allowed &= ~forbidden
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
    weights = np.zeros((nodes, nodes))
    if len(varying) < 2:
        return Dag(weights, 0)
    among = np.ix_(varying, varying)
    scaled = scale(values[:, varying], options.standardise or options.scale_free)
    if options.scale_free:
        weights[among] = fit_scale_free(scaled, allowed[among], options.seed, None if near is None else near[among])
        return Dag(weights * (np.abs(weights) > (options.threshold or 0)), 0)
    threshold = THRESHOLDS[options.model] if options.threshold is None else options.threshold
    l1 = L1[options.model] if options.l1 is None else options.l1
    if options.model == "linear":
        dag = fit_linear(scaled, allowed[among], threshold, l1)
    else:
        from causalshift.discovery.mlp import fit_mlp  # the only one that needs torch

        dag = fit_mlp(scaled, allowed[among], threshold, l1, options.seed)
    weights[among] = dag.weights
    return replace(dag, weights=weights)


def scale(values: np.ndarray, standardise: bool) -> np.ndarray:
    """Centred, and divided by each column's standard deviation or else all by the smallest.

    A common factor changes no slope and no direction, and it frees the penalties from the table's unit.
    """
    centred = values - values.mean(0)
    deviation = centred.std(0)
    return centred / (deviation if standardise else deviation.min())


def resampled_edges(
    values: np.ndarray, options: Options, forbidden: np.ndarray | None, resamples: int, near: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """The edges [d, d] learnt from each of so many draws of n rows, with replacement. An open one goes both ways."""
    random = np.random.default_rng(options.seed)
    for _ in range(resamples):
        rows = random.integers(len(values), size=len(values))
        edges = learn(values[rows], replace(options, seed=int(random.integers(2**32))), forbidden, near).weights != 0
        yield edges | open_edges(edges, forbidden).T if options.scale_free else edges
