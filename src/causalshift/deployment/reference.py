"""All that the check needs of the labelled data. It is sums over many examples, so an export can carry it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from causalshift.config.shortcuts import EnvironmentOptions
from causalshift.core.attribute import MIN_GROUP, Attribute
from causalshift.core.dataset import Dataset
from causalshift.deployment.answers import Answers
from causalshift.deployment.arrays import Array, Record
from causalshift.deployment.links import Moments
from causalshift.deployment.margins import Margins
from causalshift.deployment.rules import Nearest, Phrase, Rule, Sample, column_rule, feature_rule
from causalshift.deployment.space import Space
from causalshift.detect import describing
from causalshift.detect.candidates import named_candidates
from causalshift.detect.finding import PARTED, Cue, Detection
from causalshift.detect.probe import LinearProbe
from causalshift.detect.reliance import RelianceTest
from causalshift.detect.thresholds import Thresholds
from causalshift.factors.independent import within_classes
from causalshift.mitigate.cut import NO_CUT
from causalshift.stats.association import cramers_v

# On either side, the tests read at most so many rows, and so many values.
MAX_ROWS, MAX_VALUES = 20_000, 2**25
# The cues that are followed, and the values that one may have.
MAX_WATCHED, MAX_CUE_VALUES = 60, 101
# A model may rely on a column or phrase if its gap has this p-value, though that is no finding by itself.
HINT_OF_RELIANCE = 0.05
# A pattern that fewer examples contradict may be the class as well as the cue.
MIN_AGAINST = 2 * MIN_GROUP


class Watch(Record):
    """A cue whose link is tested. It is `listed` if the model was shown to rely on it, and `doubted` if the labelled
    data gives a reason. One that the user keeps or the model ignores is `harmless`, and tested for the others' sake.

    With no `rule` it cannot be read off new examples. A table's column fills a `span` of the features, and `part` is as
    `Links` takes it.
    """

    cue: Cue
    rule: Rule | None
    listed: bool
    doubted: bool
    harmless: bool
    span: tuple[int, ...] = ()
    part: Array | None = None


class Reference(Record):
    """The probe is a linear model for each fold: `weight` [F, K, d] and `bias` [F, K], about the space's centre.

    `moments` are of the watches that have a rule, in order. A table's `columns` fill spans of the features. The user
    `keeps_parting` if two signals that part are no finding to them.
    """

    classes: tuple[str, ...]
    alpha: float
    weight: Array
    bias: Array
    margins: Margins
    space: Space
    answers: Answers
    watches: list[Watch]
    moments: Moments
    columns: dict[str, tuple[int, ...]]
    keeps_parting: bool

    def logits(self, features: np.ndarray) -> np.ndarray:
        """[n, F, K]."""
        flat = (features - self.space.centre) @ self.weight.reshape(-1, self.weight.shape[2]).T
        return flat.reshape(len(features), *self.bias.shape) + self.bias


def some_rows(count: int, width: int) -> np.ndarray:
    """In order, and the same on every run."""
    most = min(MAX_ROWS, max(MAX_VALUES // width, 1000))
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


@dataclass(frozen=True, eq=False)
class Summary:
    """The `reference`, with what only the holder of the source has: every row's `cells`, and in `tables` each watch's
    columns of a detection's table.
    """

    reference: Reference
    data: Dataset
    cells: np.ndarray
    tables: dict[str, dict[str, np.ndarray]]

    def for_model(self, predicted: np.ndarray, rows: np.ndarray, reads: np.ndarray | None = None) -> Reference:
        """From a model's classes for some `rows` that it was not trained on. It `reads` [d] only some features."""
        data, margins = self.data, self.reference.margins
        answers = Answers.of(margins, self.cells[rows], data.labels[rows], predicted, len(np.unique(data.groups[rows])))
        unread = [name for name, span in data.spans.items() if reads is not None and not reads[list(span)].any()]
        watches = [
            each.model_copy(update={"harmless": each.harmless or each.cue.column in unread})
            for each in self.reference.watches
        ]
        return self.reference.model_copy(update={"answers": answers, "watches": watches})


