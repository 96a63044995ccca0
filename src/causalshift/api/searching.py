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
from causalshift.deployment.check import check, check_numbers
from causalshift.deployment.merging import with_check
from causalshift.deployment.naming import with_parted_words
from causalshift.deployment.reference import Summary, summarise
from causalshift.deployment.shift import Shift
from causalshift.detect.asking import Askable
from causalshift.detect.candidate import Candidate
from causalshift.detect.columns import holds_ids
from causalshift.detect.comparing import compare
from causalshift.detect.finding import Detection
from causalshift.detect.naming import with_words
from causalshift.detect.probe import LinearProbe
from causalshift.detect.result import TOO_FEW, detect, detect_on, has_enough
from causalshift.detect.weighting import contradiction_ranks, weighable, weights_for
from causalshift.evaluation.audited import Audited
from causalshift.evaluation.checked import Checked
from causalshift.execution.runtime import Runtime
from causalshift.mitigate.cut import NO_CUT
from causalshift.reports import deployment_words
from causalshift.words import counted, some

OWN_COLUMNS = ("id", "label", "prediction", "confidence", "group", "sample_weight")
# A model that is nearly always right has seen the answers if it makes so small a share of the mistakes of both the
# stand-in and a guess from a finding.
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
    """What the user suspects and overrules, the bars, how cues are named, and the examples to `ask` about."""

    suspects: Sequence[str]
    overrides: Overrides
    options: EnvironmentOptions
    names: NameOptions
    ask: int | None = None


@dataclass(frozen=True)
class Elsewhere:
    """Deployment data, with the model's `predictions` [n] as a `Judged` has them, and some `labels` [n] with gaps."""

    site: Site
    predictions: np.ndarray | None
    labels: np.ndarray | None
    how_to_label: str


@dataclass(frozen=True)
class Judged:
    """A model's `predictions` [n], which are classes by name or numbers, with any `confidence` [n].

    It may be `askable` about edited inputs.
    """

    predictions: np.ndarray
    confidence: np.ndarray | None = None
    askable: Askable | None = None


def places_of(data: Dataset, predictions: np.ndarray) -> np.ndarray:
    """As the detector takes them."""
    return predictions if data.numbers else pd.Index(data.classes).get_indexer(predictions)


def search(
    subject: Subject,
    model: Judged | None,
    question: Question,
    runtime: Runtime,
    elsewhere: Elsewhere | None = None,
    earlier: Judged | None = None,
) -> Audited:
    """With no `model`, the detector's linear probe stands in. An `earlier` one is compared with it."""
    data, rows, classes = _with_ids(subject.data), subject.rows, np.array(subject.data.classes, object)
    probe = LinearProbe(data, question.options.seed)
    by_probe = data.target.predictions(probe.logits([], [NO_CUT])[0])
    said = model.predictions if model else by_probe if data.numbers else classes[by_probe]
    examples = rows[["id"]].assign(label=data.numbers.values if data.numbers else rows["label"], prediction=said)
    if model and model.confidence is not None:
        examples["confidence"] = model.confidence
    audited = Audited(
        Detection(), examples, rows, subject.kind, subject.originals, not model, question.suspects, list(data.spans)
    )
    audited = replace(audited, numeric=bool(data.numbers), groups=[data.labels])
    if not has_enough(data.groups, data.trains):
        return replace(audited, notes=[TOO_FEW])

    detection, detector = detect(
        data,
        question.options,
        question.overrides,
        suspects=[[name] for name in question.suspects],
        predicted=places_of(data, model.predictions) if model else None,
        probe=probe,
        model=model.askable if model else None,
    )
    describers = subject.kind.describers(subject.originals, question.names, runtime)
    detection = with_words(detection, rows, describers, runtime.notify)
    if earlier:
        before = detect_on(detector.ground, question.overrides, places_of(data, earlier.predictions), earlier.askable)[
            0
        ]
        audited = replace(audited, comparison=compare(data, before, detection, detector.test.thresholds))
    checked, candidates = None, {each.name: each for each in detector.reliance}
    if elsewhere:
        summary = summarise(data, detection, question.options, probe)
        detection, checked = _checked(subject, summary, detection, elsewhere, bool(model), question, runtime)
    for finding in detection.findings:
        name = finding.name + " (metadata)" * (finding.name in OWN_COLUMNS)
        examples[name] = (
            _values(candidates[finding.name]) if finding.name in candidates else detection.table[finding.key("value")]
        )
        ranks = contradiction_ranks(finding, detection.table, data.labels)
        examples[f"{name}.contradicts"] = np.where(ranks > 0, 0.5 + 0.5 * ranks, 0)

    notes = list(detection.notes)
    warnings = _outlier(data, rows) + (_warnings(data, detection, detector.answers, by_probe) if model else [])
    if warnings and detection.outcome == "none":
        detection, notes = (
            detection.model_copy(update={"testable": False}),
            ["The answer cannot be trusted as it is: see the warning.", *notes],
        )
    if subject.kind.bare_numbers and data.is_table and not question.options.kind:
        notes.append(
            f"The array was read as a table, with the columns {some(data.spans, 3)}. If it holds embeddings, "
            "say so with --kind embeddings, or kind='embeddings' in Python."
        )
    if checked:
        warnings += deployment_words.warnings(checked.check)
        notes += [NO_PREDICTIONS] if model and checked.predictions is None else []
    weighted = weighable(detection)
    return replace(
        audited,
        detection=detection,
        warnings=warnings,
        notes=notes,
        checked=checked,
        groups=[data.labels, *(each.attribute(detection.table).environments(data.labels) for each in weighted)],
        weights=weights_for(data, weighted, detection.table) if weighted else None,
    )


