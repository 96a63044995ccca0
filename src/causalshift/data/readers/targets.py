"""Targets that are not one class an example: a number, or several labels. Only an audit reads them."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from causalshift.config.data import ONLY_CLASSES
from causalshift.data.examples import Table
from causalshift.data.names import code, fold, in_order, tidy, usual_spellings
from causalshift.data.readers.labels import FLAGS, flag_columns, listed_labels
from causalshift.data.readers.measures import forms_of, is_date, measured, numbers_in
from causalshift.data.readers.numerals import MISSING, decimal_mark, parse
from causalshift.data.store.prepared import TARGET
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

MAX_LABELS = 100
# Up to so many different numbers are taken for classes with no question.
MAX_PLAIN_CLASSES = 20
# What people and scikit-learn write where there is no label.
GAPS = (*MISSING, "-1")
TICKS = FLAGS | {"no": 0, "yes": 1}


def refuse_if_numbers(labels: pd.Series, source: str) -> None:
    """Ask where the labels could be either. Classes' codes count from 0 or 1, and neighbours are not alike in size."""
    counts = labels[labels != ""].value_counts()
    if len(counts) <= MAX_PLAIN_CLASSES or not np.isfinite(numbers := numbers_in(counts.index.tolist())).all():
        return
    low, high, sizes = numbers.min(), numbers.max(), np.log(counts.to_numpy()[numbers.argsort()])
    smooth = sizes.std() > 0.3 and np.square(np.diff(sizes)).mean() < sizes.var()
    if low in (0, 1) and len(counts) >= 0.8 * (high - low + 1) and not (numbers % 1).any() and not smooth:
        return
    raise CausalShiftError(
        f"Are the labels in {source} numbers or classes? There are {len(counts):,} different ones, from {low:g} to "
        f"{high:g}. For classes, give `--task classification`, or task='classification' in Python. For numbers, give "
        f"`--task regression`, or task='regression'. {ONLY_CLASSES.partition(' For')[0]}"
    )


def read_numbers(cells: pd.Series, table: Table, gaps: bool = False) -> np.ndarray:
    """[n], from plain numbers, amounts or durations. With `gaps`, an empty cell is NaN."""
    texts = cells.map(tidy)
    own, advice = {str(cells.name): texts}, "Save the numbers without a thousands separator."
    # The other columns may show that 1.234 is over a thousand.
    values, odd = parse(texts, decimal_mark(dict(table.cells.head(200).items()) | own, table.source, ",", advice))
    if odd.any():
        values, odd = parse(texts, decimal_mark(own, table.source, ",", advice))
    if odd.any() and len(forms := forms_of(texts)) == 1 and not is_date(forms[0]):
        values = measured(texts, forms[0])
    if len(faulty := cells.index[~np.isfinite(values) & (odd | (not gaps))]):
        raise CausalShiftError(
            f"{table.source} has {counted(len(faulty), 'row')} with no number in {cells.name!r}: the first is "
            f"{cells[faulty[0]]!r} at {faulty[0]}. Fill in or remove each."
        )
    return values


def number_cells(values: np.ndarray) -> np.ndarray:
    """As text that loses nothing, and is empty for NaN."""
    return np.array(["" if np.isnan(each) else repr(each).removesuffix(".0") for each in values.tolist()], object)


def tick_cells(ticks: np.ndarray) -> np.ndarray:
    """A text such as 0110 for each row of [n, L], or an empty one where it has a NaN."""
    digits = np.ascontiguousarray(np.where(ticks == 1, "1", "0"))
    return np.where(np.isnan(ticks).any(1), "", digits.view(f"U{ticks.shape[1]}")[:, 0]).astype(object)


def read_ticks(cells: pd.Series, table: Table, gaps: bool = False) -> np.ndarray:
    """[n] of 0 and 1. With `gaps`, an empty cell is NaN."""
    ticks = cells.map({each: TICKS.get(code(each), np.nan) for each in cells.unique()}).to_numpy(float)
    if len(faulty := cells.index[np.isnan(ticks) & ~(gaps & (cells == "").to_numpy())]):
        raise CausalShiftError(
            f"{table.source}, {faulty[0]}: the label {cells.name!r} has {cells[faulty[0]]!r}, and needs 0 or 1."
        )
    return ticks


def ticks_of_lists(lists: Iterable[Iterable[str]]) -> pd.DataFrame:
    """A column of 0 and 1 for each label that some list holds, in the order of `MultiLabelBinarizer`."""
    rows = [[name for name in each if fold(name)] for each in lists]
    spellings = usual_spellings(pd.Series([name for row in rows for name in row], dtype=object))
    names = sorted(spellings.values())
    names = in_order(names) if all(map(str.isdecimal, names)) else names
    refuse_many_labels(len(names))
    places = {fold(name): place for place, name in enumerate(names)}
    ticks = np.zeros((len(rows), len(names)), int)
    for number, row in enumerate(rows):
        ticks[number, [places[fold(name)] for name in row]] = 1
    return pd.DataFrame(ticks, columns=names)


def ticks_of_cells(cells: pd.Series) -> pd.DataFrame:
    """From cells such as `cat|dog`. An empty one has no label."""
    listed = listed_labels([each for each in cells.unique().tolist() if each.strip("[] ")])
    bare = {cell: [name.strip("[]'\" ") for name in names] for cell, names in listed.items()}
    return ticks_of_lists(bare.get(cell, ()) for cell in cells).set_axis(cells.index)


def tick_columns(table: Table, names: Sequence[str], prefix: str | None) -> list[str]:
    """Those of 0 and 1 that start with the `prefix`, or else the longest run of such neighbours, with a note."""
    # A column with gaps is one too, and is then refused by name.
    filled = {name: cells.mask(cells.str.lower().isin(GAPS), "0") for name, cells in table.cells[list(names)].items()}
    flags = flag_columns(
        pd.DataFrame({name: cells for name, cells in filled.items() if (table.cells[name] != "").any()})
    )
    for start in [prefix] if prefix else ["label", "y"]:
        if len(own := [name for name in flags if re.match(rf"{re.escape(start)}[\W_]", name, re.IGNORECASE)]) > 1:
            return own
    runs = [list(run) for ticked, run in groupby(names, flags.__contains__) if ticked]
    runs = sorted((run for run in runs if len(run) > 1 and not prefix), key=lambda run: -flags[run].any().sum())
    if len(runs) > 1 and 2 * flags[runs[1]].any().sum() > flags[runs[0]].any().sum():
        raise CausalShiftError(
            f"In {table.source}, both {some(runs[0], 4)} and {some(runs[1], 4)} could be the labels. Name their "
            "columns with --targets."
        )
    if runs:
        table.notes.append(f"The labels are taken to be {some(runs[0], MAX_LABELS)}. Name others with --targets.")
    return runs[0] if runs else []


def as_targets(frame: pd.DataFrame, cells: np.ndarray) -> pd.DataFrame:
    """The `label` cells that hold all of a row's targets, and a column for each that keeps its name."""
    refuse_many_labels(frame.shape[1])
    return frame.astype(str).add_prefix(TARGET).assign(label=cells)


def refuse_many_labels(count: int) -> None:
    if count > MAX_LABELS:
        raise CausalShiftError(f"There are {count:,} labels, and the limit is {MAX_LABELS}. Audit some at a time.")
