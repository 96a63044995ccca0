"""The results as papers print them, in Markdown and LaTeX: a table for each selection rule, a column a test set."""

import re
from collections.abc import Iterator

import pandas as pd

from causalshift.config.names import ORACLE
from causalshift.data.names import in_order, tidy
from causalshift.stats.metrics import spread

RULES = {
    "swad": "SWAD: weights averaged in a window chosen on source validation",
    "leave_one_out": "Leave-one-domain-out: draw and step chosen on source domains left out in turn",
    ORACLE: "Oracle: last checkpoint, draw chosen on a part of the test domain",
}
OWN_RULE = "Training-domain validation: each method's train.select"
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
}


def accuracy_table(results: pd.DataFrame) -> pd.DataFrame:
    """The mean is over the sets that are out of distribution, for the seeds that have them all."""
    several = results.groupby("test_set")["holdout"].nunique().max() > 1
    results = results.assign(column=results["test_set"] + (" without " + results["holdout"] if several else ""))
    cells = results.pivot(index=["method", "seed"], columns="column", values="accuracy")
    shifted = in_order(results["column"][results["shifted"] == 1])
    cells = cells[[*in_order(set(cells) - set(shifted)), *shifted]]
    if len(shifted) > 1:
        cells.insert(len(cells.columns), "Mean", cells[shifted].mean(axis=1, skipna=False), allow_duplicates=True)
    methods = results["method"].unique()
    rows = [[name, *(spread(values, error=True) for _, values in cells.loc[name].items())] for name in methods]
    return pd.DataFrame(rows, columns=["Method", *cells.columns])


def rule_tables(results: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each rule's title and table. A method whose very settings were chosen on test data is marked in all."""
    own = results["primary"] == 1
    chosen_on_test = results["method"].isin(results["method"][own & (results["selection"] == ORACLE)])
    results = results.assign(method=results["method"].mask(chosen_on_test, results["method"] + " (oracle)"))
    yield OWN_RULE, accuracy_table(results[own])
    for rule, title in RULES.items():
        if (rows := ~own & results["selection"].str.startswith(rule)).any():
            yield title, accuracy_table(results[rows])


def markdown(table: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", tidy(cell)) for cell in cells) + " |"

    return "\n".join(map(line, [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]))


def latex(table: pd.DataFrame, caption: str) -> str:
    """It needs the booktabs package."""

    def text(cell: str) -> str:
        return "".join(_LATEX.get(character, character) for character in tidy(cell))

    head, *body = (" & ".join(map(text, row)) + r" \\" for row in [table.columns, *table.to_numpy()])
    tabular = [rf"\begin{{tabular}}{{l{'c' * (table.shape[1] - 1)}}}", r"\toprule", head, r"\midrule", *body]
    around = [r"\begin{table}", r"\centering", rf"\caption{{{text(caption)}}}"]
    return "\n".join([*around, *tabular, r"\bottomrule", r"\end{tabular}", r"\end{table}"])


def documents(results: pd.DataFrame) -> dict[str, str]:
    """Their text, by file name."""
    seeds, tables = results["seed"].nunique(), list(rule_tables(results))
    legend = "Test accuracy in percent, " + (f"mean ± standard error of {seeds} seeds." if seeds > 1 else "one seed.")
    blocks = {
        "results.md": [legend, *(f"## {title}\n\n{markdown(table)}" for title, table in tables)],
        "results.tex": [r"% \usepackage{booktabs}", *(latex(table, f"{title}. {legend}") for title, table in tables)],
    }
    return {name: "\n\n".join(parts) + "\n" for name, parts in blocks.items()}
