"""The page's tables, as text."""

from typing import Any

import pandas as pd

from causalshift.config.names import ABLATION
from causalshift.data.names import in_order
from causalshift.data.store.prepared import Split
from causalshift.reports.tables import rule_tables
from causalshift.reports.wording import results_table, with_cost
from causalshift.stages.artifacts.environments import read_finding
from causalshift.stages.artifacts.evaluated import Evaluated
from causalshift.stats.metrics import spread, wilson_interval

MOST_ROWS = 25
FIGURES = {
    "val_accuracy": "Validation",
    "score": "Score",
    "accuracy": "Test",
    "balanced_accuracy": "Balanced",
    "worst_group": "Worst group",
    "train_worst_group": "In training",
    "group_mean": "Group mean",
    "group_spread": "Group SD",
    "auroc": "AUROC",
    "ece": "ECE",
}
MODULES = {"encoder": "M1", "disentangle": "M2", "dag": "DAG", "counterfactual": "CR"}


def comparison(results: pd.DataFrame) -> pd.DataFrame:
    compared = results[~results["method"].isin(ABLATION)]
    return results_table(compared.assign(group_spread=compared["group_variance"] ** 0.5), with_cost(compared, FIGURES))


def ablation(run: Evaluated) -> pd.DataFrame | None:
    rows = run.results[run.results["method"].isin(ABLATION)]
    if rows.empty:
        return None
    rows = pd.concat([rows, run.results[run.results["method"] == "causal"]])
    table = results_table(rows, dict(list(FIGURES.items())[:5])).drop(columns="Selection")
    modules = [ABLATION.get(name, run.about["chain"]) for name in table["Method"]]
    table.insert(1, "Modules", [" + ".join(MODULES[name] for name in names) for names in modules])
    return table


def by_test_set(run: Evaluated) -> pd.DataFrame | None:
    """Test accuracy with a row for each test set, where there are several."""
    results = run.every_row[~run.every_row["method"].isin(ABLATION) & (run.every_row["primary"] == 1)]
    if results["test_set"].nunique() < 2:
        return None
    table = results.groupby(["test_set", "method"])["accuracy"].agg(spread).unstack(fill_value="n/a")
    table = table.reindex(index=in_order(table.index), columns=results["method"].unique())
    return table.rename_axis("Test set").reset_index(allow_duplicates=True)


def by_rule(run: Evaluated) -> list[tuple[str, pd.DataFrame]]:
    """A table for each of `search.rules`."""
    return list(rule_tables(run.every_row))[1:]


def by_group(run: Evaluated, split: Split, part: str, by: str, test_set: str | None = None) -> tuple[pd.DataFrame, int]:
    """Each group's accuracy and interval under each method, worst first, and how many groups were left out."""
    rows = run.groups[(run.groups["holdout"] == split.name) & ~run.groups["method"].isin(ABLATION)]
    rows = rows[(rows["part"] == part) & (rows["by"] == by)]
    rows = rows if test_set is None else rows[rows["test_set"] == test_set]
    summed = rows.groupby(["group", "method", "seed"])[["n", "correct"]].sum().groupby(["group", "method"]).mean()
    summed["accuracy"] = summed["correct"] / summed["n"]
    first = summed.xs(rows["method"].iloc[0], level="method").sort_values("accuracy", kind="stable")
    shown = summed.loc[first.index[:MOST_ROWS]]
    low, high = wilson_interval(shown["correct"], shown["n"])
    cells = [
        f"{100 * a:.1f} ({100 * b:.0f}–{100 * c:.0f})" for a, b, c in zip(shown["accuracy"], low, high, strict=True)
    ]
    table = pd.Series(cells, shown.index).unstack().reindex(first.index[:MOST_ROWS], columns=rows["method"].unique())
    table.insert(0, "Examples", first["n"].map("{:,.0f}".format), allow_duplicates=True)
    table = table.fillna("n/a").rename_axis(by.capitalize()).reset_index(allow_duplicates=True)
    return table, len(first) - len(table)


def diagnosis(split: Split, seed: int) -> pd.DataFrame:
    rows = [
        (each["column"], each["environments"], f"{each['share']:.1%}", each["grain"])
        for each in read_finding(split, seed)["diagnosis"]
    ]
    return pd.DataFrame(rows, columns=["Column", "Environments", "Risk explained", "As environments"])


def counts(dataset: dict[str, Any]) -> tuple[pd.DataFrame, int]:
    """The largest classes by domain, and how many classes were left out."""
    cells = pd.DataFrame(dataset["counts"], columns=["domain", "label", "n"])
    table = cells.pivot_table("n", "label", "domain", "sum", 0)
    shown = table.loc[in_order(table.sum(axis=1).nlargest(MOST_ROWS).index), in_order(table.columns)]
    return shown.map("{:,}".format).rename_axis("Class").reset_index(allow_duplicates=True), len(table) - len(shown)
