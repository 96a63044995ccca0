"""The detector, held against one model's predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from causalshift.api.deploying import Site
from causalshift.api.subject import Subject
from causalshift.config.shortcuts import EnvironmentOptions, NameOptions, Overrides
from causalshift.core.attribute import MIN_GROUP
from causalshift.core.dataset import Dataset
from causalshift.deployment.check import check
from causalshift.deployment.merging import with_check
from causalshift.deployment.naming import with_parted_words
from causalshift.deployment.reference import Summary, summarise
from causalshift.deployment.shift import Shift
from causalshift.detect.candidate import Candidate
from causalshift.detect.columns import holds_ids
from causalshift.detect.finding import Detection, Finding
from causalshift.detect.naming import with_words
from causalshift.detect.probe import LinearProbe
from causalshift.detect.result import TOO_FEW, detect, has_enough
from causalshift.evaluation.audited import Audited
from causalshift.evaluation.checked import Checked
from causalshift.execution.runtime import Runtime
from causalshift.mitigate.cut import NO_CUT
from causalshift.reports import deployment_words
from causalshift.words import counted, some

# A model that makes so small a share of the stand-in's mistakes, and is nearly always right, has seen the answers.
TOO_FEW_MISTAKES, NEARLY_ALWAYS = 0.2, 0.98
TRAINED_ON = (
    "These predictions look as if they were made on the model's own training rows: {}. A model can memorise the "
    "examples that contradict its shortcut, so audit it on rows that it has not seen."
)
NO_PREDICTIONS = (
    "The model's predictions for the deployment data were not given, so those shown are a linear model's. The forecast "
    "is still your model's, and is surer with them."
)


@dataclass(frozen=True)
class Question:
    """What the user suspects and overrules, the test's bars, and how cues are named."""

    suspects: Sequence[str]
    overrides: Overrides
    options: EnvironmentOptions
    names: NameOptions


@dataclass(frozen=True)
class Elsewhere:
    """Deployment data, with the model's `predictions` [n] by name and some `labels` [n] as `check` takes them."""

    site: Site
    predictions: np.ndarray | None
    labels: np.ndarray | None
    how_to_label: str


def search(
    subject: Subject,
    predictions: pd.DataFrame | None,
    question: Question,
    runtime: Runtime,
    elsewhere: Elsewhere | None = None,
) -> Audited:
    """`predictions` has a `prediction` for each row. With none, the detector's linear probe stands in."""
    data, rows, classes = _with_ids(subject.data), subject.rows, np.array(subject.data.classes, object)
    probe, given = LinearProbe(data, question.options.seed), predictions is not None
    by_probe = probe.logits([], [NO_CUT])[0].argmax(1)
    said = classes[by_probe] if predictions is None else predictions["prediction"].to_numpy()
    examples = rows[["id", "label"]].assign(prediction=said)
    if predictions is not None and "confidence" in predictions:
        examples["confidence"] = predictions["confidence"].to_numpy()
    audited = Audited(
        Detection(), examples, rows, subject.kind, subject.originals, not given, question.suspects, list(data.spans)
    )
    if not has_enough(data.groups, data.trains):
        return replace(audited, notes=[TOO_FEW])

    predicted = pd.Index(classes).get_indexer(said) if given else None
    suspects = [[name] for name in question.suspects]
    detection, detector = detect(
        data, question.options, question.overrides, suspects=suspects, predicted=predicted, probe=probe
    )
    describers = subject.kind.describers(subject.originals, question.names, runtime)
    detection = with_words(detection, rows, describers, runtime.notify)
    checked, candidates = None, {each.name: each for each in detector.reliance}
    if elsewhere:
        summary = summarise(data, detection, question.options, probe)
        detection, checked = _checked(subject, summary, detection, elsewhere, given, question, runtime)
    for finding in detection.findings:
        name = finding.name + " (metadata)" * (finding.name in ("id", "label", "prediction", "confidence"))
        examples[name] = (
            _values(candidates[finding.name]) if finding.name in candidates else detection.table[finding.key("value")]
        )
        examples[f"{name}.contradicts"] = _contradiction(finding, detection.table, data.labels)

    notes = list(detection.notes)
    warnings = _warnings(data, said == classes[data.labels], by_probe == data.labels) if given else []
    if warnings and detection.outcome == "none":
        detection, notes = (
            detection.model_copy(update={"testable": False}),
            ["The predictions cannot be trusted as they are: see the warning.", *notes],
        )
    if subject.kind.bare_numbers and data.is_table and not question.options.kind:
        notes.append(
            f"The array was read as a table, with the columns {some(data.spans, 3)}. If it holds embeddings, "
            "say so with --kind embeddings, or kind='embeddings' in Python."
        )
    if checked:
        warnings += deployment_words.warnings(checked.check)
        notes += [NO_PREDICTIONS] if given and checked.predictions is None else []
    return replace(audited, detection=detection, warnings=warnings, notes=notes, checked=checked)


def _checked(
    subject: Subject,
    summary: Summary,
    detection: Detection,
    elsewhere: Elsewhere,
    given: bool,
    question: Question,
    runtime: Runtime,
) -> tuple[Detection, Checked]:
    site, classes, kind = elsewhere.site, subject.data.classes, subject.kind
    shift = Shift(summary.reference, site.data)
    predicted = None if given else shift.every_said
    if elsewhere.predictions is not None:
        predicted = pd.Index(classes).get_indexer(elsewhere.predictions)
    found = check(shift, predicted, elsewhere.labels)
    found = with_parted_words(
        found, site.rows, kind.describers(site.originals, question.names, runtime), runtime.notify
    )
    columns, how = list(subject.data.spans), elsewhere.how_to_label
    checked = Checked(found, classes, site.rows, kind, site.originals, columns, how, elsewhere.predictions)
    return with_check(detection, found, shift, summary), checked


def _with_ids(data: Dataset) -> Dataset:
    """No model of ours reads a column that numbers a table's rows, but the user's may."""
    ids = [name for name in data.metadata if data.is_table and holds_ids(name, data.metadata[name])]
    columns = pd.concat([data.columns, data.metadata[ids]], axis=1) if ids else data.columns
    return replace(data, columns=columns, metadata=data.metadata.drop(columns=ids))


def _values(candidate: Candidate) -> np.ndarray:
    return candidate.attribute.codes if candidate.scores is None else candidate.scores


def _contradiction(finding: Finding, table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """[n]: 0 for a row that agrees, and otherwise above 0.5, up to 1 for the clearest of its class."""
    clarity = table[finding.key("value")].where(table[finding.key("contradicts")])
    return (0.5 + 0.5 * clarity.groupby(labels).rank(pct=True)).fillna(0).to_numpy()


def _warnings(data: Dataset, right: np.ndarray, by_probe: np.ndarray) -> list[str]:
    mistakes, others, warnings = int((~right).sum()), int((~by_probe).sum()), []
    if right.mean() >= NEARLY_ALWAYS and others >= MIN_GROUP and mistakes <= TOO_FEW_MISTAKES * others:
        seen = f"they hold {counted(mistakes, 'mistake')}, where a model that is tested on unseen rows makes {others:,}"
        warnings.append(TRAINED_ON.format(seen))
    if pd.Series(right).groupby(data.labels).mean().mean() < 1.1 / len(data.classes):
        warnings.append(
            "The model does no better than guessing. Check the order of the rows, the order of its classes "
            "(--classes), and for ONNX how it wants its pixels (--pixels)."
        )
    return warnings
