"""The detector and the mitigation around one logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from causalshift.config.names import FOR_DEPLOYMENT
from causalshift.config.shortcuts import CutOptions, EnvironmentOptions, Overrides
from causalshift.core.dataset import MAX_FITTED_ROWS, Dataset, Unlabelled
from causalshift.core.folds import cross_fit, fold_numbers
from causalshift.data.unlabelled import MIN_ROWS
from causalshift.deployment.check import check
from causalshift.deployment.forecast import Forecast
from causalshift.deployment.merging import with_check
from causalshift.deployment.reference import Reference, some_rows, summarise
from causalshift.deployment.shift import Shift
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


@dataclass(frozen=True, eq=False)
class Repaired:
    """A `model`, the name of the `method` that made it, and the `reference` by which its export can be monitored."""

    model: LinearModel
    method: str
    detection: Detection
    reference: Reference | None
    forecast: Forecast | None


def fit_for(
    data: Dataset,
    detection: Detection,
    site: Unlabelled | None,
    class_weights: np.ndarray | None,
    seed: int,
    iterations: int,
) -> Repaired:
    """For anywhere or, given its unlabelled data, for one `site`."""
    summary, shift = None, None
    if len(np.unique(data.groups)) >= MIN_ROWS:
        summary = summarise(data, detection, EnvironmentOptions(seed=seed))
    if summary and site:
        shift = Shift(summary.reference, site)
        detection = with_check(detection, check(shift), shift, summary)
    recipe = _Recipe.of(data, detection, class_weights, seed, iterations)
    model = recipe.fit(np.arange(len(data)), len(data))
    if not summary:
        return Repaired(model, recipe.name, detection, None, None)

    rows = some_rows(len(data), data.features.shape[1])
    fold_of = fold_numbers(data.groups, data.labels, data.trains, seed, FOLDS)[rows]
    folds = ((np.flatnonzero(fold_of == fold), fold) for fold in range(FOLDS))
    predicted = cross_fit(
        np.empty(len(rows), int),
        folds,
        lambda fold: data.map(recipe.fit(rows[fold_of != fold]), rows[fold_of == fold]).argmax(1),
    )
    reference, forecast = summary.for_model(predicted, rows, np.abs(model.weight).max(0) > 0), None
    if shift:
        forecast = check(shift, shift.data.map(model).argmax(1), answers=reference.answers).forecast
    return Repaired(model, recipe.name, detection, reference, forecast)


@dataclass(frozen=True, eq=False)
class _Recipe:
    """With no `l2` the trials' is taken, under which the cut won. `prior` [K] is added to the logits afterwards."""

    data: Dataset
    name: str
    repair: Mitigation
    l2: float | None
    prior: np.ndarray | float
    seed: int
    iterations: int

    @classmethod
    def of(
        cls, data: Dataset, detection: Detection, class_weights: np.ndarray | None, seed: int, iterations: int
    ) -> "_Recipe":
        """`class_weights` [K] count where no repair has balanced the classes already."""
        cut, repair, name = detection.cut(CutOptions()), Mitigation(), "erm"
        if detection.repaired and cut.strength:
            repair = mitigation(detection.attributes(), cut, data.labels, data.trains, len(data.classes))
            name = FOR_DEPLOYMENT if detection.settled else "erm_cut"
        if repair.given is None:
            if class_weights is not None:
                given = np.broadcast_to(-np.log(class_weights.clip(1e-12)), (len(data), len(data.classes)))
                repair = replace(repair, given=given, weighted_share=1)
            return cls(data, name, repair, _best_l2(data, repair, seed, iterations), 0.0, seed, iterations)
        # The cut balanced the classes, and a table's user expects them as they come.
        shares = np.bincount(data.labels) * (1 if class_weights is None else class_weights)
        prior = np.log(shares.clip(1e-12) / shares.sum()) if data.is_table else 0.0
        return cls(data, name, repair, None, prior, seed, iterations)

    def fit(self, rows: np.ndarray, max_rows: int = MAX_FITTED_ROWS) -> LinearModel:
        model = fit_linear(
            self.data, rows, self.repair, self.l2, self.seed, max_rows=max_rows, iterations=self.iterations
        )
        return replace(model, bias=model.bias + self.prior)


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
