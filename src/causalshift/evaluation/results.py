"""All that a run found, as values. Any part may be absent, and nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from causalshift.config.names import ABLATION
from causalshift.data.names import in_order
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import Split
from causalshift.keys import slug
from causalshift.shortcuts.stored import SplitDetection

if TYPE_CHECKING:
    from causalshift.evaluation.checked import Checked
    from causalshift.evaluation.scoring import Scored
    from causalshift.inputs.kinds.base import Kind

COLUMNS = (
    "method",
    "holdout",
    "test_set",
    "seed",
    "selection",
    "n",
    "val_accuracy",
    "accuracy",
    "worst_group",
    "score",
)
GROUP_COLUMNS = (
    "method",
    "holdout",
    "seed",
    "part",
    "test_set",
    "by",
    "group",
    "n",
    "correct",
    "accuracy",
    "low",
    "high",
)


@dataclass
class SplitResults:
    """The detection, the cut and `predictions` (by method) are the first seed's. `swapped` are the cut's pixels.

    Deployment data was `checked`, and the detection `adjusted` for it.
    """

    split: Split
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    detection: SplitDetection | None = None
    between_seeds: dict[str, Any] = field(default_factory=dict)
    biases: list[dict[str, Any]] = field(default_factory=list)
    cut: dict[str, Any] = field(default_factory=dict)
    swapped: np.ndarray | None = None
    predictions: dict[str, pd.DataFrame] = field(default_factory=dict)
    checked: "Checked | None" = None
    adjusted: SplitDetection | None = None

    def contradicting(self) -> dict[str, pd.DataFrame]:
        """By each finding's name, the source rows that contradict it, the surest first."""
        found, table = {}, self.detection.table if self.detection else pd.DataFrame()
        for each in self.detection.findings if self.detection else ():
            cues = np.array(self.split.classes if each.points_to_class else each.values)[table[each.key("cue")]]
            rows = self.rows[["id", "label", "domain", "part"]].assign(
                **{"points_to" if each.points_to_class else "state": cues}
            )
            found[each.name] = rows.iloc[each.contradicting_rows(table)]
        return found


def contradicting_file(split: Split, name: str) -> str:
    """Under reports/tables."""
    return f"contradicting/{split.folder}/{slug(name)}.csv"


def deployment_file(split: Split) -> str:
    """Under reports/tables."""
    return f"deployment/{split.folder}.csv"


@dataclass
class Results:
    """`table` has a row for each fit, rule and test set. `galleries` holds pictures that were drawn elsewhere.

    The rows of the one method that `saw_deployment` inputs are kept apart from all the others.
    """

    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    about: dict[str, Any] = field(default_factory=dict)
    verdict: dict[str, Any] = field(default_factory=dict)
    dataset: dict[str, Any] = field(default_factory=dict)
    splits: list[SplitResults] = field(default_factory=list)
    kind: "Kind | None" = None
    originals: Store = field(default_factory=Store)
    galleries: dict[str, Any] = field(default_factory=dict)
    saw_deployment: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def of(cls, fits: Sequence["Scored"]) -> "Results":
        table = pd.DataFrame([row for fit in fits for row in fit.results]).astype({"auroc": float}).round(6)
        groups = pd.concat([fit.groups for fit in fits])[[*GROUP_COLUMNS]].round(6)
        return cls(table[[*dict.fromkeys([*COLUMNS, *table])]], groups, pd.concat([fit.curve for fit in fits]))

    @property
    def headline(self) -> pd.DataFrame:
        return headline_rows(self.table)

    @property
    def seeds(self) -> list[int]:
        return self.about["seeds"]

    def test_sets(self, split: Split) -> list[str | None]:
        """Named test sets have labels and groups of their own, so each is shown alone. None stands for all together."""
        names = self.table["test_set"][self.table["holdout"] == split.name]
        return [*in_order(names)] if self.about.get("named_tests") else [None]

    def verdict_of(self, split: Split) -> dict[str, Any]:
        return next(each for each in self.verdict["splits"] if each["holdout"] == split.name)


def headline_rows(results: pd.DataFrame) -> pd.DataFrame:
    """The rows of each method's own rule, on the test sets that are a shift. Older results hold no others."""
    return results[(results["primary"] == 1) & (results["shifted"] == 1)] if "primary" in results else results


def by_seed(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each method and seed: the mean over each split's test sets, then over splits."""
    figures = results.select_dtypes("number").columns.drop("seed")
    splits = results.groupby(["method", "seed", "holdout"], sort=False)[figures].mean()
    return splits.groupby(["method", "seed"], sort=False).mean().reset_index()


def compared(rows: pd.DataFrame, split: Split | None = None) -> pd.DataFrame:
    """The rows of one split or of all, without the ablation's."""
    rows = rows[~rows["method"].isin(ABLATION)]
    return rows[rows["holdout"] == split.name] if split else rows