def _checked(
    subject: Subject,
    summary: Summary,
    detection: Detection,
    elsewhere: Elsewhere,
    given: bool,
    question: Question,
    runtime: Runtime,
) -> tuple[Detection, Checked]:
    site, data, kind = elsewhere.site, summary.data, subject.kind
    shift = Shift(summary.reference, site.data)
    predicted = None if elsewhere.predictions is None else places_of(data, elsewhere.predictions)
    if data.numbers:
        found = check_numbers(shift, summary, detection.table["prediction"].to_numpy(), predicted, elsewhere.labels)
    else:
        found = check(shift, predicted if given else shift.every_said, elsewhere.labels)
    found = with_parted_words(
        found, site.rows, kind.describers(site.originals, question.names, runtime), runtime.notify
    )
    columns, how = list(data.spans), elsewhere.how_to_label
    checked = Checked(found, data.classes, site.rows, kind, site.originals, columns, how, elsewhere.predictions)
    return with_check(detection, found, shift, summary), checked


def _with_ids(data: Dataset) -> Dataset:
    """No model of ours reads a column that numbers a table's rows, but the user's may."""
    ids = [name for name in data.metadata if data.is_table and holds_ids(name, data.metadata[name])]
    columns = pd.concat([data.columns, data.metadata[ids]], axis=1) if ids else data.columns
    return replace(data, columns=columns, metadata=data.metadata.drop(columns=ids))


def _values(candidate: Candidate) -> np.ndarray:
    return candidate.attribute.codes if candidate.scores is None else candidate.scores


def _outlier(data: Dataset, rows: pd.DataFrame) -> list[str]:
    if not data.numbers:
        return []
    distances = np.abs(data.numbers.values - np.median(data.numbers.values))
    if distances[far := distances.argmax()] < distances.sum() / 2:
        return []
    return [
        f"The target {data.numbers.values[far]:g} at {rows['id'].iloc[far]} lies so far out that it outweighs all the "
        "others, and hides any gap. If it is a mistake or stands for 'missing', remove that row."
    ]


def _warnings(data: Dataset, detection: Detection, predicted: np.ndarray, by_probe: np.ndarray) -> list[str]:
    scores, warnings = data.target.score(predicted), []
    mistakes, others = (1 - scores).sum(), (1 - data.target.score(by_probe)).sum()
    for finding in detection.findings:
        if not (finding.latent or data.numbers):
            counts = finding.attribute(detection.table).counts(data.labels)
            others = min(others, len(data) - counts.max(0).sum())  # guessing each value's commonest class
    if scores.mean() >= NEARLY_ALWAYS and others >= MIN_GROUP and mistakes <= TOO_FEW_MISTAKES * others:
        count = counted(int(mistakes), "mistake")
        seen = f"they hold {count}, where a model that is tested on unseen rows makes {int(others):,}"
        if data.numbers:
            seen = f"their error is {mistakes / others:.0%} of a linear model's on unseen rows"
        warnings.append(TRAINED_ON.format(seen))
    if data.numbers:
        if scores.mean() < 0.4:
            warnings.append(
                "The model does worse than guessing one number. Check the order of the rows, and the units."
            )
    elif pd.Series(scores).groupby(data.labels).mean().mean() < 1.1 / len(data.classes):
        warnings.append(
            "The model does no better than guessing. Check the order of the rows, the order of its classes "
            "(--classes), and for ONNX how it wants its pixels (--pixels)."
        )
    return warnings
