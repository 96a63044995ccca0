"""Labels that are not one class in one cell: a column for each class, several in a cell, or scores."""

import re
import shlex
from collections import Counter
from itertools import groupby

import numpy as np
import pandas as pd

from causalshift.config.data import Hints
from causalshift.data.examples import MAX_CLASSES, Table
from causalshift.data.names import code, fold, in_order, tidy
from causalshift.data.readers.numerals import parse
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some

FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1}
# The first two seldom stand in a class's name.
SEPARATORS = "|;,+ "
# So many different numbers, some with a fraction, are scores: a note says so, and beyond the second they are refused.
SCORES_FROM, SCORES_BEYOND = 4, 50


def flag_columns(cells: pd.DataFrame) -> pd.DataFrame:
    """The columns of nothing but 0 and 1, as numbers."""
    flags = {}
    for name, column in cells.items():
        if len(values := column.unique().tolist()) <= 2 * len(FLAGS) and set(map(code, values)) <= FLAGS.keys():
            flags[name] = column.map({value: FLAGS[code(value)] for value in values}).astype(int)
    return pd.DataFrame(flags, cells.index)


def one_hot(table: Table, names: list[str], prefixes: list[str], guess: bool) -> tuple[list[str], pd.Series] | None:
    """Columns of which each row ticks exactly one, and each row's class. They start with one of the `prefixes` or, to
    `guess`, are the only neighbours that do so.
    """
    flags = flag_columns(table.cells[names])

    def exact(columns: list[str]) -> bool:
        return len(columns) > 1 and bool((flags[columns].sum(axis=1) == 1).all())

    for prefix in prefixes:
        start = re.compile(rf"{re.escape(prefix)}[\W_](?=.)", re.IGNORECASE)
        if exact(own := [name for name in flags if start.match(name)]):
            return own, flags[own].idxmax(axis=1).str.replace(start, "", n=1, regex=True)
    found: list[list[str]] = []
    for run in (list(run) for ticks, run in groupby(names, flags.__contains__) if ticks and guess):
        ticked, first = flags[run].to_numpy(), 0
        while first < len(run):
            sums = ticked[:, first:].cumsum(1)
            ends = np.flatnonzero((sums == 1).all(0))
            count = int(ends[-1]) + 1 if len(ends) else 1
            found += [run[first : first + count]] * bool(ticked[:, first : first + count].any(0).sum() > 1)
            first += count
    if len(found) > 1:
        raise CausalShiftError(
            f"{table.source} has no label column, and both {some(found[0])} and {some(found[1])} could be the classes. "
            "Name one column, or the start that they share, with --column label=NAME (data.columns.label)."
        )
    return (found[0], flags[found[0]].idxmax(axis=1)) if found else None


def without_one_label(table: Table, keys: list[str]) -> str:
    """What stands in place of a label column whose name has one of these `keys`, if anything does."""
    if lists := [name for name in table.nested if fold(name) in keys]:
        return f" {lists[0]!r} holds lists: save one label a row, or join them with | and give --positive LABEL."
    if (flags := flag_columns(table.cells)).shape[1] > 1 and len(flags):
        odd = counted(int((flags.sum(axis=1) != 1).sum()), "row")
        return (
            f" {some(flags)} hold 0 and 1, with none or several ticked in {odd}. To learn one of them, give "
            f"`--column {shlex.quote(f'label={flags.sum().idxmax()}')}`. "
            "`causalshift audit --task multilabel` tests them all."
        )
    return ""


def as_classes(labels: pd.Series, table: Table, hints: Hints) -> pd.Series:
    """The labels under `threshold` or `positive`. With neither, the table gains a note if one of them seems due."""
    counts = labels[labels != ""].value_counts(sort=False)
    distinct = counts.index.to_series()
    point, comma = (parse(distinct, mark)[0] for mark in ("point", "comma"))
    scores = np.where(np.isnan(point), comma, point)
    if hints.threshold is not None:
        for odd in distinct[np.isnan(scores)]:
            raise CausalShiftError(
                f"{table.source}, {labels.index[labels == odd][0]}: the label {odd!r} is not a number, which "
                "--threshold (data.threshold) needs."
            )
        sides = ["1" if score >= hints.threshold else "0" for score in scores]
        return labels.map(dict(zip(distinct, sides, strict=True)) | {"": ""})
    listed = listed_labels(distinct.tolist()) if hints.positive or len(distinct) <= MAX_CLASSES else {}
    if hints.positive:
        return _against_the_rest(labels, listed, tidy(hints.positive), table)
    if len(scores) >= SCORES_FROM and np.isfinite(scores).all() and (scores % 1).any():
        low, high = scores.min(), scores.max()
        message = (
            f"The labels in {table.source.name} look like scores: {len(scores):,} different numbers from {low:g} to "
            f"{high:g}, and each would be a class. For two classes, give a threshold such as "
            f"`--threshold {0.5 if 0 <= low < 0.5 < high <= 1 else (low + high) / 2:g}` (data.threshold). "
            "`causalshift audit --task regression` tests a model of the numbers themselves."
        )
        if len(scores) > SCORES_BEYOND:
            raise CausalShiftError(message)
        table.notes.append(message)
    elif several := [cell for cell, names in listed.items() if len(names) > 1]:
        commonest = Counter(name for cell in several for name in listed[cell]).most_common(1)[0][0]
        table.notes.append(
            f"{table.source.name} has {counted(int(counts[several].sum()), 'row')} with several labels, such as "
            f"{several[0]!r}, and each combination would be a class. To tell one label from the rest, give "
            f"`--positive {shlex.quote(commonest)}` (data.positive). "
            "`causalshift audit --task multilabel` tests them all."
        )
    return labels


def _against_the_rest(labels: pd.Series, listed: dict[str, list[str]], positive: str, table: Table) -> pd.Series:
    def names(cell: str) -> list[str]:
        return [cell, *listed[cell], *_pieces(cell, "|"), *_pieces(cell, ";"), *_pieces(cell, ",")]

    holding = [cell for cell in listed if code(positive) in map(code, names(cell))]
    if not holding:
        known = in_order(name for own in listed.values() for name in own)
        raise CausalShiftError(
            f"No label in {table.source} is {positive!r} (data.positive).{suggest(positive, known)} It has "
            f"{some(known, 20)}."
        )
    return pd.Series(np.where(labels.isin(holding), positive, f"not {positive}"), labels.index, dtype=str)


def _pieces(cell: str, separator: str) -> list[str]:
    pieces = (piece.strip(" '\"") for piece in cell.strip("[]").split(separator))
    return [piece for piece in pieces if piece]


def listed_labels(cells: list[str]) -> dict[str, list[str]]:
    """Each cell's labels. A mark parts labels only where those also occur in other cells."""
    for separator in SEPARATORS:
        split = {cell: _pieces(cell, separator) for cell in cells}
        uses = Counter(name for names in {tuple(map(fold, own)) for own in split.values()} for name in set(names))
        alone = {fold(names[0]) for names in split.values() if len(names) == 1}
        lists = [list(map(fold, names)) for names in split.values() if len(names) > 1]
        if separator in SEPARATORS[:2]:
            parts = any(uses[name] > 1 for names in lists for name in names)
        else:
            known = [names for names in lists if all(uses[name] > 1 for name in names) and alone.intersection(names)]
            parts = 2 * len(known) > len(lists)
        if parts:
            return split
    return {cell: [cell] for cell in cells}
