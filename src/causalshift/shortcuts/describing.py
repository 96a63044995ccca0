"""From a suspect that was heard to the record of it: its figures, its likeness to a column, and what to collect."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causalshift.config.shortcuts import Rulings
from causalshift.inputs.source import Source
from causalshift.shortcuts.evidence_rule import SUSPECTED
from causalshift.shortcuts.finding import Outcome, Shortcut
from causalshift.shortcuts.hearing import Heard, Hearing
from causalshift.shortcuts.suspects import Suspect, columns_of
from causalshift.stats.association import explained
from causalshift.stats.score import weighted_gain

MOST_RARE = 4
# A column lends a cue its name when it settles so much of it.
RESEMBLANCE = 0.4
# Another shortcut grew if a repair cost the examples that contradict it so much, and so many standard errors.
GREW, GREW_ERRORS = 0.05, 3.0


def described(source: Source, suspect: Suspect, outcome: Outcome, rulings: Rulings) -> Shortcut:
    """All that needs no model."""
    labels, codes, states = suspect.labels, suspect.cues.codes, list(suspect.states)
    unnamed = suspect.origin in ("factor", "inferred")
    likeness = {each: explained(codes, each.cues.codes, labels) for each in columns_of(source) if unnamed}
    like = max((each for each in likeness if likeness[each] >= RESEMBLANCE), key=likeness.__getitem__, default=None)
    if like and states:
        usual = pd.crosstab(codes, like.cues.codes).idxmax(axis=1)
        states = [
            f"{state} (mostly {like.states[usual[at]]})" if at in usual else state for at, state in enumerate(states)
        ]
    cells = pd.DataFrame({"label": labels, "cue": codes if states else 0})[suspect.contradicts].value_counts()
    # The classes that lack them most come first.
    rare = sorted(cells.items(), key=lambda cell: (cell[1] / (labels == cell[0][0]).sum(), cell[0]))[:MOST_RARE]
    return Shortcut(
        name=suspect.name,
        origin=suspect.origin,
        kinds=suspect.cues.kinds,
        outcome=outcome,
        ruling=rulings.on(suspect.name),
        rows=int(suspect.contradicts.sum()),
        separation=suspect.separation,
        resembles=like.name if like else None,
        states=states,
        rare=[
            (source.split.classes[label], states[cue] if states else "another class's cue", int(count))
            for (label, cue), count in rare
        ],
    )


def measured(hearing: Hearing, heard: Heard) -> tuple[Suspect, Shortcut]:
    suspect, right, labels = heard.suspect, hearing.unrepaired, hearing.labels
    against = suspect.contradicts
    # Each class weighs as much among the others as it does among the contradicting rows.
    by_class = pd.Series(right[~against]).groupby(labels[~against]).mean()
    others = by_class.reindex(labels[against]).mean()
    figures = {
        "before": float(right[against].mean()),
        "after": float(hearing.repaired[against].mean()) if hearing.taken else None,
        "others": None if np.isnan(others) else float(others),
        "strength": hearing.drop(suspect, right)[1],
        "gain": heard.gain,
        "error": heard.error,
        "grew": _grew(hearing, suspect),
    }
    return suspect, described(hearing.load(), suspect, heard.outcome, hearing.search.rulings).model_copy(update=figures)


def grown(hearing: Hearing, others: Sequence[Suspect]) -> list[tuple[Suspect, Shortcut]]:
    """The suspects that the repair made worse, though they were not found: a model has to lean on something."""
    found: list[tuple[Suspect, Shortcut]] = []
    for suspect in (each for each in others if _grew(hearing, each)):
        if not any(suspect.is_like(other) for other, _ in found):
            found.append(measured(hearing, Heard(suspect, "suspected")))
    return found


def _grew(hearing: Hearing, suspect: Suspect) -> bool:
    """By the suspect's own balanced score, since any repair costs some groups a little."""
    if suspect.origin == "inferred":
        return False  # its examples were picked for being mistakes
    if not hearing.taken or not SUSPECTED.admits(suspect, hearing.drop(suspect, hearing.repaired)[1]):
        return False
    loss, error = weighted_gain(hearing.unrepaired - hearing.repaired.astype(float), suspect.weights(), hearing.units)
    wider = hearing.drop(suspect, hearing.repaired)[0] - hearing.drop(suspect, hearing.unrepaired)[0]
    return bool(wider >= GREW and loss >= GREW_ERRORS * error)


def columns_for(suspect: Suspect, shortcut: Shortcut) -> dict[str, np.ndarray]:
    values = -suspect.cues.typicality(suspect.labels) if suspect.values is None else suspect.values
    own = {"cue": suspect.cues.codes, "contradicts": suspect.contradicts, "value": values}
    return {shortcut.column(what): own[what] for what in ("cue", "contradicts", "value")}
