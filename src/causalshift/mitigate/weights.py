"""The mitigation as groups and weights alone, which any training loop can take."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.mitigate.cut import REWEIGHT
from causalshift.mitigate.mitigation import mitigation_of


def sample_weights(data: Dataset, attributes: Sequence[Attribute]) -> np.ndarray:
    """[n] with mean 1, under which the attributes say nothing of the target.

    On a table the classes keep their shares. Elsewhere they are balanced, as by any cut.
    """
    attributes = [replace(each, span=()) for each in attributes]
    weights = mitigation_of(data, attributes, REWEIGHT, data.trains).weights(data.labels)
    if data.is_table and not data.numbers:
        weights = weights * np.bincount(data.labels)[data.labels] / np.bincount(data.labels, weights)[data.labels]
    return weights / weights.mean()


def group_codes(columns: Sequence[np.ndarray]) -> np.ndarray:
    """[n], from 0: one for each combination of these codes [n] that occurs."""
    groups = np.zeros(len(columns[0]), int)
    for codes in columns:
        groups = np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]
    return groups


def thinned(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some rows, each at most once, with chances in proportion to their weights [n].

    Trees and neighbours fit a row as well at any weight, so only leaving common rows out moves them. The heaviest
    hundredth is kept whole, so that one odd row does not empty the sample.
    """
    return np.flatnonzero(rng.random(len(weights)) * np.quantile(weights[weights > 0], 0.99) < weights)


def resampled(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many rows as there are weights [n], each as often as its weight says, to within one."""
    ends = np.cumsum(weights) * len(weights) / weights.sum()
    return np.searchsorted(ends, np.arange(len(weights)) + rng.random(), "right").clip(0, len(weights) - 1)