def summarise(
    data: Dataset, detection: Detection, options: EnvironmentOptions, probe: LinearProbe | None = None
) -> Summary:
    """The model is the one whose predictions the detection holds or, with none, the probe."""
    probe, classes = probe or LinearProbe(data, options.seed), len(data.classes)
    logits, rows = probe.logits([], [NO_CUT])[0], some_rows(len(data), data.features.shape[1])
    labels, features, margins = data.labels[rows], data.features[rows], Margins.of(logits[rows], data.labels[rows])
    space = Space.of(features, labels, logits[rows].argmax(1), data.standard, classes)
    predicted = data.target.predictions(logits)
    if "prediction" in detection.table:
        predicted = detection.table["prediction"].to_numpy()

    weight = np.stack([model.weight for _, model in probe.plain])
    sample, watches, codes, tables = Sample(data.unlabelled, rows, space(features)[:, :-1]), [], [], {}
    for cue, attribute, conflicting, relied in _cues(data, detection, options, predicted):
        rule = _rule(cue, replace(attribute, codes=attribute.codes[rows]), sample, labels)
        read = rule(sample) if rule else None
        if read is not None:
            codes.append((np.where(read < 0, attribute.codes[rows], read), attribute.size))
        plain = Cue(**{name: getattr(cue, name) for name in Cue.model_fields})
        part = None
        if attribute.span:
            part = weight.mean(0).T * np.isin(np.arange(weight.shape[2]), attribute.span)[:, None]
        elif isinstance(rule, Nearest) and not data.is_table:
            scores, own = (within_classes(each, labels) for each in (sample.z @ rule.axes, logits[rows]))
            part = rule.axes @ np.linalg.lstsq(scores, own, rcond=1e-4)[0]
        flags = {
            "listed": cue in (*detection.findings, *detection.relies_on),
            "doubted": cue in (*detection.findings, *detection.ignored)
            and (not cue.latent or cue.contradicting >= MIN_AGAINST),
            "harmless": not relied or detection.overrides.on(cue.name) == "kept",
        }
        watches.append(Watch(cue=plain, rule=rule, span=attribute.span, part=part, **flags))
        clarity = -attribute.typicality(data.labels)
        tables[cue.name] = {
            cue.key("cue"): attribute.codes,
            cue.key("contradicts"): conflicting,
            cue.key("value"): clarity,
        }

    responses = np.hstack([logits[rows], features - space.centre if data.is_table else sample.z])
    cells = margins.cells_of(logits)
    reference = Reference(
        classes=data.classes,
        alpha=options.alpha,
        weight=weight,
        bias=np.stack([model.bias for _, model in probe.plain]),
        margins=margins,
        space=space,
        answers=Answers.of(margins, cells, data.labels, data.target.classes_of(predicted), len(np.unique(data.groups))),
        watches=watches,
        moments=Moments.of(responses, labels, classes, [each for each, _ in codes], [size for _, size in codes]),
        columns=dict(data.spans),
        keeps_parting=detection.overrides.on(PARTED) == "kept",
    )
    return Summary(reference, data, cells, tables)


def _cues(
    data: Dataset, detection: Detection, options: EnvironmentOptions, predicted: np.ndarray
) -> Iterator[tuple[Cue, Attribute, np.ndarray, bool]]:
    """Each with its attribute, its conflicting rows, and whether the model may rely on it.

    A cue that nothing contradicts cannot be shown to be relied on, and is the likeliest to break. So the columns and
    phrases that go with the class are added.
    """
    listed, table = [*detection.findings, *detection.relies_on, *detection.ignored], detection.table
    for cue in listed:
        attribute = Attribute(table[cue.key("cue")].to_numpy(), len(cue.values), cue.points_to_class)
        span = data.spans.get(cue.name, ()) if cue.origin == "column" else ()
        yield cue, replace(attribute, span=span), table[cue.key("contradicts")].to_numpy(), cue not in detection.ignored

    known = {cue.name for cue in listed}
    test = RelianceTest(data, Thresholds(options.alpha, 0))
    inputs = [each for each in named_candidates(data, (), other_columns=False) if each.name not in known]
    ties = {each: cramers_v(each.attribute.counts(data.labels)) for each in inputs}
    tied = sorted((each for each in inputs if ties[each][1] <= options.alpha), key=lambda each: -ties[each][0])
    for each in tied[: max(MAX_WATCHED - len(listed), 0)]:
        reliance = test(each, predicted)
        reliance = reliance.beside([effect for effect in detection.asked if effect.name == each.name])
        hinted = not reliance.gap.measured or reliance.gap.p <= HINT_OF_RELIANCE
        cue = Cue(**describing.cue_fields(data, each, reliance, predicted))
        yield cue, each.attribute, reliance.conflicting, reliance.proved or (hinted and not reliance.cleared)


def _rule(cue: Cue, attribute: Attribute, sample: Sample, labels: np.ndarray) -> Rule | None:
    if attribute.size > MAX_CUE_VALUES or len(labels) < 2 * MIN_GROUP:
        return None
    if cue.phrase:
        return Phrase(phrase=cue.phrase)
    name = cue.column or cue.name
    if cue.origin in ("column", "missing", "file") and (cells := sample.column(name)) is not None:
        return column_rule(name, cells, attribute.codes)
    return feature_rule(sample.z, labels, attribute)
