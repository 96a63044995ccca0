"""A user's own scikit-learn estimator: judged by cross-validation, and trained under the repair that suits it best."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from causalshift.api.calling import SAMPLE, Asked, Caller, askable
from causalshift.api.deploying import Site
from causalshift.api.editing import moved, taken
from causalshift.api.linear_recipe import method_name
from causalshift.api.linearity import as_linear
from causalshift.api.removing import Removal
from causalshift.config.shortcuts import CutOptions
from causalshift.core.attribute import MIN_GROUP, Attribute
from causalshift.core.dataset import Dataset
from causalshift.core.folds import cross_fit, fold_numbers
from causalshift.data.forms import copied, in_form_of
from causalshift.detect.finding import Detection
from causalshift.detect.weighting import weighable, weights_for
from causalshift.errors import CausalShiftError, notice, quoting
from causalshift.inputs.kinds.base import Kind
from causalshift.mitigate.additive import swap_moves
from causalshift.mitigate.linear import LinearModel
from causalshift.mitigate.weights import resampled, thinned

FOLDS = 3
Way = Literal["none", "reweight", "thin out", "swap and reweight", "swap and thin out"]


def weight_parameter(estimator: Any) -> str | None:
    """The keyword by which its `fit` takes weights. Searches and ensembles hand that on to those inside them."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{own}" if (own := weight_parameter(last)) else None
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return weight_parameter(estimator.estimator)
    if isinstance(estimator, TransformedTargetRegressor):
        return "sample_weight" if estimator.regressor is None else weight_parameter(estimator.regressor)
    if isinstance(estimator, VotingClassifier | VotingRegressor | StackingClassifier | StackingRegressor):
        inner = [each for _, each in estimator.estimators if each != "drop"]
        return "sample_weight" if all(weight_parameter(each) == "sample_weight" for each in inner) else None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


@dataclass(frozen=True, eq=False)
class Repair:
    """The `removal` comes first. The other cues, the `attributes`, then have their `weights` [n] used in some `way`."""

    removal: Removal = field(default_factory=Removal)
    attributes: tuple[Attribute, ...] = ()
    weights: np.ndarray | None = None
    way: Way = "none"

    @property
    def name(self) -> str:
        parts = [f"remove {', '.join(self.removal.names)}"] if self.removal.names else []
        return " and ".join(parts + [self.way] * (self.way != "none")) or "none"


@dataclass(frozen=True, eq=False)
class Trained:
    """A fitted `estimator`, and what is taken out of its inputs."""

    estimator: Any
    removal: Removal
    fillers: dict[str, Any]

    def __call__(self, method: str, inputs: Any) -> Any:
        inputs = self.removal(inputs, self.fillers)
        with quoting("The estimator"):
            return getattr(self.estimator, method)(inputs)


@dataclass(frozen=True, eq=False)
class Wrapped:
    """The `estimator` is trained on X as it was `given`, which is of one `kind`, and on `y`. It has these `classes`.

    `inputs` is the same X in its `native` form.
    """

    estimator: Any
    given: Any
    inputs: Any
    y: np.ndarray
    classes: np.ndarray | None
    data: Dataset
    kind: Kind
    seed: int

    @classmethod
    def of(cls, *fields: Any) -> "Wrapped":
        """The plain fit comes first, so that it draws the random numbers that it would alone, and is checked."""
        wrapped = cls(*fields)
        wrapped._predicted_for(wrapped.plain, np.arange(min(len(wrapped.y), MIN_GROUP)))
        return wrapped

    @cached_property
    def plain(self) -> Trained:
        return self.fit(Repair(), np.arange(len(self.y)))

    def fit(self, repair: Repair, rows: np.ndarray) -> Trained:
        data, rng, parameter = self.data, np.random.default_rng([self.seed, 7]), weight_parameter(self.estimator)
        weights = None if data.weights is None else data.weights[rows]
        whole, own = repair.way == "none" and len(rows) == len(self.y), rows
        if repair.way != "none" and repair.weights is not None:
            weights = repair.weights[rows] * (1 if weights is None else weights)
        if weights is not None and ("thin" in repair.way or not parameter):
            chosen = (thinned if "thin" in repair.way else resampled)(weights, rng)
            # No class may be lost, or the estimator's classes would not be ours.
            kept = np.unique(data.labels[rows], return_index=True)[1]
            chosen = np.append(chosen, kept[~np.isin(data.labels[rows[kept]], data.labels[rows[chosen]])])
            rows, weights, whole = rows[chosen], None, False
        if whole:
            inputs = copied(self.given)
        else:
            inputs = taken(self.inputs, rows)
            for attribute in repair.attributes if "swap" in repair.way else ():
                known = data.target.strata[own], attribute.codes[own], data.domains[own], attribute.size
                moves = swap_moves(data.features[own], *known, rng.integers(len(own), size=len(own)))
                inputs = moved(inputs, moves[np.searchsorted(own, rows)])
            inputs = in_form_of(self.given, inputs)
        fillers = repair.removal.fillers(self.inputs)
        inputs, estimator = repair.removal(inputs, fillers), clone(self.estimator)
        with quoting("The estimator"), config_context(enable_metadata_routing=False):
            estimator.fit(inputs, self.y[rows], **({parameter: weights} if parameter and weights is not None else {}))
        return Trained(estimator, repair.removal, fillers)

    def predicted(self, trained: Trained, inputs: Any, count: int) -> np.ndarray:
        """[count] of classes' places, or of numbers."""
        answers = np.asarray(trained("predict", inputs))
        if answers.shape not in ((count,), (count, 1)):
            raise CausalShiftError(f"The estimator predicts the shape {list(answers.shape)} for {count:,} rows.")
        answers = answers.reshape(count)
        if self.classes is None:
            return answers.astype(float)
        if ((places := pd.Index(self.classes).get_indexer(answers)) < 0).any():
            raise CausalShiftError(f"The estimator predicts {answers[places < 0][0]}, which is no class of y.")
        return places

    def _predicted_for(self, trained: Trained, rows: np.ndarray) -> np.ndarray:
        return self.predicted(trained, in_form_of(self.given, taken(self.inputs, rows)), len(rows))

    @cached_property
    def _fold_of(self) -> np.ndarray:
        data = self.data
        return fold_numbers(data.groups, data.labels, data.trains, self.seed, FOLDS)

    def cross_fitted(self, repair: Repair) -> tuple[np.ndarray, Trained] | None:
        """Every row's prediction by a fit that did not see it, with the first fold's fit."""
        labels, fold_of, fits = self.data.labels, self._fold_of, []
        # Some estimators refuse to train with a class missing.
        always = np.bincount(labels)[labels] < FOLDS

        def predict(fold: int) -> np.ndarray:
            fits.append(self.fit(repair, np.flatnonzero((fold_of != fold) | always)))
            return self._predicted_for(fits[-1], np.flatnonzero(fold_of == fold))

        folds = ((np.flatnonzero(fold_of == fold), fold) for fold in range(FOLDS))
        try:
            return cross_fit(np.empty(len(labels), float if self.classes is None else int), folds, predict), fits[0]
        except CausalShiftError as error:
            what = f"The repair {repair.name!r} could not be tried."
            if repair.name == "none":
                what = "The estimator could not be cross-validated, so a linear model is judged in its place."
            notice(f"{what} {error}")
            return None

    @cached_property
    def judged(self) -> tuple[np.ndarray, Trained] | None:
        return self.cross_fitted(Repair())

    def askable(self) -> Asked | None:
        """The first fold's fit, about rows that it did not see."""
        if not self.judged:
            return None
        predicted, trained = self.judged

        def answer(inputs: Any, count: int) -> np.ndarray:
            return self.predicted(trained, in_form_of(self.given, inputs), count)[:, None]

        caller = Caller(answer, self.inputs, np.arange(len(self.y)), self.kind.name)
        rows = replace(self.data, trains=self._fold_of == self._fold_of.min()).sample(SAMPLE)
        return next(iter(askable(caller, [self.data], predicted[:, None], rows)), None)


