"""A scikit-learn classifier that searches its training data for shortcuts, and trains with them removed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from causalshift.api.deploying import Deployment, readable, site_of
from causalshift.api.fitting import detected, fit_for
from causalshift.api.given import is_array
from causalshift.api.indexes import Pairing
from causalshift.api.subject import checked_names, keyed, subject_of, user_runtime
from causalshift.config.base import naming_keys
from causalshift.config.data import DataOptions
from causalshift.config.shortcuts import EnvironmentOptions, NameOptions, Overrides
from causalshift.config.training import TrainOptions
from causalshift.data.examples import Examples
from causalshift.data.forms import as_list, native
from causalshift.data.names import ONE_DOMAIN, fold, tidy
from causalshift.data.readers.records import categorical_columns, frame_table, read_records
from causalshift.data.readers.vectors import vector_examples
from causalshift.data.unlabelled import require_rows
from causalshift.detect.naming import with_words
from causalshift.errors import CausalShiftError, notice
from causalshift.inputs.kinds.registry import kind_named

ENVIRONMENTS = "environments"


class _BadInput(CausalShiftError, ValueError, TypeError):
    """Also what scikit-learn and its users expect to catch."""


@contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except (CausalShiftError, ValueError, TypeError) as error:
        raise _BadInput(str(error).removeprefix("params.yaml: ")) from error


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A logistic regression of embeddings or of a table's rows, repaired for the shortcuts that it finds.

    suspect       columns to test as metadata is, though they are inputs
    keep, force   findings, by name, to keep as fair evidence, and to repair whatever the evidence
    max_cost      the points of ordinary accuracy that a repair may cost
    class_weight  None, "balanced" or a weight for each class, as in scikit-learn
    kind          whether an array is a "table" or "embeddings"; None tells that from the array
    steps         the most iterations of the solver

    After `fit` it has `outcome_` (found, suspected, none or untestable), and `findings_` and `relies_on_` as an
    audit has them. With deployment data, `forecast_` is its accuracy there.
    """

    def __init__(
        self,
        *,
        suspect: Sequence[str] = (),
        keep: Sequence[str] = (),
        force: Sequence[str] = (),
        max_cost: float | None = None,
        class_weight: Any = None,
        kind: str | None = None,
        steps: int = 700,
        random_state: Any = 0,
    ) -> None:
        self.suspect, self.keep, self.force, self.max_cost = suspect, keep, force, max_cost
        self.class_weight, self.kind, self.steps, self.random_state = class_weight, kind, steps, random_state

    def fit(self, X: Any, y: Any, environments: Any = None, *, deployment: Any = None) -> Self:
        """`environments` [n], such as each row's site, are tested as a cue, and every link is compared across them.

        `deployment` is unlabelled data like X from where the model will be used. Links that have changed there are
        repaired, and those that hold are kept.
        """
        for name in [name for name in vars(self) if name.endswith("_") or name == "_model"]:
            delattr(self, name)
        with _as_bad_input(), threadpool_limits(1):
            with naming_keys():
                overrides = Overrides.model_validate(
                    {"keep": self.keep, "force": self.force, "max_cost": self.max_cost}
                )
                asked = EnvironmentOptions.model_validate({"kind": self.kind, "columns": self.suspect})
                steps = TrainOptions(steps=self.steps).steps
            seed, runtime = int(check_random_state(self.random_state).randint(2**31)), user_runtime()
            X = native(X)
            examples, name, codes = self._examples(X, y, environments)
            weights = None
            if self.class_weight is not None:
                weights = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_[codes])
            typed = {"categorical": categorical_columns(X)} if name == "table" else {}
            kind = kind_named(name).model_validate(typed).fitted(examples, DataOptions(source="X"))
            columns = list(map(str, X.columns)) if isinstance(X, pd.DataFrame) and kind.bare_numbers else []
            array_kind = checked_names(asked.columns, overrides, kind, examples, columns)
            there = None if deployment is None else Deployment(deployment).listed(kind, examples, columns)
            examples = keyed(kind, examples, runtime, skip_unreadable=False)
            subject = subject_of(kind, examples, None, asked.kind or array_kind, columns, self._names)
            metadata = subject.data.metadata.rename(columns={"domain": ENVIRONMENTS})
            data = replace(subject.data, metadata=metadata, domain_name=ENVIRONMENTS)
            site = None
            if there:
                require_rows(len(np.unique(data.groups)), "X")
                there = readable(kind, there, examples, runtime, skip_unreadable=False)
                site = site_of(subject.kind, there, None, list(data.spans)).data
                examples.notes += there.notes
            detection = detected(data, overrides, seed, asked.columns)
        describers = subject.kind.describers(subject.originals, NameOptions(), runtime)
        with threadpool_limits(1):
            detection = with_words(detection, subject.rows, describers, runtime.notify)
            fitted = fit_for(data, detection, site, weights, seed, steps)
        self._model, self._method, self._reference, detection = (
            fitted.model,
            fitted.method,
            fitted.reference,
            fitted.detection,
        )
        self.forecast_ = fitted.forecast.model_dump() if fitted.forecast else None
        self.outcome_, self._kind, self._seed = detection.outcome, subject.kind, seed
        answers = detection.answers()
        self.findings_, self.relies_on_ = answers["findings"], answers["relies_on"]
        for note in examples.notes:
            notice(note)
        self._rows = subject.rows[["label", "domain", "part"]].astype("category")
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _examples(self, X: Any, y: Any, environments: Any) -> tuple[Examples, str, np.ndarray]:
        """With the name of their kind, and each label's place in `classes_`."""
        paired = Pairing(X, len(X) if isinstance(X, pd.DataFrame | np.ndarray | list) and np.ndim(X) else 0)
        y, environments = paired(native(y), "y"), paired(native(environments), ENVIRONMENTS)
        if tabular := isinstance(X, pd.DataFrame) and not is_array(X, self.kind):
            y = validate_data(self, np.zeros((len(X), 1)), y)[1]
            validate_data(self, X, skip_check_array=True)
            examples = read_records(frame_table(X, "X"), DataOptions(), False, ())
        else:
            X, y = validate_data(self, X, y, dtype=np.float32)
            examples = vector_examples(X, "X")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise CausalShiftError("y has one class, and a classifier needs two or more.")
        self._names = [tidy(str(each)) for each in self.classes_]
        if len(set(map(fold, self._names))) < len(self._names):
            raise CausalShiftError("y has classes that differ only in letter case or spaces. Spell each one way.")
        domains: Any = ONE_DOMAIN
        if environments is not None:
            if len(values := as_list(environments, ENVIRONMENTS)) != len(y):
                raise CausalShiftError(f"X has {len(y):,} rows, and environments has {len(values):,}.")
            domains = list(map(str, values))
        examples.rows = examples.rows.assign(label=np.array(self._names)[codes], domain=domains)
        return examples, "table" if tabular else "embeddings", codes

    def predict_proba(self, X: Any) -> np.ndarray:
        """[n, K], in the order of `classes_`."""
        check_is_fitted(self)
        with _as_bad_input():
            X = native(X)
            if self._kind.bare_numbers:
                X = validate_data(self, X, reset=False, dtype=np.float32)
            else:
                names = getattr(self, "feature_names_in_", None)
                frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, columns=names)
                examples = self._kind.gather(frame, _no_path)
                X = self._kind.stacked(list(examples.items()))
                for note in examples.notes:
                    notice(note)
        # In float64, so that a row's answer does not depend on the others'.
        return softmax(self._model(X.astype(float)), 1)

    def predict(self, X: Any) -> np.ndarray:
        places = self.predict_proba(X).argmax(1)
        return self.classes_[places]

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write an export, which `causalshift predict` and `causalshift.load` read. `force` replaces an earlier one."""
        from causalshift.shipping.linear import export_linear  # an export is a network, so this imports torch

        check_is_fitted(self)
        said = "; ".join(f"{each['name']} ({each['ruling'] or each['outcome']})" for each in self.findings_)
        verdict = {"outcome": self.outcome_, "headline": f"Findings: {said or 'none'}."}
        made = {"method": self._method, "seed": self._seed, "rows": self._rows.astype(str), "verdict": verdict}
        made["reference"] = self._reference
        export_linear(folder := Path(folder).expanduser(), self._model, self._kind, tuple(self._names), force, **made)
        return folder


def _no_path(path: Path) -> Examples:
    raise AssertionError("a data frame names no file")
