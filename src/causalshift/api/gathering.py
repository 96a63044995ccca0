"""From the search of each target to all that an audit reports: its record, its page and its tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalshift.detect.finding import OUTCOMES
from causalshift.evaluation.audited import Audited
from causalshift.evaluation.checked import Checked, recorded
from causalshift.reports import audit_answer, audit_page, deployment_words, several_labels


@dataclass(frozen=True)
class Gathered:
    """`record` is audit.json's content. Some lines are printed `first`, and those on how the data was `read` last."""

    record: dict[str, Any]
    page: str
    examples: pd.DataFrame
    deployment: pd.DataFrame | None
    first: list[str]
    read: list[tuple[str, str]]


def forecast_lines(checked: Checked | None) -> list[str]:
    if not checked:
        return []
    lines = deployment_words.lines(checked.check, checked.how_to_label).items()
    return [deployment_words.forecast(checked.check), *(f"{title}: {line}" for title, line in lines)]


def gathered(parts: Sequence[Audited]) -> Gathered:
    if parts[0].target:
        return _of_several(parts)
    run = parts[0]
    table = run.checked.table if run.checked else None
    read = audit_answer.reading_lines(run)
    return Gathered(_record(run), audit_page.page(run), run.examples, table, forecast_lines(run.checked), read)


def _record(run: Audited) -> dict[str, Any]:
    return {
        "task": "regression" if run.numeric else "classification",
        "outcome": run.outcome,
        "headline": audit_answer.headline(run),
        "answer": audit_answer.lines(run),
        "model": "stand-in" if run.stand_in else "given",
        "examples": len(run.examples),
        **({"accuracy": None, "mean_error": run.mean_error} if run.numeric else {"accuracy": run.accuracy}),
        "could_miss": run.detection.missed,
        **run.detection.answers(),
        "asked": [each.model_dump(mode="json", by_alias=True) for each in run.detection.asked],
        "comparison": run.comparison.model_dump(mode="json") if run.comparison else None,
        **recorded(run.checked.check if run.checked else None),
        "warnings": run.warnings,
        "notes": run.notes + run.reading.notes,
        "reading": asdict(run.reading),
    }


def _of_several(parts: Sequence[Audited]) -> Gathered:
    """Every entry of a list gains the `target` that it is of, and `targets` has each label's own figures."""
    parts = several_labels.strongest_first(given := parts)
    records = {str(each.target): _record(each) for each in parts}
    own_keys = ("outcome", "headline", "accuracy", "could_miss", "comparison", "forecast", "deployment")
    record: dict[str, Any] = next(iter(records.values())) | {
        "task": "multilabel",
        "outcome": several_labels.outcome(parts),
        "headline": several_labels.headline(parts),
        "answer": several_labels.lines(parts),
        "accuracy": float(np.mean([each.accuracy for each in parts])),
        "could_miss": max(each.detection.missed or 1 for each in parts),
        "comparison": _joint_comparison(records),
        "forecast": several_labels.forecast(parts),
        "deployment": None,
        "warnings": several_labels.merged(parts, [each.warnings for each in parts]),
        "notes": several_labels.merged(parts, [each.notes for each in parts]) + parts[0].reading.notes,
        "targets": {each.target: {key: records[str(each.target)][key] for key in own_keys} for each in given},
    }
    for key in ("findings", "relies_on", "tested", "asked"):
        record[key] = [{"target": name, **entry} for name, own in records.items() for entry in own[key]]
    record["findings"].sort(key=lambda each: OUTCOMES.index(each["outcome"]))

    examples = _side_by_side([(each, each.examples) for each in given], ["id"])
    deployment = None
    if checked := [(each, each.checked) for each in given if each.checked]:
        # One order has to serve every label, so it is that of the least sure forecast.
        ranked = max(
            (own for _, own in checked), key=lambda own: own.check.forecast.high - own.check.forecast.low
        ).table
        shared = [name for name in ranked if name not in ("prediction", "chance_right")]
        deployment = _side_by_side(
            [(each, own.table.assign(label_rank=ranked["label_rank"])) for each, own in checked], shared
        )
    first, read = several_labels.forecast_lines(parts), audit_answer.reading_lines(parts[0])
    return Gathered(record, several_labels.page(parts), examples, deployment, first, read)


def _joint_comparison(records: dict[str, dict[str, Any]]) -> dict[str, Any] | None:
    own = {name: record["comparison"] for name, record in records.items() if record["comparison"]}
    if not own:
        return None
    means = {key: float(np.mean([each[key] for each in own.values()])) for key in ("before", "after", "cost", "error")}
    return means | {"changes": [{"target": name, **change} for name, each in own.items() for change in each["changes"]]}


def _side_by_side(tables: Sequence[tuple[Audited, pd.DataFrame]], shared: Sequence[str]) -> pd.DataFrame:
    """Each label's own columns are called LABEL.prediction and so on, and hold its classes as 0 and 1."""
    columns = [tables[0][1][list(shared)]]
    for run, table in tables:
        ticks = {name: (table[name] == run.target).astype(int) for name in ("label", "prediction") if name in table}
        columns.append(table.drop(columns=list(shared)).assign(**ticks).add_prefix(f"{run.target}."))
    return pd.concat(columns, axis=1)
