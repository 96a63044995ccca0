"""The estimators' own model: one logistic or ridge regression under the mitigation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from causalshift.api.deploying import Site
from causalshift.config.names import FOR_DEPLOYMENT
from causalshift.config.shortcuts import CutOptions
from causalshift.core.dataset import MAX_FITTED_ROWS, Dataset
from causalshift.core.folds import cross_fit, fold_numbers
from causalshift.detect.finding import Detection
from causalshift.detect.thresholds import MIN_SAMPLES
from causalshift.mitigate.linear import LinearModel, fit_linear
from causalshift.mitigate.mitigation import Mitigation, mitigation_of

FOLDS = 5
# The inverse strengths of L2 that are tried, as scikit-learn's C, the strongest L2 first.
INVERSE_L2 = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)


def method_name(detection: Detection, repaired: bool) -> str:
    return "erm" if not repaired else FOR_DEPLOYMENT if detection.settled else "erm_cut"


@dataclass(frozen=True, eq=False)
class LinearRecipe:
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
        cls, data: Dataset, class_weights: np.ndarray | None, seed: int, iterations: int, detection: Detection
    ) -> "LinearRecipe":
        """`class_weights` [K] count where no repair has balanced the classes already."""
        cut, repair = detection.cut(CutOptions()), Mitigation()
        if repaired := bool(detection.repaired and cut.strength):
            repair = mitigation_of(data, detection.attributes(), cut, data.trains)
        name, weights = method_name(detection, repaired), np.ones(len(data)) if data.weights is None else data.weights
        if repair.given is not None:
            # The cut balanced the classes, and a table's user expects them as they come.
            shares = np.bincount(data.labels, weights) * (1 if class_weights is None else class_weights)
            prior = np.log(shares.clip(1e-12) / shares.sum()) if data.is_table and not data.numbers else 0.0
            return cls(data, name, repair, None, prior, seed, iterations)
        if class_weights is not None:
            given = np.broadcast_to(-np.log(class_weights.clip(1e-12)), (len(data), len(data.classes)))
            repair = replace(repair, given=given, weighted_share=1)
        rows = data.sample(2000)
        if len(np.unique(data.features[rows[weights[rows] > 0]], axis=0)) >= MIN_SAMPLES:
            inverse = _best_inverse_l2(data, repair, weights, seed, iterations)
        else:  # too few to choose on. In full precision, a row of weight 2 then counts exactly as two rows
            data, inverse = replace(data, features=data.map(lambda features: features.astype(float))), 1.0
        return cls(data, name, repair, 0.5 / (inverse * weights.sum()), 0.0, seed, iterations)

    @cached_property
    def model(self) -> LinearModel:
        return self._fit(np.arange(len(self.data)), len(self.data))

    @property
    def linear(self) -> LinearModel:
        return self.model

    def cross_predicted(self, rows: np.ndarray) -> np.ndarray:
        data = self.data
        fold_of = fold_numbers(data.groups, data.labels, data.trains, self.seed, FOLDS)[rows]

        def predicted(fold: int) -> np.ndarray:
            return data.target.predictions(data.map(self._fit(rows[fold_of != fold]), rows[fold_of == fold]))

        folds = ((np.flatnonzero(fold_of == fold), fold) for fold in range(FOLDS))
        return cross_fit(np.empty(len(rows), float if data.numbers else int), folds, predicted)

    def predicted_at(self, site: Site) -> np.ndarray:
        return self.data.target.predictions(site.data.map(self.model))

    def _fit(self, rows: np.ndarray, max_rows: int = MAX_FITTED_ROWS) -> LinearModel:
        model = fit_linear(
            self.data, rows, self.repair, self.l2, self.seed, max_rows=max_rows, iterations=self.iterations
        )
        return replace(model, bias=model.bias + self.prior)


def _best_inverse_l2(data: Dataset, repair: Mitigation, weights: np.ndarray, seed: int, iterations: int) -> float:
    """By cross-validated log loss or squared error, which has one minimum: the search stops once it rises."""
    rows = data.sample()
    rows = rows[weights[rows] > 0]
    fold_of = fold_numbers(data.groups, data.labels, data.trains, seed, FOLDS)[rows]
    best, lowest, counted = 1.0, np.inf, weights * repair.weights(data.labels)
    for inverse in INVERSE_L2 if np.unique(fold_of).size == FOLDS else ():
        loss = 0.0
        for fold in range(FOLDS):
            seen, held = rows[fold_of != fold], rows[fold_of == fold]
            model = fit_linear(data, seen, repair, 0.5 / (inverse * weights[seen].sum()), seed, iterations=iterations)
            logits = data.map(model, held)
            if data.numbers:
                loss += counted[held] @ np.square(data.numbers.predictions(logits) - data.numbers.values[held])
            else:
                loss -= counted[held] @ log_softmax(logits, 1)[np.arange(len(held)), data.labels[held]]
        if loss >= lowest:
            break
        best, lowest = inverse, loss
    return best
