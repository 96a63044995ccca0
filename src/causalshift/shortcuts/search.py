"""The detector on one split's source rows. It does not depend on `seeds`, so they all share one score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.detect.biases import NamedBias, bias_candidate
from causalshift.detect.candidate import Candidate
from causalshift.detect.candidates import named_candidates
from causalshift.detect.columns import MAX_ENVIRONMENTS
from causalshift.detect.finding import Detection
from causalshift.detect.result import TOO_FEW, detect, has_enough, without_model
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime, one_thread
from causalshift.inputs.source import Load, Source, group_names
from causalshift.shortcuts.options import Detecting
from causalshift.shortcuts.probes import probe_of
from causalshift.shortcuts.stored import AGREES, CONTRADICTS, SplitDetection
from causalshift.stats.score import SMALL_CELL, balanced_weights
from causalshift.training.fit import Fit
from causalshift.training.views import source_dataset
from causalshift.words import some

SWITCHED_OFF = "The search for a shortcut is switched off: enable.environments is false."


def search_split(search: Detecting, load: Load, biases: Sequence[NamedBias], runtime: Runtime) -> SplitDetection:
    source, options = load(), search.environments
    suspects = [options.columns] if options.columns else []
    _check_values(source, options.columns)
    data = source_dataset(Fit(search.plan, source, options.seed, runtime), options.kind)
    if search.enabled and has_enough(data.groups, data.trains):
        with one_thread():
            probe = probe_of(search, load, data, runtime)
            detection, detector = detect(data, options, search.overrides, suspects=suspects, biases=biases, probe=probe)
            return _with_environments(detection, search, source, data, list(detector.reliance), detector.guess)

    named = named_candidates(replace(data, texts=()), suspects)[:1] if suspects else []
    if biases and not named and not search.enabled:
        bias, summary = bias_candidate(data, biases[0]), biases[0].summary
        detection = without_model(data, bias, options, search.overrides)
        note = "No other shortcut was looked for, and no cut was tried: enable.environments is false."
        about = {key: value for key, value in summary.items() if key not in ("models", "choices", "chosen", "keys")}
        return _with_environments(detection, search, source, data, [bias], bias, bias=about, notes=[note])
    agreeing = Candidate("inferred", "inferred", "", Attribute(data.labels, len(data.classes), True), data.classes)
    detection = Detection(overrides=search.overrides, notes=[TOO_FEW if search.enabled else SWITCHED_OFF])
    return _with_environments(detection, search, source, data, named, agreeing)


def _check_values(source: Source, columns: Sequence[str]) -> None:
    if columns and not 1 < (count := group_names(source.rows, columns).nunique()) <= MAX_ENVIRONMENTS:
        raise CausalShiftError(
            f"params.yaml: environments.columns: {some(columns)} has {count:,} different values in the source "
            f"data, and from 2 to {MAX_ENVIRONMENTS:,} are needed. Name another column, or none to infer environments."
        )


def _with_environments(
    detection: Detection,
    search: Detecting,
    source: Source,
    data: Dataset,
    candidates: Sequence[Candidate],
    guess: Candidate,
    **more: Any,
) -> SplitDetection:
    labels, val, by_name = data.labels, source.val.numpy(), {each.name: each for each in candidates}
    repaired = [by_name[each.name] for each in detection.repaired]
    doubted = [by_name[name] for name in detection.cut_along]
    doubted += [by_name[each.name] for each in detection.findings if each.outcome != "none" and each.remedy == "repair"]
    # A column that gives the class away has nothing against it, and makes no environments.
    doubted = [each for each in doubted if each.attribute.conflicting(labels).any()]
    named = [each for each in candidates if each.named and each.origin != "bias"]
    named = [each for each in named if search.overrides.on(each.name) != "kept"]
    first, unnamed = [*doubted, *named, guess][0], next((each for each in doubted if each not in named), guess)

    # Without a shortcut, inferred environments are only the easy and the hard examples, and no basis for a score.
    scored, weights = list(dict.fromkeys([*repaired, *named])), np.zeros(len(labels))
    by_domain = balanced_weights(labels[val], data.domains[val])
    weights[val] = np.mean([each.balanced_weights(labels, val) for each in scored], 0) if scored else by_domain
    table = {
        "cue": first.attribute.codes,
        "environment": group_names(source.rows, search.environments.columns) if named else _sides(first, labels),
        "inferred": _sides(unnamed, labels),
        "weight": weights,
        "id": source.rows["id"],
    }
    fields = dict(detection) | {"table": pd.concat([pd.DataFrame(table), detection.table], axis=1)} | more
    return SplitDetection(
        **fields,
        columns=list(search.environments.columns),
        cue_values=first.attribute.size,
        cue_points_to_class=first.attribute.points_to_class,
        few_counterexamples=bool(repaired) and int(repaired[0].attribute.conflicting(labels)[val].sum()) < SMALL_CELL,
    )


def _sides(candidate: Candidate, labels: np.ndarray) -> np.ndarray:
    """Two environments. With two classes and two states, they and the class make the four groups."""
    attribute = candidate.attribute
    against = attribute.conflicting(labels) if attribute.points_to_class else attribute.typicality(labels) < 1
    return np.where(against, CONTRADICTS, AGREES)
