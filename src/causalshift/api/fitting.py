"""The detector and the mitigation around one logistic regression."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from causalshift.config.shortcuts import CutOptions, EnvironmentOptions, Overrides
from causalshift.core.dataset import Dataset
from causalshift.core.folds import fold_numbers
from causalshift.detect.finding import Detection
from causalshift.detect.result import TOO_FEW, detect, has_enough
from causalshift.mitigate.linear import LinearModel, fit_linear
from causalshift.mitigate.mitigation import Mitigation, mitigation

FOLDS = 5
# The inverse strengths of L2 that are tried, as scikit-learn's C, the strongest L2 first.
INVERSE_L2 = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)


def detected(data: Dataset, overrides: Overrides, seed: int, suspects: Sequence[str]) -> Detection:
    if not has_enough(data.groups, data.trains):
        return Detection(notes=[TOO_FEW])
    return detect(data, EnvironmentOptions(seed=seed), overrides, suspects=[[name] for name in suspects])[0]


def fit_repaired(
    data: Dataset, detection: Detection, class_weights: np.ndarray | None, seed: int, iterations: int
) -> tuple[LinearModel, str]:
    """With the name of what was done. `class_weights` [K] count where no repair has balanced the classes already."""
    rows, cut, repair = np.arange(len(data)), detection.cut(CutOptions()), Mitigation()
    if repaired := bool(detection.repaired and cut.strength):
        repair = mitigation(detection.attributes(), cut, data.labels, data.trains, len(data.classes))
    l2 = None  # that of the trials, under which the cut won
    if repair.given is None:
        if class_weights is not None:
            given = np.broadcast_to(-np.log(class_weights.clip(1e-12)), (len(data), len(data.classes)))
            repair = replace(repair, given=given, weighted_share=1)
        l2 = _best_l2(data, repair, seed, iterations)
    model = fit_linear(data, rows, repair, l2, seed, max_rows=len(data), iterations=iterations)
    if l2 is None and data.is_table:  # the cut balanced the classes, and a table's user expects them as they come
        shares = np.bincount(data.labels) * (1 if class_weights is None else class_weights)
        model = replace(model, bias=model.bias + np.log(shares.clip(1e-12) / shares.sum()))
    return model, "erm_cut" if repaired else "erm"


def _best_l2(data: Dataset, repair: Mitigation, seed: int, iterations: int) -> float:
    """By cross-validated log loss, which has one minimum: the search stops once it rises."""
    rows = data.sample()
    fold_of, weights = (
        fold_numbers(data.groups, data.labels, data.trains, seed, FOLDS)[rows],
        repair.weights(data.labels),
    )
    best, lowest = 1.0, np.inf
    for inverse in INVERSE_L2 if np.unique(fold_of).size == FOLDS else ():
        loss = 0.0
        for fold in range(FOLDS):
            seen, held = rows[fold_of != fold], rows[fold_of == fold]
            model = fit_linear(data, seen, repair, 0.5 / (inverse * len(seen)), seed, iterations=iterations)
            chances = log_softmax(data.map(model, held), 1)
            loss -= weights[held] @ chances[np.arange(len(held)), data.labels[held]]
        if loss >= lowest:
            break
        best, lowest = inverse, loss
    return 0.5 / (best * len(data))
