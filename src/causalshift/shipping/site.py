"""Score an export on labelled data from a new site. Listing it needs no torch, so mistakes are refused at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from causalshift.data.columns import column_key
from causalshift.data.examples import Examples
from causalshift.data.names import counted, fold, in_order, respell, some, usual_spellings
from causalshift.data.paths import existing
from causalshift.data.store import META, column
from causalshift.errors import CausalShiftError, suggest
from causalshift.evaluation.metrics import group_table, summarise
from causalshift.shipping.folder import Header
from causalshift.shipping.inputs import Reading, list_source

if TYPE_CHECKING:
    from causalshift.shipping.classifier import Classifier

FORMAT = 1


@dataclass(frozen=True)
class Site:
    """Examples whose labels are spelt as the model's classes, and their values in the columns to group by."""

    examples: Examples
    by: pd.DataFrame


def list_site(
    data: str, header: Header, reading: Reading, by: Iterable[str], part: str | None = None, renames: Iterable[str] = ()
) -> Site:
    """List `data`, or only its rows marked as `part`. Each of `renames` is LABEL=CLASS."""
    examples = list_source(existing(data, "the data"), header, reading, labelled=True)
    examples.rows["label"] = _as_classes(examples.rows["label"], header, renames)
    marked = examples.rows.get("split")
    if part:
        if marked is None or not (marked == part).any():
            has = "It has no split column or folders." if marked is None else f"It has {some(in_order(marked))}."
            raise CausalShiftError(f"{data} marks no row as {part}. {has}")
        examples = examples.only((marked == part).tolist())
    rows = examples.rows
    if not rows["label"].isin(header.classes).any():
        raise CausalShiftError(
            f"No label in {data} is one of the model's classes. It was read as {examples.layout}, with the labels "
            f"{some(in_order(rows['label'].unique()))}; the classes are {some(header.classes)}. Match them with "
            "--rename LABEL=CLASS, or say where the labels are with --column or --levels."
        )
    if marked is not None:
        rows = rows.assign(**{f"{META}split": rows["split"]})
        if trained := int((rows["split"] == "train").sum()):
            examples.notes.append(
                f"The data marks {counted(trained, 'row')} as train. If the model learnt from those, these figures "
                "are too good; --split test scores the test rows alone."
            )
    groups = pd.DataFrame({name: column(rows, name) for name in by}, index=rows.index)
    for name in groups:
        groups[name] = respell(groups[name], usual_spellings(groups[name]))
    return Site(examples, groups)


def _as_classes(labels: pd.Series, header: Header, renames: Iterable[str]) -> pd.Series:
    classes = {fold(name): name for name in header.classes}
    found = usual_spellings(labels)
    # The project's names for its label codes hold here too, whatever this site calls the column.
    label_keys = {"label", column_key(header.columns.get("label", "label"))}
    coded = {
        fold(code): classes[fold(name)]
        for key, names in header.names.items()
        for code, name in names.items()
        if column_key(key) in label_keys and fold(name) in classes
    }
    return respell(labels, found | coded | classes | dict(_rename(text, found, classes) for text in renames))


def _rename(text: str, labels: dict[str, str], classes: dict[str, str]) -> tuple[str, str]:
    """A name may itself hold "=", so each one is tried as the divider."""
    readings = [(fold(text[:at]), fold(text[at + 1 :])) for at, letter in enumerate(text) if letter == "="]
    if not readings:
        raise CausalShiftError(f"--rename takes LABEL=CLASS, not {text!r}.")
    label, name = max(readings, key=lambda pair: (pair[0] in labels) + (pair[1] in classes))
    for given, known, what in ((label, labels, "the data's labels"), (name, classes, "the model's classes")):
        if given not in known:
            raise CausalShiftError(
                f"--rename {text}: {given!r} is not one of {what}.{suggest(given, known.values())} They are "
                f"{some(in_order(known.values()), 20)}."
            )
    return label, classes[name]


def score_site(classifier: "Classifier", site: Site, skip_unreadable: bool) -> dict[str, Any]:
    """Every figure, as plain values that JSON can hold."""
    from causalshift.shipping.classifier import describe_unreadable

    unreadable: list[str] = []
    answers = [(batch.places, batch.probabilities) for batch in classifier.batches(site.examples, unreadable)]
    if not answers:
        raise CausalShiftError(describe_unreadable(unreadable))
    if unreadable and not skip_unreadable:
        raise CausalShiftError(
            f"{describe_unreadable(unreadable)}\nLeaving images out changes the figures. To do so, pass "
            "--skip-unreadable, or skip_unreadable=True in Python."
        )
    places, probabilities = (np.concatenate(arrays) for arrays in zip(*answers, strict=True))
    rows, classes = site.examples.rows.iloc[places], classifier.classes
    labels = rows["label"].tolist()
    correct = np.asarray(classes, dtype=object)[probabilities.argmax(1)] == np.asarray(labels, dtype=object)
    overall = summarise(labels, probabilities, classes)
    unknown = in_order(set(labels) - set(classes))

    notes = list(site.examples.notes)
    if unreadable:
        notes.append(f"Left out {counted(len(unreadable), 'unreadable image')}: {some(unreadable, 3)}.")
    if unknown:
        notes.append(
            f"The model has no class for {counted(len(unknown), 'label')}: {some(unknown)}. That makes "
            f"{counted(rows['label'].isin(unknown).sum(), 'example')} wrong; --rename LABEL=CLASS matches one."
        )
    if absent := in_order(set(classes) - set(labels)):
        notes.append(f"The data lacks {counted(len(absent), 'class')}, left unmeasured: {some(absent)}.")
    if overall["one_class"]:
        notes.append(f"The model predicts {overall['confusion'][0][1]!r} for every image.")
    return {
        "format": FORMAT,
        "model": classifier.header.origin.in_words(),
        "layout": site.examples.layout,
        "classes": list(classes),
        **overall,
        "by_class": _groups(correct, rows[["label"]]),
        "by_domain": _groups(correct, rows[["domain"]]),
        "by": list(site.by),
        "by_group": _groups(correct, site.by.iloc[places]) if len(site.by.columns) else [],
        "unknown_labels": unknown,
        "unreadable": unreadable,
        "notes": notes,
    }


def _groups(correct: np.ndarray, values: pd.DataFrame) -> list[dict[str, Any]]:
    """Each combination that occurs: its name, its `values`, and its counts, accuracy and interval."""
    codes, combinations = pd.MultiIndex.from_frame(values).factorize()
    groups = [
        scores | {"group": " / ".join(value or "(empty)" for value in each), "values": list(each)}
        for scores, each in zip(group_table(correct, codes).to_dict("records"), combinations, strict=True)
    ]
    order = {name: place for place, name in enumerate(in_order(group["group"] for group in groups))}
    return sorted(groups, key=lambda group: order[group["group"]])
