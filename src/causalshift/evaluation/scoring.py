"""One stored fit on one split: its predictions, its rows of the tables, and its validation curves."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from causalshift.config.base import Names
from causalshift.config.data import DataOptions
from causalshift.config.names import ORACLE
from causalshift.data.set_aside import by_quota
from causalshift.evaluation.validated import Validated, fits_in, validated
from causalshift.execution.jobs import run_jobs
from causalshift.execution.runtime import Runtime, one_thread
from causalshift.inputs.source import HeldOut, Inputs, group_names
from causalshift.methods.study import Study
from causalshift.methods.trained import Chosen, Trained
from causalshift.networks.model import Model
from causalshift.stats.metrics import group_table, merge_classes, summarise
from causalshift.training.fitted import Fitted
from causalshift.training.selection import group_accuracies

# The worst group in training is measured on the first so many rows of each group.
TRAINING_ROWS_A_GROUP, TUNED_ROWS_A_GROUP = 500, 50
KEPT = ("n", "accuracy", "low", "high", "balanced_accuracy", "auroc", "ece")


@dataclass(frozen=True)
class Scored(Validated):
    """With the test results. `test_correct` and `test_weights` follow the test rows, set by set.

    `results` has rows for `search.rules` too. All else is about the method's own rule. Related rows share a code
    in `test_units`. `one_class` names the test sets in which it predicts one class for everything.
    """

    test_correct: np.ndarray
    test_weights: np.ndarray
    results: list[dict[str, Any]]
    groups: pd.DataFrame
    curve: pd.DataFrame
    details: list[dict[str, Any]]
    warnings: list[str]
    predictions: pd.DataFrame
    test_units: np.ndarray | None = None
    one_class: list[str] = field(default_factory=list)

    @property
    def in_distribution(self) -> np.ndarray:
        """The test rows that are in distribution, where others are not."""
        return self.test_weights == 0


class Predictions(NamedTuple):
    """A model's on one test set: its `places` among the rows, and `probabilities` [n, K] of `classes`."""

    test_set: str
    places: np.ndarray
    probabilities: np.ndarray
    classes: tuple[str, ...]

    @property
    def predicted(self) -> np.ndarray:
        return np.array(self.classes, object)[self.probabilities.argmax(1)]


