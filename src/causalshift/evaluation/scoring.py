"""One stored fit on one split: its predictions, its rows of the tables, and its validation curves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from causalshift import layout
from causalshift.data.store import Split, test_rows
from causalshift.environments.stored import read_environments
from causalshift.evaluation.metrics import group_table, summarise
from causalshift.networks.model import Model, load_model
from causalshift.training.inputs import Inputs, group_names, load_source
from causalshift.training.selection import group_accuracies
from causalshift.training.stored import StoredFit

# The worst group in training is measured on the first so many rows of each group.
TRAINING_ROWS_A_GROUP = 500
KEPT = ("n", "accuracy", "low", "high", "balanced_accuracy", "auroc", "ece")


@dataclass(frozen=True)
class Scored:
    """`val_correct` and `weights` follow the validation rows, and the next two the test rows, set by set."""

    method: str
    seed: int
    selection: str
    val_correct: np.ndarray
    weights: np.ndarray
    test_correct: np.ndarray
    test_weights: np.ndarray
    results: list[dict[str, Any]]
    groups: pd.DataFrame
    curve: pd.DataFrame
    details: list[dict[str, Any]]
    warnings: list[str]

    @property
    def score(self) -> float:
        return float(self.weights @ self.val_correct)


class Scorer:
    """Holds one split's rows and inputs for all of its fits."""

    def __init__(self, split: Split, columns: tuple[str, ...]) -> None:
        self.split, self.source, self.test = split, load_source(split), test_rows(layout.PREPARED, split)
        self.inputs, self.val = Inputs(self.test["key"]), self.source.val.numpy()
        self.source_groups, self.test_groups = (group_names(rows, columns) for rows in (self.source.rows, self.test))
        train = self.source_groups.iloc[self.source.train.numpy()]
        self.train = torch.tensor(train.groupby(train).head(TRAINING_ROWS_A_GROUP).index.to_numpy())

    def score(self, fit: StoredFit, selection: str) -> tuple[Scored, pd.DataFrame]:
        """The scores, and every test example's prediction."""
        model, validation, record = load_model(fit.folder), fit.validation(), fit.record()
        probabilities = self.inputs.map(model).double().softmax(1).numpy()
        predictions = self.test[["id", "test_set", "domain", "label"]].assign(
            prediction=np.array(self.split.classes, object)[probabilities.argmax(1)],
            confidence=probabilities.max(1).round(6),
        )
        correct = (predictions["prediction"] == predictions["label"]).to_numpy()
        environments = read_environments(self.split, fit.seed).iloc[self.val]
        weights = environments["weight"].to_numpy()
        val_correct = validation["predictions"] == self.source.labels.numpy()[self.val]

        who = {"method": fit.method, "holdout": self.split.name, "seed": fit.seed}
        shared = {"selection": selection, "val_accuracy": val_correct.mean(), "score": weights @ val_correct}
        shared |= {"train_worst_group": self._training_worst(model), "step": record["chosen"]["step"]}
        val_groupings = {
            "domain": self.source.rows["domain"].iloc[self.val],
            "group": self.source_groups.iloc[self.val],
            "environment": environments["environment"],
        }
        tables = [_tables(val_correct, val_groupings).assign(part="val", test_set="")]
        results, details, warnings = [], [], list(record["warnings"])
        for name, places in self.test.groupby("test_set").indices.items():
            rows = self.test.iloc[places]
            summary = summarise(rows["label"], probabilities[places], self.split.classes)
            groupings = {"domain": rows["domain"], "class": rows["label"], "group": self.test_groups.iloc[places]}
            tables.append(_tables(correct[places], groupings).assign(part="test", test_set=name))
            by_group = tables[-1]["accuracy"][tables[-1]["by"] == "group"]
            spread = {"worst_group": by_group.min(), "group_mean": by_group.mean()}
            spread["group_variance"] = by_group.var(ddof=0)
            results.append(who | {"test_set": name} | shared | spread | {key: summary[key] for key in KEPT})
            details.append(who | {"test_set": name} | {key: summary[key] for key in ("reliability", "confusion")})
            if summary["one_class"]:
                warnings.append(f"It predicts one class for everything in {name}.")
        curve = self._curve(record, validation["correct"], weights).assign(**who)
        each_set = 1 / self.test.groupby("test_set")["id"].transform("size").to_numpy()
        groups = pd.concat(tables).assign(**who)
        return Scored(
            fit.method,
            fit.seed,
            selection,
            val_correct,
            weights,
            correct,
            each_set,
            results,
            groups,
            curve,
            details,
            warnings,
        ), predictions

    def _training_worst(self, model: Model) -> float:
        correct = self.source.inputs.map(model, self.train).argmax(1) == self.source.labels[self.train]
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
