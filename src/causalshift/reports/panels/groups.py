"""Accuracy by group, where the shipped model goes wrong, and how training went."""

from collections.abc import Iterator

import pandas as pd

from causalshift.data.store.prepared import Split
from causalshift.evaluation.results import Results, compared
from causalshift.keys import slug
from causalshift.reports import charts
from causalshift.reports.blocks import Panel, Picture, Table, drawn
from causalshift.stats.metrics import wilson_interval

MOST_ROWS = 25
GROUPINGS = (("test", "group"), ("test", "class"), ("val", "environment"), ("val", "domain"))


def panels(run: Results) -> Iterator[Panel]:
    for split in (each.split for each in run.splits if not run.groups.empty):
        tables = [
            by_group(compared(run.groups, split), part, by, test_set)
            for part, by in GROUPINGS
            for test_set in (run.test_sets(split) if part == "test" else [None])
        ]
        yield Panel("groups", "Groups, mistakes and training", [*tables, *_training(run, split)], split.name)


def by_group(rows: pd.DataFrame, part: str, by: str, test_set: str | None) -> Table:
    """Each group's accuracy and interval under each method, worst first."""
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
    caption = "Worst first; the mean over seeds, with a 95% interval for that many examples."
    caption += f" The other {hidden:,} are in groups.csv." if (hidden := len(first) - len(table)) else ""
    title = f"{'Test' if part == 'test' else 'Validation'} accuracy by {by}" + f": {test_set}" * bool(test_set)
    return Table(table, caption, title, fold="open" if by == "group" else "closed")


def _training(run: Results, split: Split) -> Iterator[Picture]:
    ship = run.verdict_of(split)["ship"]
    details = [each for each in run.about["details"] if (each["method"], each["holdout"]) == (ship, split.name)]
    caption = f"Test examples, seed {run.seeds[0]}. A dot's area follows the number of examples at that confidence."
    for name in run.test_sets(split):
        chart = charts.errors_chart([each for each in details if name in (None, each["test_set"])])
        stem, where = (f"errors-{slug(name)}", f" on {name}") if name else ("errors", "")
        yield drawn(split.name, stem, chart, f"Where {ship} goes wrong{where}", caption)
    curves = compared(run.curves, split)
    steps = compared(run.headline, split).groupby("method")["step"].agg(list).to_dict()
    caption = (
        "Source validation data; bands run from the lowest seed to the highest. A worst group that falls while the "
        "mean holds is a small group being overfitted."
    )
    yield drawn(split.name, "curves", charts.curves_chart(curves, steps), "Validation curves", caption)
