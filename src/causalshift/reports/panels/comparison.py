"""The methods side by side, and the ablation of the causal model."""

from collections.abc import Iterator

import pandas as pd
from markupsafe import Markup

from causalshift.config.names import ABLATION, BASELINE, CAUSAL, CHAIN
from causalshift.data.names import in_order
from causalshift.evaluation.results import Results, by_seed, compared
from causalshift.reports import charts
from causalshift.reports.blocks import Block, Panel, Table, Text, drawn
from causalshift.reports.summary import results_table, with_cost
from causalshift.reports.tables import rule_tables
from causalshift.stats.metrics import spread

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
ROW_LINES = {
    ("encoder",): "The network's code must also rebuild the input",
    ("encoder", "disentangle"): "As I, and the code must hold the input's independent factors",
    ("encoder", "dag"): "As I, and it must hold the principal components that a graph marks as causal",
    ("encoder", "disentangle", "dag"): "As II, for only the factors that the graph marks as causal",
    ("encoder", "dag", "counterfactual"): "As III, and the prediction must stay when the shortcuts are changed",
    CHAIN: "As IV, and the prediction must stay when the shortcuts are changed",
}
MODULES = {"encoder": "M1", "disentangle": "M2", "dag": "DAG", "counterfactual": "CR"}
CHARTED = {"score": "Balanced score (source)", "accuracy": "Test accuracy", "worst_group": "Test worst group"}
LEGEND = Markup(
    "In percent{spread}. <b>Validation</b>, <b>Score</b> and the worst group <b>in training</b> come from source data, "
    "and the rest from test data. The balanced score is validation accuracy with every pair of class and environment "
    "weighing the same. <b>Balanced</b> is the mean over classes. Groups are by {groups}, and <b>Group SD</b> is the "
    "root of the variance between them. <b>ECE</b> is the calibration error. <b>Selection</b> is how checkpoints were "
    "chosen; <i>oracle</i> marks settings that were chosen on test data."
)


def panels(run: Results) -> Iterator[Panel]:
    if not run.table.empty:
        yield Panel("comparison", "Comparison", list(_comparison(run)))


def _comparison(run: Results) -> Iterator[Block]:
    rows, ship, several = compared(run.headline), run.verdict["ship"], len(run.seeds) > 1
    chart = charts.methods_chart(by_seed(rows), with_cost(rows, CHARTED), ship)
    caption = "Bars are means and dots are seeds. The method to ship is orange, and test data had no say in it."
    if (top := by_seed(rows).groupby("method")["score"].mean()).max() > top[ship]:
        caption += f" {top.idxmax()} has a higher score: see “Why this verdict”."
    yield drawn("", "comparison", chart, "Comparison", caption)
    groups = " and ".join(run.about["groups"]) + " unless a test set names its own" * bool(run.about.get("named_tests"))
    legend = LEGEND.format(spread=", as the mean ± standard deviation over seeds" * several, groups=groups)
    table = results_table(rows.assign(group_spread=rows["group_variance"] ** 0.5), with_cost(rows, FIGURES))
    yield Table(table, legend, marked=ship)

    own = compared(run.table[run.table["primary"] == 1])
    if own["shifted"].nunique() > 1:
        caption = (
            "In percent, with the lead over ERM in points. What a method loses in distribution is the cost of what it "
            "gains under shift."
        )
        yield Table(gains_and_costs(own), caption, "Accuracy in and out of distribution", ship)
    elif own["test_set"].nunique() > 1:
        table = own.groupby(["test_set", "method"])["accuracy"].agg(spread).unstack(fill_value="n/a")
        table = table.reindex(index=in_order(table.index), columns=own["method"].unique())
        yield Table(table.rename_axis("Test set").reset_index(allow_duplicates=True), title="Accuracy on each test set")
    caption = f"Test accuracy in percent{', as the mean ± standard error over seeds' * several}."
    for title, table in list(rule_tables(run.table))[1:]:
        yield Table(table, f"{caption} This rule has no say in the verdict.", title)


def gains_and_costs(rows: pd.DataFrame) -> pd.DataFrame:
    """Each method's accuracy on each test set with its lead over ERM."""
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


def ablation(run: Results) -> Iterator[Panel]:
    if run.table.empty:
        return
    rows, blocks = run.headline, list[Block]([Text("The ablation is switched off.")])
    if rows["method"].isin(ABLATION).any():
        rows = pd.concat([rows[rows["method"].isin(ABLATION)], rows[rows["method"] == CAUSAL]])
        table = results_table(rows, dict(list(FIGURES.items())[:5])).drop(columns="Selection")
        modules = [ABLATION.get(name, run.about["chain"]) for name in table["Method"]]
        table.insert(1, "Modules", [" + ".join(MODULES[name] for name in names) for names in modules])
        if run.about.get("on_factors"):
            table.insert(2, "What it is", [ROW_LINES[tuple(names)] for names in modules])
        caption = (
            "M1 is the latent embedding, M2 variational disentangling, DAG the NOTEARS graph and CR the counterfactual "
            "contrast. Each row is a fit of its own, with the whole step budget."
        )
        chart = charts.methods_chart(by_seed(rows), CHARTED, None)
        blocks = [drawn("", "ablation", chart, "Ablation", "Bars are means and dots are seeds."), Table(table, caption)]
    yield Panel("ablation", "Ablation of the causal model", blocks)
