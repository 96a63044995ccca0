"""The page's tables on named biases: what each gives away, its models, what debiasing cost, and what it changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from causalshift.config.bias import PRIOR
from causalshift.config.names import ABLATION, BASELINE
from causalshift.data.names import in_order
from causalshift.data.store.csv_files import read_csv
from causalshift.data.store.prepared import Split, test_rows
from causalshift.data.store.texts import TextStore
from causalshift.keys import slug
from causalshift.reports.subjects import sample
from causalshift.reports.wording import by_seed, with_cost
from causalshift.stages import layout
from causalshift.stages.artifacts.biases import read_summary
from causalshift.stages.artifacts.evaluated import Evaluated
from causalshift.stats.metrics import spread

EXAMPLES, MOST_LETTERS = 6, 400
RESULTS = {"score": "Score", "accuracy": "Test"}
CHOICES = {"purest": "purest", "challenge": "best on challenge"}


def summaries(run: Evaluated, split: Split) -> list[dict[str, Any]]:
    """Each bias's but the prior's, which is what they are measured against."""
    return [read_summary(split, name) for name in run.biases if name != PRIOR]


def model_name(model: str) -> str:
    """Without this machine's folders."""
    return Path(model).name if Path(model).is_absolute() else model


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{100 * value:.1f}"


def given_away(run: Evaluated, split: Split) -> pd.DataFrame:
    found = summaries(run, split)

    def figures(judged: dict[str, Any] | None) -> list[str]:
        if judged is None:
            return ["n/a"] * 3
        return [_percent(judged["accuracy"]), _percent(judged["balanced"]), f"{judged['log_loss']:.3f}"]

    rows = [
        [each["name"], *(f"{each['rows'][name]:,}" for name in ("easy", "challenge")), *figures(each["given_away"])]
        for each in found
    ]
    rows += [["Class prior", "", "", *figures(each["prior"])] for each in found[:1]]
    return pd.DataFrame(rows, columns=["Bias", "Easy", "Challenge", "Accuracy", "Balanced", "Log loss"])


def capacity_results(run: Evaluated, split: Split, summary: dict[str, Any]) -> pd.DataFrame:
    """A row for each bias model and seed, from the first product of experts that trained beside that model."""
    seeds, entries = by_seed(run.results[run.results["holdout"] == split.name]), dict[str, str]()
    for name, each in run.debiased.items():
        if (each["objective"], each["bias"]) == ("poe", summary["name"]):
            entries.setdefault(
                summary["chosen"] if each["model"] is None else [*summary["models"]][each["model"]], name
            )
    found = seeds[seeds["method"].isin(entries.values())]
    return found.assign(model=found["method"].map({name: model for model, name in entries.items()}))


def capacity(run: Evaluated, split: Split, summary: dict[str, Any]) -> pd.DataFrame:
    results, figures, rows = capacity_results(run, split, summary), with_cost(run.results, RESULTS), []
    for model, judged in summary["models"].items():
        own = results[results["model"] == model]
        marks = [CHOICES[rule] for rule, chosen in summary["choices"].items() if chosen == model]
        rows.append(
            [
                *(
                    model_name(model),
                    _percent(judged["easy"]),
                    _percent(judged["challenge"]),
                    _percent(judged["accuracy"]),
                ),
                *(f"{judged['log_loss']:.3f}", ", ".join(marks), next(iter(own["method"]), "none")),
                *(spread(own[name]) for name in figures),
            ]
        )
    titles = ["Bias model", "Easy", "Challenge", "All", "Log loss", "Choice", "Entry", *figures.values()]
    return pd.DataFrame(rows, columns=titles)


def gains_and_costs(run: Evaluated) -> pd.DataFrame | None:
    """Each method's accuracy on each test set with its lead over ERM, where there are sets of both kinds."""
    rows = run.every_row[(run.every_row["primary"] == 1) & ~run.every_row["method"].isin(ABLATION)]
    if rows["shifted"].nunique() < 2:
        return None
    cells = rows.groupby(["test_set", "method", "seed"])["accuracy"].mean()
    methods, columns = list(rows["method"].unique()), []
    for shifted, kind in enumerate(("in distribution", "shifted")):
        for name in in_order(rows["test_set"][rows["shifted"] == shifted]):
            seeds = cells[name].groupby("method")
            columns.append(seeds.agg(spread).rename(f"{name} ({kind})"))
            if BASELINE in methods:
                leads = (100 * (seeds.mean() - seeds.mean()[BASELINE])).map("{:+.1f}".format)
                columns.append(leads.mask(leads.index == BASELINE, "").rename("Against ERM"))
    return pd.concat(columns, axis=1).reindex(methods).rename_axis("Method").reset_index(allow_duplicates=True)


@dataclass(frozen=True)
class Changes:
    """Against ERM, for one seed. `fixed` and `broke` are samples for `method`: key, test_set, label, before, after."""

    counts: pd.DataFrame
    method: str
    fixed: pd.DataFrame
    broke: pd.DataFrame


def changes(run: Evaluated, split: Split) -> Changes | None:
    """The examples are the shipped method's if that is debiased, or else the first debiased one's."""
    ran = set(run.results["method"][run.results["holdout"] == split.name])
    methods = [name for name in run.debiased if name in ran]
    if not methods or BASELINE not in ran:
        return None

    def predictions(method: str) -> pd.DataFrame:
        return read_csv(layout.REPORTS / "predictions" / split.folder / f"{slug(method)}-seed-{run.seeds[0]}.csv")

    keys = test_rows(layout.PREPARED, split)[["test_set", "id", "key"]]
    plain = predictions(BASELINE).rename(columns={"prediction": "before"}).merge(keys, how="left")
    counts, changed = [], {}
    for method in methods:
        rows = plain.assign(after=predictions(method)["prediction"])
        was, now = rows["before"] == rows["label"], rows["after"] == rows["label"]
        changed[method] = rows[now & ~was], rows[was & ~now]
        for name, size in rows["test_set"].value_counts().sort_index().items():
            fixed, broke = ((each["test_set"] == name).sum() for each in changed[method])
            counts.append([method, name, f"{size:,}", f"{fixed:,}", f"{broke:,}"])
    ship = run.verdict_of(split)["ship"]
    real = [name for name in methods if run.debiased[name]["bias"] != PRIOR] or methods
    method = ship if ship in real else real[0]
    table = pd.DataFrame(counts, columns=["Method", "Test set", "Examples", "Fixed", "Broke"])
    return Changes(table, method, *map(_shown, changed[method]))


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    """A seeded sample in which test sets and labels take turns."""
    rows = sample(rows, len(rows))
    turns = rows.groupby(["test_set", "label"]).cumcount()
    return rows.loc[turns.sort_values(kind="stable").index[:EXAMPLES]].sort_values(["test_set", "label"])


def _shortened(text: str) -> str:
    return text[:MOST_LETTERS] + "…" * (len(text) > MOST_LETTERS)


def examples(rows: pd.DataFrame, method: str) -> pd.DataFrame:
    store = TextStore(layout.PREPARED)
    cells = [
        [row.test_set, *map(_shortened, texts), row.label, row.before, row.after]
        for row, texts in zip(rows.itertuples(), store.take(rows["key"]), strict=True)
    ]
    return pd.DataFrame(cells, columns=["Test set", *store.fields, "Label", BASELINE, method])
