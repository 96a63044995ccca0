"""A finding's value for every example, and how surely each contradicts it, from the sample that was searched."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch

from causalshift.data.pitfalls import levels
from causalshift.data.store.prepared import column
from causalshift.evaluation.slices import Slice
from causalshift.factors.independent import within_classes
from causalshift.inputs.source import Source
from causalshift.stats.linear import floored, logistic

RIDGE, HEAD_L2 = 0.1, 0.05


def of_every_row(whole: Source, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return whole.inputs.map(lambda features: torch.from_numpy(function(features.numpy()))).numpy()


def _standardised(sample: Source) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    features = of_every_row(sample, np.asarray)
    centre, scale = features.mean(0), floored(features.std(0))
    return (features - centre) / scale, lambda others: (others - centre) / scale


def head_logits(whole: Source, sample: Source) -> np.ndarray:
    """[N, K], of a class-balanced linear head that is trained on the sample."""
    (features, scaled), labels = _standardised(sample), sample.labels.numpy()
    offsets = np.zeros((len(labels), len(sample.split.classes)))
    head = logistic(features, labels, 1 / np.bincount(labels)[labels], offsets, HEAD_L2)
    return of_every_row(whole, lambda others: head(scaled(others)))


def values_of(found: Slice, whole: Source, sample: Source, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's value [N], which no label enters, and its state [N]. The sample holds the `rows` of the whole."""
    suspect, codes = found.suspect, found.suspect.cues.codes
    if suspect.origin == "column":
        cells = column(whole.rows, suspect.name)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float)
        if levels(cells) is cells:
            states = pd.Series(codes).groupby(cells.to_numpy()[rows]).first().reindex(cells, fill_value=-1).to_numpy()
            return numbers if np.isfinite(numbers).all() else states, states
        values = numbers
    elif suspect.axis:
        values = of_every_row(whole, suspect.axis)[:, 0]
    else:
        # An inferred cue was worked out with the labels. Within classes, it has a direction that needs none.
        features, scaled = _standardised(sample)
        rest, cues = (within_classes(each, suspect.labels) for each in (features, np.eye(suspect.cues.kinds)[codes]))
        axes = np.linalg.solve(rest.T @ rest + RIDGE * len(rest) * np.eye(rest.shape[1]), rest.T @ cues)
        values = of_every_row(
            whole, lambda others: scaled(others) @ (axes[:, found.ends.rare] - axes[:, found.ends.usual])
        )
        values /= values.std() or 1
        if suspect.cues.kinds > 2:
            states = of_every_row(whole, lambda others: scaled(others) @ axes).argmax(1)
            states[rows] = codes
            return states, states
    order = np.argsort(values[rows], kind="stable")
    states = codes[order][np.searchsorted(values[rows][order], values).clip(max=len(rows) - 1)]
    states[rows] = codes
    return values, states


def contradiction(
    found: Slice, labels: np.ndarray, values: np.ndarray, states: np.ndarray, doubt: np.ndarray
) -> np.ndarray:
    """[N]: 0 for a row that agrees, and otherwise above 0.5, up to 1 for the clearest of its class."""
    suspect, kinds = found.suspect, found.suspect.cues.kinds + 1
    against = np.isin(labels * kinds + states, (suspect.labels * kinds + suspect.cues.codes)[found.against])
    clarity = pd.Series(doubt)
    if suspect.axis or (suspect.origin == "inferred" and suspect.cues.kinds == 2):
        clarity = (values - pd.Series(values).where(~against).groupby(labels).transform("median").fillna(0)).abs()
    ranks = clarity.where(against).groupby(labels).rank(pct=True)
    return (0.5 + 0.5 * ranks).fillna(0).to_numpy()
