"""The two scikit-learn estimators."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from causalshift.api.estimator import SOLVER_STEPS, RobustEstimator
from causalshift.api.fitting import Repaired
from causalshift.api.subject import Subject
from causalshift.core.target import Numbers, from_logits
from causalshift.data.names import fold, tidy
from causalshift.errors import CausalShiftError
from causalshift.words import some

OTHER_WAYS = (
    "Nothing is ever pickled. Save `estimator_` by its own means: skops or skl2onnx for scikit-learn, and `save_model` "
    "for XGBoost and LightGBM's booster."
)


def _answers_with(method: str) -> Callable[[Any], bool]:
    def has(own: Any) -> bool:
        inner = getattr(own, "estimator_", own.estimator)
        return method == "predict_proba" if inner is None else hasattr(inner, method)

    return has


class RobustClassifier(ClassifierMixin, RobustEstimator):
    """A classifier that is repaired for the shortcuts that it finds in its training data.

    estimator     any scikit-learn classifier or pipeline; None is a logistic regression of embeddings or a table
    suspect       columns or phrases to test as metadata is, though they are inputs
    keep, force   findings, by name, to keep as fair evidence, and to repair whatever the evidence
    max_cost      the points of ordinary accuracy that a repair may cost
    class_weight  None, "balanced" or a weight for each class, as in scikit-learn
    kind          whether an array is a "table" or "embeddings"; None tells that from the array
    steps         the most iterations of the logistic regression's solver

    After `fit` it has `outcome_` (found, suspected, none or untestable), and `findings_` and `relies_on_` as an
    audit has them. With deployment data, `forecast_` is its accuracy there. With an estimator, `estimator_` is that
    fitted, `repair_` says what was done, and `trials_` has each repair's balanced score.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        suspect: Sequence[str] = (),
        keep: Sequence[str] = (),
        force: Sequence[str] = (),
        max_cost: float | None = None,
        class_weight: Any = None,
        kind: str | None = None,
        steps: int = SOLVER_STEPS,
        random_state: Any = 0,
    ) -> None:
        self.estimator, self.suspect, self.keep, self.force, self.max_cost = estimator, suspect, keep, force, max_cost
        self.class_weight, self.kind, self.steps, self.random_state = class_weight, kind, steps, random_state

    def _target(self, y: np.ndarray) -> tuple[np.ndarray, Sequence[str], None]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise CausalShiftError("y has one class, and a classifier needs two or more.")
        self._names = [tidy(str(each)) for each in self.classes_]
        if len(set(map(fold, self._names))) < len(self._names):
            raise CausalShiftError("y has classes that differ only in letter case or spaces. Spell each one way.")
        return codes, self._names, None

    def _class_weights(self, y: np.ndarray) -> np.ndarray | None:
        return (
            None if self.class_weight is None else compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        )

    def _keep(self, fitted: Repaired, subject: Subject) -> None:
        self._linear, self._method, self._reference = fitted.recipe.linear, fitted.recipe.name, fitted.reference
        self._rows = subject.rows[["label", "domain", "part"]].astype("category")

    @available_if(_answers_with("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """[n, K], in the order of `classes_`."""
        outputs = self._outputs("predict_proba", X)
        return outputs if hasattr(self, "estimator_") else softmax(outputs, 1)

    @available_if(_answers_with("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._outputs("decision_function", X)

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs("predict", X)
        return outputs if hasattr(self, "estimator_") else self.classes_[outputs.argmax(1)]

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write an export, which `causalshift predict` and `causalshift.load` read. `force` replaces an earlier one."""
        check_is_fitted(self)
        if self._linear is None:
            removed = self._model.removal.names
            raise CausalShiftError(
                f"An export holds a logistic regression of numbers, and this {type(self.estimator_).__name__} is none. "
                f"{OTHER_WAYS}{_still_removed(removed)}"
            )
        from causalshift.shipping.linear import export_linear  # an export is a network, so this imports torch

        said = "; ".join(f"{each['name']} ({each['ruling'] or each['outcome']})" for each in self.findings_)
        verdict = {"outcome": self.outcome_, "headline": f"Findings: {said or 'none'}."}
        made = {"method": self._method, "seed": self._seed, "rows": self._rows.astype(str), "verdict": verdict}
        made["reference"] = self._reference
        export_linear(folder := Path(folder).expanduser(), self._linear, self._kind, tuple(self._names), force, **made)
        return folder


class RobustRegressor(RegressorMixin, RobustEstimator):
    """A regressor that is repaired for the shortcuts that it finds in its training data.

    With no `estimator` it is a ridge regression. The other arguments and the attributes are `RobustClassifier`'s. Gaps
    and `forecast_` are in the target's units, and a point of `max_cost` is 2% of the error of guessing the median.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        suspect: Sequence[str] = (),
        keep: Sequence[str] = (),
        force: Sequence[str] = (),
        max_cost: float | None = None,
        kind: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator, self.suspect, self.keep, self.force, self.max_cost = estimator, suspect, keep, force, max_cost
        self.kind, self.random_state = kind, random_state

    def _target(self, y: np.ndarray) -> tuple[np.ndarray, Sequence[str], Numbers]:
        try:
            numbers = Numbers(y.astype(float))
        except ValueError as error:
            raise CausalShiftError(f"y must hold numbers: {error}. For classes, use RobustClassifier.") from error
        return numbers.labels, numbers.halves("y"), numbers

    def _keep(self, fitted: Repaired, subject: Subject) -> None:
        numbers = subject.data.numbers
        assert numbers is not None
        self._border, self._unit = numbers.border, numbers.unit

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs("predict", X)
        return outputs if hasattr(self, "estimator_") else from_logits(outputs, self._border, self._unit)

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Always refuses, and says what to use."""
        check_is_fitted(self)
        if not hasattr(self, "estimator_"):
            raise CausalShiftError(
                f"An export is a classifier, so {folder} cannot hold this. Fit RobustRegressor(estimator=...) with a "
                f"regressor of your own. {OTHER_WAYS}"
            )
        raise CausalShiftError(
            f"An export is a classifier, so {folder} cannot hold this. {OTHER_WAYS}"
            f"{_still_removed(self._model.removal.names)}"
        )


def _still_removed(names: Sequence[str]) -> str:
    return f" It was trained with {some(names)} blanked, so do the same to its inputs." if names else ""
