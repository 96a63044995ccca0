"""What the evaluate stage writes under reports/."""

from pathlib import Path

import pandas as pd

from causalshift.config.names import BASELINE, CAUSAL, FOR_DEPLOYMENT
from causalshift.data.store.csv_files import read_csv, write_csv
from causalshift.data.store.prepared import Split
from causalshift.evaluation.results import Results, by_seed, contradicting_file, deployment_file
from causalshift.files import atomic_folder, read_json, write_json, write_text
from causalshift.keys import slug
from causalshift.reports.summary import summary
from causalshift.reports.tables import documents
from causalshift.stages import layout

FORMAT = 1
RESULT_FIGURES = (
    *("seed", "n", "step", "val_accuracy", "score", "train_worst_group", "accuracy", "low", "high"),
    *("worst_group", "group_mean", "group_variance", "balanced_accuracy", "auroc", "ece"),
    *("primary", "shifted", "in_distribution", "saw_deployment"),
)


def predictions_file(split: Split, method: str, seed: int) -> Path:
    return Path(split.folder, f"{slug(method)}-seed-{seed}.csv")


def write_results(run: Results) -> None:
    both = [each.assign(saw_deployment=saw) for saw, each in enumerate((run.table, run.saw_deployment)) if len(each)]
    write_csv(pd.concat(both), layout.RESULTS)
    write_csv(run.groups, layout.REPORTS / "groups.csv")
    with atomic_folder(layout.REPORTS / "tables") as out:
        for name, text in documents(run.table).items():
            write_text(out / name, text)
        for found in run.splits:
            for name, rows in found.contradicting().items():
                write_csv(rows, out / contradicting_file(found.split, name), bom=True)
            if found.checked:
                write_csv(found.checked.table.round(6), out / deployment_file(found.split), bom=True)
    write_json(layout.VERDICT, {"format": FORMAT} | run.verdict)
    write_json(layout.REPORTS / "evaluation.json", {"format": FORMAT} | run.about)
    _write_for_dvc(run.headline, run.curves, run.verdict["ship"])
    write_text(layout.REPORTS / "summary.txt", summary(run))


def _write_for_dvc(results: pd.DataFrame, curves: pd.DataFrame, ship: str) -> None:
    """What `dvc metrics` and `dvc plots` read."""
    means = by_seed(results).groupby("method", sort=False)[["accuracy", "worst_group", "score"]].mean().round(4)
    figures = means.to_dict("index")
    chosen = {"method": ship, **figures[ship]}
    write_json(layout.REPORTS / "metrics.json", {"chosen": chosen} | figures | {"chosen": chosen})
    with atomic_folder(layout.REPORTS / "plots") as out:
        write_csv(means.reset_index(), out / "comparison.csv")
        write_csv(curves.round(6), out / "curves.csv")
        for name, method in (("chosen", ship), ("baseline", BASELINE if BASELINE in figures else CAUSAL)):
            curve = curves[curves["method"] == method].groupby("step")[["accuracy", "worst_group"]].mean()
            write_csv(curve.round(4).reset_index(), out / f"{name}.csv")


def read_results() -> Results:
    table = read_csv(layout.RESULTS, RESULT_FIGURES)
    apart = table["method"] == FOR_DEPLOYMENT
    return Results(
        table[~apart],
        read_csv(layout.REPORTS / "groups.csv", ("seed", "n", "correct", "accuracy", "low", "high")),
        read_csv(layout.REPORTS / "plots" / "curves.csv", ("seed", "step", "accuracy", "worst_group", "score")),
        read_json(layout.REPORTS / "evaluation.json", FORMAT),
        read_json(layout.VERDICT, FORMAT),
        saw_deployment=table[apart],
    )
