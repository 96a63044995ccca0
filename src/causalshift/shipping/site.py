"""Score an export on labelled data from a new site. Listing it needs no torch, so mistakes are refused at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalshift.data.examples import Examples
from causalshift.data.names import in_order, respell, usual_spellings
from causalshift.data.readers.paths import existing
from causalshift.data.store.prepared import META, column
from causalshift.errors import CausalShiftError
from causalshift.shipping.answers import Batch, Faults
from causalshift.shipping.folder import Header
from causalshift.shipping.inputs import Reading, list_source
from causalshift.shipping.labels import Merge, as_classes, merges
from causalshift.stats.metrics import group_table, merge_classes, summarise
from causalshift.words import counted, some

FORMAT = 1


@dataclass(frozen=True)
class Site:
    """Examples whose labels are spelt as the model's classes, and their values in the columns to group by."""

    examples: Examples
    by: pd.DataFrame
    merge: Merge


def list_site(
    data: str | Examples,
    header: Header,
    reading: Reading,
    by: Iterable[str],
    part: str | None = None,
    renames: Iterable[str] = (),
    merged: Iterable[str] = (),
) -> Site:
    """List `data`, or only its rows marked as `part`. Each of `renames` and `merged` is LABEL=CLASS."""
    examples = (
        list_source(existing(data, "the data"), header, reading, labelled=True) if isinstance(data, str) else data
    )
    data = data if isinstance(data, str) else "y"
    examples.rows["label"] = as_classes(examples.rows["label"], header, renames)
    marked = examples.rows.get("split")
    if part:
        if marked is None or not (marked == part).any():
            has = "It has no split column or folders." if marked is None else f"It has {some(in_order(marked))}."
            raise CausalShiftError(f"{data} marks no row as {part}. {has}")
        examples = examples.only((marked == part).tolist())
    examples = header.kind.screened(examples, header.classes)
    rows = examples.rows
    merge = merges(rows["label"].unique().tolist(), header, merged)
    if not rows["label"].isin([*header.classes, *merge]).any():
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
    return Site(examples, groups, merge)


def score_site(
    header: Header, site: Site, batches: Iterable[Batch], faults: Faults, skip_unreadable: bool
) -> dict[str, Any]:
    """Every figure, as plain values that JSON can hold. Going through the `batches` fills in the `faults`."""
    answers = [(batch.places, batch.probabilities) for batch in batches]
    unreadable = faults.unreadable
    if not answers:
        raise CausalShiftError(faults.unreadable_text())
    if unreadable and not skip_unreadable:
        raise CausalShiftError(
            f"{faults.unreadable_text()}\nLeaving {header.kind.unit}s out changes the figures. To do so, pass "
            "--skip-unreadable, or skip_unreadable=True in Python."
        )
    places, probabilities = (np.concatenate(arrays) for arrays in zip(*answers, strict=True))
    rows = site.examples.rows.iloc[places]
    labels = rows["label"].tolist()
    probabilities, classes = merge_classes(probabilities, header.classes, site.merge)
    correct = np.asarray(classes, dtype=object)[probabilities.argmax(1)] == np.asarray(labels, dtype=object)
    overall = summarise(labels, probabilities, classes)
    unknown = in_order(set(labels) - set(classes))

    notes = [*site.examples.notes, *faults.notes()]
    notes += [f"{label!r} has the summed probability of {some(names)}." for label, names in site.merge.items()]
    if unreadable:
        notes.append(f"Left out {counted(len(unreadable), f'unreadable {header.kind.unit}')}: {some(unreadable, 3)}.")
    if unknown:
        notes.append(
            f"The model has no class for {counted(len(unknown), 'label')}: {some(unknown)}. That makes "
            f"{counted(rows['label'].isin(unknown).sum(), 'example')} wrong; --rename LABEL=CLASS matches one, and "
            "--merge lets it stand for several."
        )
    if absent := in_order(set(classes) - set(labels)):
        notes.append(f"The data lacks {counted(len(absent), 'class')}, left unmeasured: {some(absent)}.")
    if overall["one_class"]:
        notes.append(f"The model predicts {overall['confusion'][0][1]!r} for every {header.kind.single}.")
    by = site.by.iloc[places] if len(site.by.columns) else rows[["domain"] * (rows["domain"].nunique() > 1)]
    worst = min(_groups(correct, by.assign(label=rows["label"])), key=lambda group: group["accuracy"])
    return {
        "format": FORMAT,
        "model": header.origin.in_words(),
        "layout": site.examples.layout,
        "classes": list(classes),
        **overall,
        "worst_group": worst["accuracy"],
        "worst": worst,
        "by_class": _groups(correct, rows[["label"]]),
        "by_domain": _groups(correct, rows[["domain"]]),
        "by": list(site.by),
        "by_group": _groups(correct, site.by.iloc[places]) if len(site.by.columns) else [],
        "unknown_labels": unknown,
        "unreadable": unreadable,
        **({"merge": {label: list(names) for label, names in site.merge.items()}} if site.merge else {}),
        "inputs": header.kind.single,
        **({"too_long": faults.too_long, **site.examples.left_out} if header.kind.reads_text else {}),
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
