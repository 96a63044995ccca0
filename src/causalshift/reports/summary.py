"""The verdict and the results table, as plain text."""

import textwrap

import pandas as pd

from causalshift.config.names import BASELINE
from causalshift.evaluation.results import Results, by_seed
from causalshift.stats.metrics import spread
from causalshift.words import IN_FULL, counted

SHOWN = {"val_accuracy": "Validation", "score": "Score", "accuracy": "Test", "worst_group": "Worst group"}


def summary(run: Results) -> str:
    """The screen that a run ends with, and under `IN_FULL` all the rest."""
    verdict, notes = run.verdict, run.about["notes"]
    table = results_table(run.headline, with_cost(run.headline, SHOWN))
    leading = table[table["Method"].isin([BASELINE, verdict["ship"], verdict["best"]])]
    over = f"the mean ± standard deviation over {len(run.seeds)} seeds" if len(run.seeds) > 1 else "for one seed"
    splits = f", averaged over {counted(len(verdict['splits']), 'split')}" if len(verdict["splits"]) > 1 else ""
    legend = f"Accuracy in percent, {over}{splits}. Score is the balanced score on source validation data."
    answer = {"Verdict": verdict["headline"], **verdict["answer"]}
    blocks = [
        "\n".join(f"{title}: {line}" for title, line in answer.items()),
        *(f"Warning: {warning}" for warning in verdict["warnings"]),
        _aligned(leading.drop(columns="Selection").rename(columns={"Method": "Accuracy, %"})),
        IN_FULL,
        _aligned(table),
        *map(_folded, [legend, *verdict["sentences"]]),
        "\n".join(f"{purpose}:\n  {command}" for purpose, command in verdict["commands"].items()),
        *(_folded(f"Note: {note}") for note in notes),
    ]
    return "\n\n".join(blocks) + "\n"


def _aligned(table: pd.DataFrame) -> str:
    widths = [max(len(name), int(table[name].str.len().max())) for name in table]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (table.columns, *table.to_numpy()))


def _folded(text: str) -> str:
    """A line that holds a command is left for the terminal to fold, so that it can be copied."""
    return text if "`" in text else textwrap.fill(text, 100)


def with_cost(results: pd.DataFrame, figures: dict[str, str]) -> dict[str, str]:
    """The figures' titles, with accuracy in distribution just before the test accuracy where both were measured."""
    if "in_distribution" not in results or results["in_distribution"].isna().all():
        return figures
    titles = list(figures.items())
    titles.insert(list(figures).index("accuracy"), ("in_distribution", "In distribution"))
    return dict(titles)


def results_table(results: pd.DataFrame, figures: dict[str, str]) -> pd.DataFrame:
    """A row of text for each method, with the `figures` columns under their titles."""
    table = by_seed(results).groupby("method", sort=False)[list(figures)].agg(spread).rename(columns=figures)
    rules = results.groupby("method", sort=False)["selection"].agg(lambda rules: ", ".join(sorted(set(rules))))
    fits = results.drop_duplicates(["method", "holdout", "seed"])["method"].value_counts()
    rules += fits.map(lambda count: f" (only {count} of {fits.max()} fits)" if count < fits.max() else "")[rules.index]
    return table.assign(Selection=rules).rename_axis("Method").reset_index()
