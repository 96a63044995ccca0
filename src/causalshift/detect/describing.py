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
from causalshift.stats.association import Link
from causalshift.stats.metrics import Z

# Of the chart: the classes, and the values in each. An end names so many values.
MAX_CLASSES, MAX_VALUES, MAX_END_VALUES = 6, 6, 3
SIDES = {
    "bias": ("a bias towards its own class", "a bias towards another class"),
    "latent": ("its class's usual look", "the look of another class"),
}


def cue_fields(data: Dataset, candidate: Candidate, reliance: Reliance, correct: np.ndarray) -> dict[str, Any]:
    """What a `Cue` holds."""
    gap, labels, conflicting = reliance.gap, data.labels, reliance.conflicting
    rows = pd.DataFrame({"label": labels, "code": candidate.attribute.codes, "against": conflicting, "right": correct})
    ranked, link = _classes_by_gap(rows), _link(data, candidate)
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
        "gap": gap.size if gap.measured else None,
        "error": gap.error if gap.measured else None,
        "adjusted": reliance.adjusted,
        "followed": reliance.shown,
        "marks": _marks(data, candidate, link),
        "column": candidate.column,
        "phrase": candidate.phrase,
    }


def _classes_by_gap(rows: pd.DataFrame) -> list[int]:
    """First the class whose gap is most surely large."""
    sides = (
        rows.groupby(["label", "against"])["right"]
        .agg(["sum", "size"])
        .unstack()
        .reindex(columns=pd.MultiIndex.from_product([["sum", "size"], [False, True]]))
    )
    accuracy = (sides["sum"] + 1) / (sides["size"] + 2)
    error = np.sqrt((accuracy * (1 - accuracy) / sides["size"]).sum(axis=1))
    return list((accuracy[False] - accuracy[True] - Z * error).sort_values(ascending=False, kind="stable").index)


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
    return End(state=state, values=values, words=words, right=int(rows["right"].sum()), examples=len(rows))


def _cells(candidate: Candidate, label: str, rows: pd.DataFrame) -> list[Cell]:
    sides = _by_sides(candidate)
    keys = rows["against"].astype(int) if sides else rows["code"]
    counts = rows.groupby(keys).agg(
        right=("right", "sum"), examples=("right", "size"), contradicts=("against", "first")
    )
    # Contradicting values are the rare ones, and keep half of the room.
    turns = counts.groupby("contradicts")["examples"].rank(method="first", ascending=False)
    shown = counts.loc[turns.nsmallest(MAX_VALUES).index].sort_index()
    states = sides or candidate.values
    return [Cell(label=label, state=states[code], **cell) for code, cell in shown.to_dict("index").items()]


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


def accuracies(labels: np.ndarray, conflicting: np.ndarray, correct: np.ndarray) -> tuple[float | None, float | None]:
    """On the conflicting rows, and on the others with each class weighing as much as it does among those."""
    if not conflicting.any():
        return None, None
    by_class = pd.Series(correct[~conflicting]).groupby(labels[~conflicting]).mean()
    others = by_class.reindex(labels[conflicting]).mean()
    return float(correct[conflicting].mean()), None if np.isnan(others) else float(others)


def tested_row(candidate: Candidate, reliance: Reliance, correct: np.ndarray, **result: Any) -> Tested:
    gap, conflicting = reliance.gap, reliance.conflicting
    size, low, high = (
        float(np.clip(gap.size + side * Z * gap.error, -1, 1)) if gap.measured else None for side in (0, -1, 1)
    )
    return Tested(
        name=candidate.name,
        origin=candidate.origin,
        values=candidate.attribute.size,
        contradicting=int(conflicting.sum()),
        contradicting_right=int(correct[conflicting].sum()),
        others=int((~conflicting).sum()),
        others_right=int(correct[~conflicting].sum()),
        gap=size,
        low=low,
        high=high,
        **result,
    )
