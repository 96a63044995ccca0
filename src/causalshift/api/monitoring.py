"""`monitor`: the audit's check of deployment data, against the reference that an export carries."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from causalshift.api.deploying import readable
from causalshift.api.gathering import Gathered, forecast_lines
from causalshift.api.result import Audit
from causalshift.api.subject import ItemStore, user_runtime
from causalshift.config.shortcuts import NameOptions
from causalshift.data.examples import WARNING, Examples
from causalshift.data.store.prepared import META
from causalshift.data.unlabelled import require_rows, without_labels
from causalshift.deployment.check import Check, check
from causalshift.deployment.naming import with_parted_words
from causalshift.deployment.shift import Shift
from causalshift.deployment.stored import load_reference
from causalshift.detect.finding import Detection
from causalshift.errors import CausalShiftError
from causalshift.evaluation.audited import Reading
from causalshift.evaluation.checked import Checked, recorded
from causalshift.inputs.dataset import unlabelled_of
from causalshift.reports import audit_page, deployment_words, finding_words
from causalshift.shipping.folder import MONITOR

HOW_TO_LABEL = "They are in deployment.csv. `causalshift evaluate` scores the model on labelled data."
NO_CUE = "A shortcut is suspected. The rows are harder than they were, with no drift, and no cue could be blamed."


def monitor(folder: Path, listed: Examples, name: str, device: str, skip_unreadable: bool, namer: str | None) -> Audit:
    """For an export that `check_monitored` has passed, and examples that were listed by its header."""
    reference, runtime = load_reference(folder / MONITOR), user_runtime()
    require_rows(len(listed), name)
    listed = without_labels(listed, [META + column for column in reference.columns])
    listed.rows["place"] = np.arange(len(listed))

    from causalshift.shipping.classifier import load

    classifier = load(folder, device)
    kind, columns = classifier.kind, list(reference.columns)
    examples = readable(kind, listed, None, runtime, skip_unreadable)
    rows, keys = examples.rows, examples.rows["key"].tolist()
    originals = ItemStore(kind, keys, list(examples.items()))
    features, predicted = classifier.seen(originals, keys)
    if (features.shape[1], classifier.classes) != (reference.weight.shape[2], reference.classes):
        raise CausalShiftError(f"The export {folder} is damaged: {MONITOR}/ is of another model.")
    with threadpool_limits(1):
        found = check(Shift(reference, unlabelled_of(rows, kind, originals, features, columns)), predicted)
    found = with_parted_words(
        found, rows, kind.describers(originals, NameOptions(model=namer), runtime), runtime.notify
    )

    checked = Checked(found, reference.classes, rows, kind, originals, columns, HOW_TO_LABEL)
    reading = Reading.of(examples, None)
    warnings = [note.removeprefix(WARNING) for note in examples.notes if note.startswith(WARNING)]
    warnings += deployment_words.warnings(found)
    outcome, headline, answer = _answer(found)
    others = [cue for cue in found.deployed.links if cue.name not in [each.name for each in found.findings]]
    record = {
        "outcome": outcome,
        "headline": headline,
        "answer": answer,
        "model": "given",
        "examples": 0,
        "accuracy": found.forecast.validation,
        "could_miss": None,
        **Detection(findings=found.findings, relies_on=others).answers(),
        **recorded(found),
        "warnings": warnings,
        "notes": reading.notes,
        "reading": asdict(reading),
    }
    page = audit_page.monitor_page(name, checked, warnings, reading.notes)
    read = [("Note", note) for note in reading.notes]
    return Audit.of_gathered(Gathered(record, page, pd.DataFrame(), checked.table, forecast_lines(checked), read))


def _answer(found: Check) -> tuple[str, str, dict[str, str]]:
    """Only what has changed counts, or a shortcut that was known at training would fail every batch."""
    if not found.findings:
        if "harder" in found.forecast.causes:
            return "suspected", NO_CUE, {}
        return "none", "No link that the model depends on was seen to change.", {}
    first = found.findings[0]
    headline = f"{finding_words.opening('found', len(found.findings))} {finding_words.change(first)}"
    return "found", headline, {"Found": f"{finding_words.called(first)}.", "Next": finding_words.advice(first)}
