"""What the two estimators share: search the training data, and train with its shortcuts removed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from causalshift.api.deploying import Deployment, Site, readable, site_of
from causalshift.api.editing import text_places
from causalshift.api.fitting import Recipe, Repaired, fit_for
from causalshift.api.given import is_array, recognised, refuse_path, text_fields
from causalshift.api.indexes import Pairing
from causalshift.api.linear_recipe import LinearRecipe
from causalshift.api.subject import Subject, checked_names, keyed, subject_of, user_runtime
from causalshift.api.word_counts import WordCounts
from causalshift.api.wrapping import Trained, Wrapped, WrappedRecipe
from causalshift.config.base import naming_keys
from causalshift.config.data import DataOptions
from causalshift.config.shortcuts import EnvironmentOptions, NameOptions, Overrides
from causalshift.config.training import TrainOptions
from causalshift.core.target import Numbers
from causalshift.data.examples import Examples
from causalshift.data.forms import as_list, native
from causalshift.data.names import ONE_DOMAIN
from causalshift.data.readers.columns import usual_fields
from causalshift.data.readers.records import categorical_columns, frame_table, read_records
from causalshift.data.readers.vectors import vector_examples
from causalshift.data.unlabelled import require_rows
from causalshift.detect.finding import Detection
from causalshift.detect.naming import with_words
from causalshift.detect.probe import LinearProbe
from causalshift.detect.result import TOO_FEW, detect, has_enough
from causalshift.errors import CausalShiftError, notice
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.kinds.registry import kind_named

ENVIRONMENTS = "environments"
SOLVER_STEPS = 700


class _BadInput(CausalShiftError, ValueError, TypeError):
    """Also what scikit-learn and its users expect to catch."""


@contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except (CausalShiftError, ValueError, TypeError) as error:
        raise _BadInput(str(error).removeprefix("params.yaml: ")) from error


class RobustEstimator(BaseEstimator):
    estimator: Any
    suspect: Sequence[str]
    keep: Sequence[str]
    force: Sequence[str]
    max_cost: float | None
    kind: str | None
    random_state: Any

    def _target(self, y: np.ndarray) -> tuple[np.ndarray, Sequence[str], Numbers | None]:
        """Each row's place among some classes, their names, and the target itself if it is a number."""
        raise NotImplementedError

    def _class_weights(self, y: np.ndarray) -> np.ndarray | None:
        return None

    def _keep(self, fitted: Repaired, subject: Subject) -> None:
        """Store what only this kind of estimator needs."""

    def fit(self, X: Any, y: Any, environments: Any = None, sample_weight: Any = None, deployment: Any = None) -> Self:
        """`environments` [n], such as each row's site, are tested as a cue, and every link is compared across them.

        `sample_weight` [n] counts in training, and in no test. `deployment` is unlabelled data like X from where the
        model will be used. Links that have changed there are repaired, and those that hold are kept.
        """
        for name in [name for name in vars(self) if name.endswith("_") or name == "_model"]:
            delattr(self, name)
        with _as_bad_input():
            rulings = {"keep": self.keep, "force": self.force, "max_cost": self.max_cost}
            with naming_keys():
                overrides = Overrides.model_validate(rulings)
                asked = EnvironmentOptions.model_validate({"kind": self.kind, "columns": self.suspect})
                steps = TrainOptions(steps=getattr(self, "steps", SOLVER_STEPS)).steps
            if self.estimator is not None and not all(hasattr(self.estimator, each) for each in ("fit", "get_params")):
                raise CausalShiftError(f"estimator must be a scikit-learn one, and is {type(self.estimator).__name__}.")
            seed = int(check_random_state(self.random_state).randint(2**31))
            inputs = native(X)
            paired = Pairing(inputs, len(inputs) if _has_rows(inputs) else 0)
            kind, examples, y = self._examples(inputs, paired(native(y), "y"))
            domains = _domains(paired(native(environments), ENVIRONMENTS), len(y))
            weights = _weights(paired(native(sample_weight), "sample_weight"), len(y))
            columns = list(map(str, inputs.columns)) if isinstance(inputs, pd.DataFrame) and kind.bare_numbers else []
            examples.rows["domain"] = domains
            subject, site = self._searched(kind, examples, y, columns, asked, overrides, deployment)

            data, by_class, wrapped = subject.data, self._class_weights(y), None
            recipe: Callable[[Detection], Recipe]
            if self.estimator is None:
                recipe = partial(LinearRecipe.of, replace(data, weights=weights), by_class, seed, steps)
            else:
                if by_class is not None:
                    weights = by_class[data.labels] * (1 if weights is None else weights)
                classes = getattr(self, "classes_", None)
                weighted = replace(data, weights=weights)
                wrapped = Wrapped.of(self.estimator, X, inputs, y, classes, weighted, subject.kind, seed)
                recipe = partial(WrappedRecipe.of, wrapped, deployment)
            probe = LinearProbe(data, seed)
            detection = _detected(subject, wrapped, overrides, probe, asked.columns)
            # The user's estimator keeps its own threads.
            with nullcontext() if wrapped else threadpool_limits(1):
                fitted = fit_for(data, detection, site, recipe, probe)
                self._model, self._kind, self._seed = fitted.recipe.model, subject.kind, seed

        answers, self.outcome_ = fitted.detection.answers(), fitted.detection.outcome
        self.findings_, self.relies_on_ = answers["findings"], answers["relies_on"]
        self.forecast_ = fitted.checked.answer.model_dump() if fitted.checked else None
        if isinstance(fitted.recipe, WrappedRecipe):
            self.estimator_ = self._model.estimator
            self.repair_, self.trials_ = fitted.recipe.repair.name, fitted.recipe.trials
        self._keep(fitted, subject)
        return self

    def _searched(
        self,
        kind: Kind,
        examples: Examples,
        y: np.ndarray,
        columns: list[str],
        asked: EnvironmentOptions,
        overrides: Overrides,
        deployment: Any,
    ) -> tuple[Subject, Site | None]:
        """The data as the detector reads it. An array's `columns` may have names."""
        (codes, names, numbers), runtime = self._target(y), user_runtime()
        examples.rows["label"] = np.array(names)[codes]
        array_kind = checked_names(asked.columns, overrides, kind, examples, columns)
        there = None if deployment is None else Deployment(deployment).listed(kind, examples, columns)
        examples = keyed(kind, examples, runtime, skip_unreadable=False)
        embed = WordCounts if kind.reads_text else None
        subject = subject_of(kind, examples, embed, asked.kind or array_kind, columns, names)
        metadata = subject.data.metadata.rename(columns={"domain": ENVIRONMENTS})
        data = replace(subject.data, metadata=metadata, domain_name=ENVIRONMENTS)
        data, site = replace(data, numbers=numbers, word_counts=kind.reads_text), None
        if there:
            require_rows(len(np.unique(data.groups)), "X")
            there = readable(kind, there, examples, runtime, skip_unreadable=False)
            site = site_of(subject.kind, there, embed, list(data.spans))
        # Notes on how a table was read concern our own model alone.
        for note in [*(examples.notes if self.estimator is None else ()), *(there.notes if there else ())]:
            notice(note)
        return replace(subject, data=data), site

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = replace(get_tags(self.estimator).input_tags, pairwise=False)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _examples(self, X: Any, y: Any) -> tuple[Kind, Examples, np.ndarray]:
        """With `y` as an array. Only a user's own estimator can read texts, or an array with gaps or words."""
        name, read = "table" if isinstance(X, pd.DataFrame) and not is_array(X, self.kind) else "embeddings", X
        if self.estimator is not None and _has_rows(X) and len(X) and not _is_numbers(X):
            name, read = _for_wrapping(X, self.kind)
        elif isinstance(X, list | pd.Series) and any(isinstance(each, str) for each in list(X[:1])):
            raise CausalShiftError("X holds texts. Give an estimator that reads those, or give their embeddings.")
        if name == "embeddings":
            read, y = validate_data(self, X, y, dtype=np.float32)
            examples, kind = vector_examples(read, "X"), kind_named(name)()
            return kind.fitted(examples, DataOptions(source="X")), examples, y
        y = validate_data(self, np.zeros((len(X), 1)), y)[1]
        del self.n_features_in_
        if name == "table":
            validate_data(self, X, skip_check_array=True)
            examples = read_records(frame_table(read, "X"), DataOptions(), False, ())
            kind = kind_named(name).model_validate({"categorical": categorical_columns(read)})
            return kind.fitted(examples, DataOptions(source="X")), examples, y
        kind = kind_named(name)(fields=text_fields(read))
        return kind, kind.gather(read, refuse_path), y

    def _outputs(self, method: str, X: Any) -> Any:
        """Of that method of the user's estimator, or else our own model's logits [n, K]."""
        check_is_fitted(self)
        with _as_bad_input():
            if isinstance(self._model, Trained):
                return self._model(method, X)
            X = native(X)
            if self._kind.bare_numbers:
                X = validate_data(self, X, reset=False, dtype=np.float32)
            else:
                names = getattr(self, "feature_names_in_", None)
                frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, columns=names)
                examples = self._kind.gather(frame, refuse_path)
                X = self._kind.stacked(list(examples.items()))
                for note in examples.notes:
                    notice(note)
        # In float64, so that a row's answer does not depend on the others'.
        return self._model(X.astype(float))


