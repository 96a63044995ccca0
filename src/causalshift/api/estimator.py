"""A scikit-learn classifier that searches its training data for shortcuts, and trains with them removed."""

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from causalshift.api.fitting import ENVIRONMENTS, fit_robustly
from causalshift.api.given import as_list, is_embeddings
from causalshift.api.subject import TRAIN
from causalshift.config.base import naming_keys
from causalshift.config.data import DataOptions
from causalshift.config.shortcuts import Rulings
from causalshift.config.training import TrainOptions
from causalshift.data.examples import Examples
from causalshift.data.names import ONE_DOMAIN, fold, tidy
from causalshift.data.readers.records import frame_table, read_records
from causalshift.data.readers.vectors import vector_examples
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.registry import kind_named
from causalshift.networks.model import save_model
from causalshift.reports.wording import listed_findings
from causalshift.shipping.card import Facts
from causalshift.shipping.export import write_export
from causalshift.shipping.folder import Header, Origin
from causalshift.shipping.inputs import Reading, list_inputs
from causalshift.shipping.replacing import check_destination


class _BadInput(CausalShiftError, ValueError, TypeError):
    """Also what scikit-learn and its users expect to catch."""


@contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except (CausalShiftError, ValueError, TypeError) as error:
        raise _BadInput(str(error).removeprefix("params.yaml: ")) from error


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier of embeddings or of a data frame's rows, repaired for the shortcuts that it finds.

    keep, force   findings, by name, to keep as fair evidence, and to repair whatever the evidence
    max_cost      the points of ordinary accuracy that a repair may cost
    steps         of training; small data gets fewer

    After `fit` it has `outcome_` (found, suspected, none or untestable) and `findings_`, as verdict.json has them.
    """

    def __init__(
        self,
        *,
        keep: Sequence[str] = (),
        force: Sequence[str] = (),
        max_cost: float | None = None,
        steps: int = TRAIN.steps,
        random_state: Any = 0,
    ) -> None:
        self.keep, self.force, self.max_cost, self.steps, self.random_state = keep, force, max_cost, steps, random_state

    def fit(self, X: Any, y: Any, environments: Any = None) -> Self:
        """`environments` [n], such as each row's site, are tested first, and the model is chosen to do well in all."""
        with _as_bad_input():
            with naming_keys():
                rulings = Rulings.model_validate({"keep": self.keep, "force": self.force, "max_cost": self.max_cost})
                steps = TrainOptions(steps=self.steps).steps
            seed = int(check_random_state(self.random_state).randint(2**31))
            examples, name = self._examples(X, y, environments)
        kind = kind_named(name)().fitted(examples, DataOptions(source="X"))
        source, finding, chosen, self._model = fit_robustly(kind, examples, rulings, steps, seed)
        # In float64, so that a row's answer does not depend on the others'.
        self._precise = copy.deepcopy(self._model).double()
        self.outcome_, self.findings_ = finding.outcome, listed_findings(finding)
        self._order = pd.Index(source.split.classes).get_indexer(self._names)
        self._rows = source.rows[["label", "domain", "part"]].astype("category")
        self._header = Header(
            causalshift=version("causalshift"),
            classes=source.split.classes,
            kind=source.inputs.kind,
            backbone=None,
            origin=Origin(method=chosen[0], holdout=source.split.name, seed=seed, selection=chosen[1], refit=False),
        )
        return self

    def _examples(self, X: Any, y: Any, environments: Any) -> tuple[Examples, str]:
        if tabular := isinstance(X, pd.DataFrame) and not is_embeddings(X):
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
        examples.rows = examples.rows.assign(label=np.array(self._names)[codes], domain=ONE_DOMAIN)
        if environments is not None:
            if len(values := as_list(environments, "environments")) != len(y):
                raise CausalShiftError(f"X has {len(y):,} rows, and environments has {len(values):,}.")
            if len(set(names := list(map(str, values)))) > 1:
                examples.rows[META + ENVIRONMENTS] = names
        return examples, "table" if tabular else "embeddings"

    def predict_proba(self, X: Any) -> np.ndarray:
        """[n, K], in the order of `classes_`."""
        check_is_fitted(self)
        with _as_bad_input():
            if (kind := self._header.kind).name == "table":
                frame = (
                    X
                    if isinstance(X, pd.DataFrame)
                    else pd.DataFrame(X, columns=getattr(self, "feature_names_in_", None))
                )
                X = kind.stacked(list(list_inputs(frame, self._header, Reading()).items()))
            else:
                X = validate_data(self, X, reset=False, dtype=np.float32)
        model = self._precise
        with torch.no_grad():
            logits = model.classify(model.norm(model.project(model.trunk.scale(torch.from_numpy(X.astype(float))))))
        return logits.softmax(1).numpy()[:, self._order]

    def predict(self, X: Any) -> np.ndarray:
        places = self.predict_proba(X).argmax(1)
        return self.classes_[places]

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write an export, which `causalshift predict` and `causalshift.load` read. `force` replaces an earlier one."""
        check_is_fitted(self)
        check_destination(folder := Path(folder).expanduser(), force)
        said = "; ".join(f"{each['name']} ({each['ruling'] or each['outcome']})" for each in self.findings_)
        verdict = {"outcome": self.outcome_, "headline": f"Findings: {said or 'none'}."}
        facts = Facts("RobustClassifier.fit", self._rows.astype(str), pd.DataFrame({"method": []}), None, {}, verdict)
        with TemporaryDirectory() as scratch:
            save_model(self._model, Path(scratch))
            write_export(folder, Path(scratch), None, self._header, facts, None)
        return folder