class Scorer:
    """Holds one split's rows and inputs for all of its fits.

    Under the oracle rule a part of each test set chooses, as in DomainBed, and every rule is scored on the rest.
    """

    def __init__(
        self, study: Study, held: HeldOut, data: DataOptions, groups: Names, oracle: bool, device: str
    ) -> None:
        self.study, self.split, self.source, test = study, study.split, study.source(), held.rows
        self.named, self.columns, self.device = data.tests, groups, device
        choosing = np.zeros(len(test), bool)
        for places in test.groupby("test_set").indices.values() if oracle else ():
            rows = test.iloc[places]
            choosing[places] = by_quota(rows, rows["key"], data.val_fraction, f"{data.seed} oracle", 1)
        self.choosing, self.test = test[choosing].reset_index(drop=True), test[~choosing].reset_index(drop=True)
        self.inputs, self.val = held.inputs.of(self.test["key"]), self.source.val.numpy()
        self.source_groups = group_names(self.source.rows, self.columns)
        train = self.source_groups.iloc[self.source.train.numpy()]
        most = TUNED_ROWS_A_GROUP if self.inputs.tuned else TRAINING_ROWS_A_GROUP
        self.train = torch.tensor(train.groupby(train).head(most).index.to_numpy())
        # Beside named test sets, the one from the source's own data shows the cost of a gain and is no shift.
        in_distribution = {name for name, each in self.named.items() if each.in_distribution} | (
            {"test"} if self.named else set()
        )
        self.in_distribution = in_distribution if set(self.test["test_set"]) - in_distribution else set()

    def score(self, fit: Chosen, selection: str) -> Scored:
        scored = self._score(fit, selection, primary=True)
        for rule, several in fit.rules.items():
            best = max(several, key=self._oracle_accuracy) if len(several) > 1 else several[0]
            name = f"{rule}, {ORACLE}" if selection == ORACLE != rule else rule
            scored.results.extend(self._score(replace(fit, folder=best.folder), name, primary=False).results)
        return scored

    def _predict(self, model: Model, rows: pd.DataFrame, inputs: Inputs) -> list[Predictions]:
        probabilities = inputs.map(model, device=self.device).double().softmax(1).numpy()
        merges = {name: each.merge for name, each in self.named.items()}
        return [
            Predictions(name, places, *merge_classes(probabilities[places], self.split.classes, merges.get(name, {})))
            for name, places in rows.groupby("test_set").indices.items()
        ]

    def _oracle_accuracy(self, fitted: Fitted) -> float:
        if self.choosing.empty:
            return 0.0
        sets = self._predict(fitted.model(self.device), self.choosing, self.inputs.of(self.choosing["key"]))
        labels = self.choosing["label"].to_numpy()
        shifted = [each for each in sets if each.test_set not in self.in_distribution]
        return sum(float((each.predicted == labels[each.places]).mean()) for each in shifted)

    def _score(self, fit: Chosen, selection: str, primary: bool) -> Scored:
        model, validation, record = fit.model(self.device), fit.validation(), fit.record()
        sets = self._predict(model, self.test, self.inputs)
        said, confidence = np.empty(len(self.test), object), np.empty(len(self.test))
        for each in sets:
            said[each.places], confidence[each.places] = each.predicted, each.probabilities.max(1)
        predictions = self.test[["id", "test_set", "domain", "label"]].assign(
            prediction=said, confidence=confidence.round(6)
        )
        correct = (predictions["prediction"] == predictions["label"]).to_numpy()
        in_distribution = [correct[places].mean() for name, places, *_ in sets if name in self.in_distribution]
        environments = self.study.detection(fit.seed).table.iloc[self.val]
        checked = validated(self.study, fit, selection)
        val_correct, weights = checked.val_correct, checked.weights

        who = {"method": fit.method, "holdout": self.split.name, "seed": fit.seed}
        shared = {"selection": selection, "val_accuracy": val_correct.mean(), "score": weights @ val_correct}
        shared |= {
            "train_worst_group": self._training_worst(model) if primary else np.nan,
            "step": record["chosen"]["step"],
        }
        last = {"primary": int(primary), "in_distribution": np.mean(in_distribution) if in_distribution else np.nan}
        val_groupings = {
            "domain": self.source.rows["domain"].iloc[self.val],
            "group": self.source_groups.iloc[self.val],
            "environment": environments["environment"],
        }
        tables = [_tables(val_correct, val_groupings).assign(part="val", test_set="")]
        results, details, one_class = [], [], []
        for name, places, probabilities, classes in sets:
            rows = self.test.iloc[places]
            summary = summarise(rows["label"], probabilities, classes)
            columns = self.named[name].groups if name in self.named else ()
            groupings = {
                "domain": rows["domain"],
                "class": rows["label"],
                "group": group_names(rows, columns or self.columns),
            }
            tables.append(_tables(correct[places], groupings).assign(part="test", test_set=name))
            by_group = tables[-1]["accuracy"][tables[-1]["by"] == "group"]
            spread = {"worst_group": by_group.min(), "group_mean": by_group.mean()}
            spread["group_variance"] = by_group.var(ddof=0)
            results.append(who | {"test_set": name} | shared | spread | {key: summary[key] for key in KEPT} | last)
            results[-1]["shifted"] = int(name not in self.in_distribution)
            details.append(who | {"test_set": name} | {key: summary[key] for key in ("reliability", "confusion")})
            if summary["one_class"]:
                one_class.append(name)
        curve = self._curve(record, validation["correct"], weights).assign(**who)
        each_set = 1 / self.test.groupby("test_set")["id"].transform("size").to_numpy()
        each_set *= ~self.test["test_set"].isin(self.in_distribution).to_numpy()
        groups = pd.concat(tables).assign(**who)
        answers = val_correct, weights, correct, each_set
        test_units = pd.factorize(self.test.get("unit", self.test["key"]))[0]
        described = results, groups, curve, details, record["warnings"], predictions
        return Scored(
            fit.method, fit.seed, selection, *answers, *described, test_units, one_class, val_units=checked.val_units
        )

    def _training_worst(self, model: Model) -> float:
        correct = self.source.inputs.map(model, self.train, self.device).argmax(1) == self.source.labels[self.train]
        return group_table(correct.numpy(), self.source_groups.iloc[self.train.numpy()])["accuracy"].min()

    def _curve(self, record: dict[str, Any], correct: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
        groups = pd.factorize(self.source_groups.iloc[self.val])[0]
        return pd.DataFrame(
            {
                "step": [check["step"] for check in record["checks"]],
                "accuracy": correct.mean(1),
                "worst_group": [group_accuracies(each, groups).min() for each in correct],
                "score": correct @ weights,
            }
        )


def _tables(correct: np.ndarray, groupings: dict[str, pd.Series]) -> pd.DataFrame:
    return pd.concat([group_table(correct, groups).assign(by=by) for by, groups in groupings.items()])


def score_methods(
    methods: Sequence[Trained], study: Study, scorer: Callable[[bool, str], Scorer], runtime: Runtime
) -> dict[str, list[Scored]]:
    """One split's fits, by method. `scorer(oracle, device)` reads the test rows where they are needed."""
    fits = [each for method in methods for each in fits_in(method, study)]
    oracle = any(ORACLE in fit.rules for fit, _ in fits)
    if study.source().inputs.heavy:  # running it over the test sets is a job of its own
        names = [f"evaluate {fit.method} (seed {fit.seed}, held out: {fit.holdout})" for fit, _ in fits]
        scores = run_jobs(lambda *job: scorer(oracle, runtime.device).score(*job), fits, runtime, "evaluate", names)
    else:
        with one_thread():
            scores = list(itertools.starmap(scorer(oracle, "cpu").score, fits))
    return {name: list(own) for name, own in itertools.groupby(scores, lambda scored: scored.method)}