def _is_numbers(X: Any) -> bool:
    """An array of them with no gap, which is checked as scikit-learn does."""
    return isinstance(X, np.ndarray) and X.dtype.kind in "biufc" and not np.isnan(X).any()


def _for_wrapping(X: Any, array_kind: str | None) -> tuple[str, Any]:
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "f":
        return "table", pd.DataFrame(X).add_prefix("x")
    if isinstance(X, pd.DataFrame) and not usual_fields(map(str, X)) and (prose := text_places(X)):
        return "text", X.iloc[:, prose[0]].tolist()
    name, read = recognised(X, array_kind)
    if name == "images":
        raise CausalShiftError("X holds images. Give their embeddings, or audit the model and train with its weights.")
    return name, read


def _domains(environments: Any, count: int) -> Any:
    if environments is None:
        return ONE_DOMAIN
    if len(values := as_list(environments, ENVIRONMENTS)) != count:
        raise CausalShiftError(f"X has {count:,} rows, and environments has {len(values):,}.")
    return list(map(str, values))


def _weights(given: Any, count: int) -> np.ndarray | None:
    if given is None:
        return None
    weights = check_array(
        np.full(count, given) if np.isscalar(given) else given, ensure_2d=False, dtype=float, input_name="sample_weight"
    )
    if weights.shape != (count,):
        raise CausalShiftError(f"X has {count:,} rows, and sample_weight has the shape {list(weights.shape)}.")
    if weights.min() < 0 or not weights.any():
        raise CausalShiftError("sample_weight must have no negative weight, and not be all zero.")
    return weights


def _detected(
    subject: Subject, wrapped: Wrapped | None, overrides: Overrides, probe: LinearProbe, suspects: Sequence[str]
) -> Detection:
    """A user's estimator is judged by its own answers, as in an audit."""
    data, runtime = subject.data, user_runtime()
    if not has_enough(data.groups, data.trains) or not data.labels.any():
        return Detection(notes=[TOO_FEW])
    predicted, model = (wrapped.judged[0], wrapped.askable()) if wrapped and wrapped.judged else (None, None)
    describers = subject.kind.describers(subject.originals, NameOptions(), runtime)
    with threadpool_limits(1):
        options, named = EnvironmentOptions(seed=probe.seed), [[name] for name in suspects]
        detection = detect(data, options, overrides, suspects=named, predicted=predicted, probe=probe, model=model)[0]
        return with_words(detection, subject.rows, describers, runtime.notify)


def _has_rows(inputs: Any) -> bool:
    return isinstance(inputs, list | tuple) or bool(getattr(inputs, "ndim", 0))
