"""What the evaluate stage wrote, read back for the charts and the page."""

from typing import Any

from causalshift.data.names import in_order
from causalshift.data.store.csv_files import read_csv
from causalshift.data.store.prepared import Split, read_splits
from causalshift.data.store.texts import holds_text
from causalshift.files import read_json
from causalshift.reports.wording import headline_rows
from causalshift.stages import layout
from causalshift.stages.evaluate import FORMAT

RESULT_FIGURES = (
    *("seed", "n", "step", "val_accuracy", "score", "train_worst_group", "accuracy", "low", "high"),
    *("worst_group", "group_mean", "group_variance", "balanced_accuracy", "auroc", "ece"),
    *("primary", "shifted", "in_distribution"),
)


class Evaluated:
    def __init__(self) -> None:
        folder = layout.REPORTS
        self.splits = read_splits(layout.PREPARED)
        self.about, self.verdict = (read_json(folder / name, FORMAT) for name in ("evaluation.json", "verdict.json"))
        self.seeds: list[int] = self.about["seeds"]
        self.biases: list[str] = self.about.get("biases", [])
        self.debiased: dict[str, dict[str, Any]] = self.about.get("debiased", {})
        self.reads_text = holds_text(layout.PREPARED)
        self.every_row = read_csv(folder / "results.csv", RESULT_FIGURES)
        self.results = headline_rows(self.every_row)
        self.groups = read_csv(folder / "groups.csv", ("seed", "n", "correct", "accuracy", "low", "high"))
        self.curves = read_csv(folder / "plots" / "curves.csv", ("seed", "step", "accuracy", "worst_group", "score"))

    def test_sets(self, split: Split) -> list[str | None]:
        """Named test sets have labels and groups of their own, so each is shown alone. None stands for all together."""
        names = self.every_row["test_set"][self.every_row["holdout"] == split.name]
        return [*in_order(names)] if self.about.get("named_tests") else [None]

    def verdict_of(self, split: Split) -> dict[str, Any]:
        return next(each for each in self.verdict["splits"] if each["holdout"] == split.name)
