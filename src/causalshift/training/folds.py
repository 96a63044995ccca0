"""Folds of a source's rows, and what a short fit on one says of the rows that it did not see."""

import numpy as np
from torch import Tensor

from causalshift.core.folds import fold_numbers
from causalshift.inputs.source import Source
from causalshift.training.fit import Fit
from causalshift.training.trainer import train

FOLDS = 2


def folds(source: Source, seed: int, count: int = FOLDS) -> list[Source]:
    """Each fold in turn is judged by a model of the others' training rows.

    Validation rows are judged and never trained on: they may hold less of the shortcut than the real fits see.
    """
    trains = (source.rows["part"] == "train").to_numpy()
    fold_of, otherwise = (
        fold_numbers(source.groups, source.labels.numpy(), trains, seed, count),
        np.where(trains, "train", "unused"),
    )
    return [source.parted(np.where(fold_of == fold, "val", otherwise)) for fold in range(count)]


def judged_by(fit: Fit, rows: Tensor | None = None) -> Tensor:
    """Train a fit, and return its logits [n, K] for some rows: by default its validation rows."""
    return fit.source.inputs.map(train(fit).model(fit.device), fit.source.val if rows is None else rows, fit.device)
