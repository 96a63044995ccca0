"""The pipeline's search for shortcuts, held against one model's predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from causalshift.api.subject import NETWORK, TRAIN
from causalshift.api.values import contradiction, head_logits, values_of
from causalshift.config.shortcuts import NameOptions
from causalshift.evaluation.audited import Audited
from causalshift.evaluation.slices import Answers, Slice, find_slices
from causalshift.execution.runtime import Runtime
from causalshift.inputs.source import Source
from causalshift.shortcuts.detect import FEWEST_IMAGES, examine, has_enough
from causalshift.shortcuts.diagnosis import TINY
from causalshift.shortcuts.evidence_rule import smallest_shown
from causalshift.shortcuts.finding import Outcome
from causalshift.shortcuts.hearing import Hearing
from causalshift.shortcuts.naming import name_ends
from causalshift.shortcuts.options import Detecting
from causalshift.training.plan import PLAIN, erm_plan
from causalshift.words import counted, interleaved

MOST_ROWS, SHOWN = 20_000, 8
# A model that makes so small a share of the stand-in's mistakes, and is nearly always right, has seen the answers.
TOO_FEW_MISTAKES, NEARLY_ALWAYS = 0.2, 0.98
TRAINED_ON = (
    "These predictions look as if they were made on the model's own training rows: {}. A model can memorise the "
    "examples that contradict its shortcut, so audit it on rows that it has not seen."
)


def search(whole: Source, predictions: pd.Series | None, names: NameOptions, runtime: Runtime) -> Audited:
    """With no `predictions`, a cross-fitted linear head stands in."""
    rows, classes, own = _sampled(whole), np.array(whole.split.classes, object), predictions is not None
    sample = whole
    if len(rows) < len(whole.rows):
        kept = whole.rows.iloc[rows].reset_index(drop=True)
        sample = Source(whole.split, kept, whole.inputs.of(kept["key"]))
    hearing = Hearing(Detecting(plan=erm_plan(NETWORK, TRAIN, **PLAIN)), lambda: sample, runtime)
    enough = has_enough(sample)
    logits = head_logits(whole, sample) if sample is not whole or not enough else hearing.plain.copy()
    logits[rows] = hearing.plain if enough else logits[rows]
    labels = whole.labels.numpy()
    said = classes[logits.argmax(1)] if predictions is None else predictions.to_numpy()
    examples = whole.rows[["id", "label"]].assign(prediction=said)
    audited = Audited("untestable", examples, whole.rows, whole.inputs.kind, whole.inputs.originals, not own)
    if not enough:
        return replace(audited, notes=[f"There are fewer than {FEWEST_IMAGES} unrelated examples, too few to search."])

    right, doubt = said == classes[labels], -log_softmax(logits, 1)[np.arange(len(labels)), labels]
    examined = examine(hearing, [], [])
    in_data = {suspect: shortcut.outcome for suspect, shortcut in examined.listed}
    answers = Answers(right[rows], hearing.labels, hearing.units)
    slices = find_slices(answers, in_data, examined.suspects, doubt[rows] if own else None)
    words = name_ends([each.ends for each in slices], sample, names, runtime)
    for found, named in zip(slices, words, strict=True):
        values, states = values_of(found, whole, sample, rows)
        name = found.suspect.name + " (metadata)" * (found.suspect.name in ("id", "label", "prediction"))
        examples[name] = values
        examples[f"{name}.contradicts"] = against = contradiction(found, labels, values, states, doubt)
        audited.findings.append({"name": name} | _described(found, named, hearing, labels, against > 0))
        usual = (labels == found.ends.label) & (states == found.ends.usual)
        audited.sides.append((_some(usual), _some((labels == found.ends.label) & (against > 0))))

    warnings = _warnings(whole, right, logits.argmax(1) == labels) if own else []
    notes, outcome = _outcome(slices, examined.tested, examined.notes, right if own else None, bool(warnings))
    for suspect in (each for each in in_data if in_data[each] == "found"):
        if not any(suspect.is_like(each.suspect) for each in slices):
            notes.append(f"The data holds a shortcut, {suspect.name}, and these predictions do not follow it.")
    if sample is not whole:
        notes.append(f"The search and its figures use a sample of {len(rows):,} examples. examples.csv has them all.")
    missed = smallest_shown(hearing.labels, hearing.units)
    return replace(audited, outcome=outcome, missed=missed, warnings=warnings, notes=notes)


def _sampled(whole: Source) -> np.ndarray:
    """Small classes are kept whole."""
    order = np.random.default_rng(0).permutation(len(whole.rows))
    turns = pd.Series(order).groupby(whole.labels.numpy()[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(turns, kind="stable")[:MOST_ROWS]])


def _some(rows: np.ndarray) -> list[int]:
    """At random, so that a page shows what is typical."""
    return np.random.default_rng(0).permutation(np.flatnonzero(rows))[:SHOWN].tolist()


def _described(
    found: Slice, named: dict[int, list[str]], hearing: Hearing, labels: np.ndarray, against: np.ndarray
) -> dict[str, Any]:
    suspect, ends = found.suspect, found.ends
    classes = hearing.load().split.classes
    states = suspect.states or [f"the look of class {name!r}" for name in classes]
    if suspect.origin == "column" and not any(word for own in named.values() for word in own if word not in states):
        named = {state: [states[state]] for state in (ends.usual, ends.rare)}

    def end(state: int, counts: tuple[int, int]) -> dict[str, Any]:
        return {"state": states[state], "words": named.get(state, []), "right": counts[0], "examples": counts[1]}

    trial = hearing.repaired[found.against & (hearing.labels == ends.label)]
    return {
        "outcome": found.outcome,
        "origin": suspect.origin,
        "words": interleaved(named.values()),
        "class": classes[ends.label],
        "usual": end(ends.usual, found.usual),
        "rare": end(ends.rare, found.rare),
        "contradicting": int(against.sum()),
        "contradicting_in_class": int((against & (labels == ends.label)).sum()),
        "gap": found.gap,
        "error": found.error,
        "repaired": float(trial.mean()) if suspect in hearing.taken else None,
    }


def _warnings(whole: Source, right: np.ndarray, by_head: np.ndarray) -> list[str]:
    mistakes, others, warnings = int((~right).sum()), int((~by_head).sum()), []
    if right.mean() >= NEARLY_ALWAYS and others >= TINY and mistakes <= TOO_FEW_MISTAKES * others:
        seen = f"they hold {counted(mistakes, 'mistake')}, where a head that is tested on unseen rows makes {others:,}"
        warnings.append(TRAINED_ON.format(seen))
    elif "split" in whole.rows and whole.rows["split"].nunique() > 1:
        trained, lead = (whole.rows["split"] == "train").to_numpy(), right.astype(float) - by_head
        error = lead.std() / np.sqrt(min(trained.sum(), (~trained).sum()))
        if lead[trained].mean() - lead[~trained].mean() > max(0.03, 3 * error):
            seen = f"{right[trained].mean():.0%} of the rows marked as train are right"
            warnings.append(TRAINED_ON.format(f"{seen}, and {right[~trained].mean():.0%} of the others"))
    if pd.Series(right).groupby(whole.labels.numpy()).mean().mean() < 1.1 / len(whole.split.classes):
        warnings.append(
            "The model does no better than guessing. Check the order of the rows, the order of its classes "
            "(--classes), and for ONNX how it wants its pixels (--pixels)."
        )
    return warnings


def _outcome(
    slices: list[Slice], tested: bool, notes: list[str], right: np.ndarray | None, warned: bool
) -> tuple[list[str], Outcome]:
    """For `untestable`, the first note says why."""
    if slices:
        return [] if right is not None and not tested else list(notes), slices[0].outcome
    if right is not None and ((~right).sum() < TINY or warned):
        why = "See the warning." if warned else f"The model makes fewer than {TINY} mistakes here, too few to explain."
        return [why], "untestable"
    return list(notes), "none" if tested else "untestable"
