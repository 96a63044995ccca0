"""The verdict and the results table, for a terminal."""

import textwrap

import pandas as pd

from causalshift.evaluation.results import Results, by_seed
from causalshift.stats.metrics import spread
from causalshift.words import counted

SHOWN = {"val_accuracy": "Validation", "score": "Score", "accuracy": "Test", "worst_group": "Worst group"}


def summary(run: Results) -> str:
    results, verdict, notes = run.headline, run.verdict, run.about["notes"]
    table = results_table(results, with_cost(results, SHOWN))
    widths = [max(len(name), int(table[name].str.len().max())) for name in table]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (table.columns, *table.to_numpy())]
    over = f"the mean ± standard deviation over {len(run.seeds)} seeds" if len(run.seeds) > 1 else "for one seed"
    splits = f", averaged over {counted(len(verdict['splits']), 'split')}" if len(verdict["splits"]) > 1 else ""
    legend = f"Accuracy in percent, {over}{splits}. Score is the balanced score on source validation data."
    # Lines that hold a command are left for the terminal to fold, so that they can be copied.
    blocks = [
        "\n".join(
            [f"Verdict: {verdict['headline']}", *(f"{title}: {line}" for title, line in verdict["answer"].items())]
        ),
        *(f"Warning: {warning}" for warning in verdict["warnings"]),
        "\n".join(lines),
        *(text if "`" in text else textwrap.fill(text, 100) for text in (legend, *verdict["sentences"])),
        "\n".join(f"{purpose}:\n  {command}" for purpose, command in verdict["commands"].items()),
        *(f"Note: {note}" if "`" in note else textwrap.fill(f"Note: {note}", 100) for note in notes),
    ]
    return "\n\n".join(blocks) + "\n"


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
