"""From a candidate and a model's answers to its record. Each count is of exactly the rows that its words describe."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalshift.core.dataset import Dataset
from causalshift.detect.candidate import Candidate
from causalshift.detect.finding import Cell, End, Marks, Tested
from causalshift.detect.reasons import link_of
from causalshift.detect.reliance import Reliance
from causalshift.stats.association import Link, cross_table
from causalshift.stats.metrics import Z

# Of the chart: the classes, and the values in each. An end names so many values.
MAX_CLASSES, MAX_VALUES, MAX_END_VALUES = 6, 6, 3
SIDES = {
    "bias": ("a bias towards its own class", "a bias towards another class"),
    "latent": ("its class's usual look", "the look of another class"),
}


def cue_fields(data: Dataset, candidate: Candidate, reliance: Reliance, predicted: np.ndarray) -> dict[str, Any]:
    """What a `Cue` holds."""
    gap, labels, conflicting = reliance.gap, data.labels, reliance.conflicting
    right, errors = _answered(data, predicted)
    rows = pd.DataFrame({"right": right, "error": errors, "code": candidate.attribute.codes, "against": conflicting})
    ranked, link = _classes_by_gap(labels, conflicting, right), _link(data, candidate)
    label = ranked[0]
    own = rows[labels == label]
    if link and own["against"].nunique() < 2:  # no class has both sides
        label, own = link.label, rows[(labels == link.label) & (rows["code"] == link.value)]
    return {
        "name": candidate.name,
        "origin": candidate.origin,
        "about": candidate.about,
        "values": list(candidate.values),
        "label": data.classes[label],
        "usual": _end(candidate, own[~own["against"]], 1),
        "rare": _end(candidate, own[own["against"]], MAX_END_VALUES),
        "cells": [
            cell
            for each in sorted(list(dict.fromkeys([label, *ranked]))[:MAX_CLASSES])
            for cell in _cells(candidate, data.classes[each], rows[labels == each])
        ],
        "contradicting": int(conflicting.sum()),
        "gap": gap.size * data.target.unit if gap.measured else None,
        "error": gap.error * data.target.unit if gap.measured else None,
        "adjusted": reliance.adjusted,
        "followed": reliance.shown,
        "marks": _marks(data, candidate, link),
        "column": candidate.column,
        "phrase": candidate.phrase,
        "effects": list(reliance.effects),
        "measure": data.target.measure,
    }


def _answered(data: Dataset, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row is right [n], and its error [n], which is NaN unless the target is a number."""
    errors = np.abs(predicted - data.numbers.values) if data.numbers else np.full(len(data), np.nan)
    return data.target.classes_of(predicted) == data.labels, errors


def _known(figure: float) -> float | None:
    return None if np.isnan(figure) else float(figure)


def _classes_by_gap(labels: np.ndarray, conflicting: np.ndarray, right: np.ndarray) -> list[int]:
    """First the class whose gap is most surely large, and last those with no row on one side."""
    shape = int(labels.max()) + 1, 2
    sizes, hits = (cross_table(labels[rows], conflicting[rows], shape) for rows in (slice(None), right))
    accuracy = (hits + 1) / (sizes + 2)
    error = np.sqrt((accuracy * (1 - accuracy) / sizes.clip(1)).sum(1))
    lowest = np.where(sizes.all(1), accuracy[:, 0] - accuracy[:, 1] - Z * error, -np.inf)
    return [int(label) for label in np.argsort(-lowest, kind="stable") if sizes[label].any()]


def _by_sides(candidate: Candidate) -> tuple[str, str] | None:
    """The words for its two sides, where its own values would mean nothing to a reader."""
    return SIDES["latent"] if candidate.latent else SIDES.get(candidate.origin)


def _end(candidate: Candidate, rows: pd.DataFrame, most: int) -> End | None:
    if rows.empty:
        return None
    values = list(rows["code"].value_counts().sort_index().sort_values(ascending=False, kind="stable").index)
    if sides := _by_sides(candidate):
        state, words = sides[bool(rows["against"].iloc[0])], []
    else:
        values = sorted(values[:most])
        words = [candidate.values[code] for code in values]
        state, rows = " or ".join(words), rows[rows["code"].isin(values)]
    if candidate.phrase:
        words = [candidate.phrase] * (values == [1])
    right, error = int(rows["right"].sum()), _known(rows["error"].mean())
    return End(state=state, values=values, words=words, right=right, examples=len(rows), mean_error=error)


def _cells(candidate: Candidate, label: str, rows: pd.DataFrame) -> list[Cell]:
    sides = _by_sides(candidate)
    keys, first, places, sizes = np.unique(
        rows["against" if sides else "code"].to_numpy(int), return_index=True, return_inverse=True, return_counts=True
    )
    right, errors = (np.bincount(places, rows[name].to_numpy(float)) for name in ("right", "error"))
    # Contradicting values are the rare ones, and keep half of the room.
    against, turns = rows["against"].to_numpy()[first], np.zeros(len(keys))
    for side in (against, ~against):
        turns[side] = np.argsort(-sizes[side], kind="stable").argsort()
    states = sides or candidate.values
    return [
        Cell(
            label=label,
            state=states[keys[place]],
            right=int(right[place]),
            examples=int(sizes[place]),
            contradicts=bool(against[place]),
            mean_error=_known(errors[place] / sizes[place]),
        )
        for place in np.sort(np.argsort(turns, kind="stable")[:MAX_VALUES])
    ]


def _link(data: Dataset, candidate: Candidate) -> Link | None:
    if _by_sides(candidate):
        return None
    # Of a phrase it is its presence that says something.
    present = link_of(replace(candidate, marks=(1,)), data.labels) if candidate.phrase else None
    return present or link_of(candidate, data.labels)


def _marks(data: Dataset, candidate: Candidate, link: Link | None) -> Marks | None:
    if not link:
        return None
    counts = {name: getattr(link, name) for name in ("inside", "of_class", "outside", "others")}
    return Marks(label=data.classes[link.label], value=link.value, state=candidate.values[link.value], **counts)


def accuracies(data: Dataset, conflicting: np.ndarray, predicted: np.ndarray) -> tuple[float | None, float | None]:
    """On the conflicting rows, and on the others with each class weighing as much as it does among those.

    For a numeric target they are mean errors.
    """
    if not conflicting.any():
        return None, None
    right, errors = _answered(data, predicted)
    figures, strata = pd.Series(errors if data.numbers else right), data.target.strata
    by_class = figures[~conflicting].groupby(strata[~conflicting]).mean()
    return float(figures[conflicting].mean()), _known(by_class.reindex(strata[conflicting]).mean())


def tested_row(data: Dataset, candidate: Candidate, reliance: Reliance, predicted: np.ndarray, **result: Any) -> Tested:
    gap, conflicting = reliance.gap, reliance.conflicting
    right, errors = _answered(data, predicted)
    size = low = high = None
    if gap.measured:
        figures = gap.size + Z * gap.error * np.array([0, -1, 1])
        size, low, high = (figures * data.numbers.unit if data.numbers else figures.clip(-1, 1)).tolist()
    return Tested(
        name=candidate.name,
        origin=candidate.origin,
        values=candidate.attribute.size,
        contradicting=int(conflicting.sum()),
        contradicting_right=int(right[conflicting].sum()),
        contradicting_error=_known(errors[conflicting].mean()) if conflicting.any() else None,
        others=int((~conflicting).sum()),
        others_right=int(right[~conflicting].sum()),
        others_error=None if conflicting.all() else _known(errors[~conflicting].mean()),
        gap=size,
        low=low,
        high=high,
        **result,
    )