@dataclass(frozen=True, eq=False)
class WrappedRecipe:
    """`trials` has each repair's balanced score, and `predicted` [n] are the winner's from cross-validation."""

    wrapped: Wrapped
    name: str
    repair: Repair
    predicted: np.ndarray | None
    trials: list[dict[str, Any]]
    deployment: Any

    @classmethod
    def of(cls, wrapped: Wrapped, deployment: Any, detection: Detection) -> "WrappedRecipe":
        """The repairs compete on the balanced score. Having none competes too, unless the user forces a finding."""
        data, found = wrapped.data, [each for each in detection.findings if each.outcome == "found"]
        if detection.settled:
            found = detection.repaired if detection.cut(CutOptions()).strength else []
        removal = Removal.of(found)
        others = [each for each in weighable(detection) if each in found and not each.removable]
        attributes = tuple(each.attribute(detection.table) for each in others)
        repairing = Repair(removal, attributes, weights_for(data, others, detection.table) if others else None)
        ways: list[Way] = ["none"] * (not attributes or not any(each.ruling for each in others))
        ways += ["reweight", "thin out"] if attributes else []
        ways += ["swap and reweight", "swap and thin out"] if attributes and data.has_latents else []
        repairs = [replace(repairing, way=way) for way in ways]
        if not (wrapped.judged and (attributes or removal.names)):
            repair = replace(repairing, way="reweight" if attributes else "none")
            predicted = wrapped.judged[0] if wrapped.judged else None
            return cls(wrapped, method_name(detection, repair.name != "none"), repair, predicted, [], deployment)

        weights = np.mean(
            [each.balanced_weights(data.labels) for each in attributes or [Attribute(0 * data.labels, 1)]], 0
        )
        ordinary, trials = data.target.score(wrapped.judged[0]).mean(), []
        best: tuple[float, Repair, np.ndarray] = -np.inf, Repair(), wrapped.judged[0]
        for repair in repairs:
            if not (fitted := wrapped.judged if repair.name == "none" else wrapped.cross_fitted(repair)):
                continue
            scores = data.target.score(fitted[0])
            score, cost = float(weights @ scores), float(ordinary - scores.mean())
            trials.append({"repair": repair.name, "score": score, "cost": cost})
            if score > best[0] and detection.overrides.allow(cost):
                best = score, repair, fitted[0]
        return cls(wrapped, method_name(detection, best[1].name != "none"), best[1], best[2], trials, deployment)

    @cached_property
    def model(self) -> Trained:
        wrapped = self.wrapped
        return wrapped.plain if self.repair.name == "none" else wrapped.fit(self.repair, np.arange(len(wrapped.y)))

    @cached_property
    def linear(self) -> LinearModel | None:
        wrapped, chances = self.wrapped, partial(self.model, "predict_proba")
        return as_linear(chances, wrapped.given, wrapped.inputs, wrapped.data, wrapped.kind)

    def cross_predicted(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.predicted is None else self.predicted[rows]

    def predicted_at(self, site: Site) -> np.ndarray:
        return self.wrapped.predicted(self.model, self.deployment, len(site.data))
