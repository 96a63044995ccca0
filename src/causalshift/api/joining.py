"""Pair the rows of a table of predictions with the examples: by a key where there is one, and otherwise in order."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.indexes import INDEX, Pairing
from causalshift.config.data import Columns
from causalshift.core.column_names import names_an_id
from causalshift.data.examples import Examples, Table
from causalshift.data.forms import native
from causalshift.data.leaks import identities
from causalshift.data.readers.columns import column_key, find_column
from causalshift.data.readers.measures import numbers_in
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

IN_ORDER = "in the data's order"


def data_columns(listed: Examples, texts: bool) -> dict[str, pd.Series]:
    """The data's columns under their own names, but for the label's."""
    known = {name.partition(".")[2]: listed.rows[name] for name in listed.rows if name.startswith((INDEX, META))}
    known |= {listed.roles[role]: listed.rows[role] for role in ("together", "domain") if role in listed.roles}
    if texts:
        known |= dict(zip(listed.fields, map(pd.Series, zip(*listed.items(), strict=True)), strict=False))
    return known


def keyed_frame(predictions: Any, listed: Examples) -> pd.DataFrame | None:
    """Predictions that share an id with the data or name files, as a frame. An index counts if it has such a name."""
    if not isinstance(predictions, pd.DataFrame | pd.Series):
        return None
    own = {column_key(name) for name in data_columns(listed, False) if names_an_id(name)}
    own |= {column_key(name.removeprefix(INDEX)) for name in listed.rows if name.startswith(INDEX)}
    frame = predictions.to_frame("prediction") if isinstance(predictions, pd.Series) else predictions
    if column_key(str(frame.index.name)) in own and frame.index.name not in frame:
        frame = frame.reset_index()
    names = list(map(str, frame))
    return frame if own & set(map(column_key, names)) or find_column("path", names, Columns()) else None


def keyed_or_paired(predictions: Any, listed: Examples, paired: Pairing, name: str, *, partly: bool = False) -> Any:
    """Predictions in memory: a frame that can be joined by its key, or else in the order of the inputs."""
    predictions = native(predictions)
    table = keyed_frame(predictions, listed)
    return paired(predictions, name, partly=partly) if table is None else table


def joined_rows(
    table: Table, answers: Collection[str], listed: Examples, known: dict[str, pd.Series], if_no_key: str | None = None
) -> tuple[np.ndarray, str]:
    """For each row of the table its example, or -1, and how that was found. `answers` are columns that are no key.

    With a message `if_no_key`, the rows are refused where they would be taken in order.
    """
    cells = table.cells.drop(columns=list(answers))
    spelt = {column_key(name): name for name in known}
    shared = {name: spelt[column_key(name)] for name in cells if column_key(name) in spelt}
    shared = {name: own for name, own in shared.items() if not _says_nothing(table, name, known[own])}
    by_key = _by_path(table, cells, listed) or _by_columns(cells, shared, known)
    if if_no_key and not by_key:
        raise CausalShiftError(if_no_key)
    places, how = by_key or _by_order(table, cells, listed)
    if (twice := pd.Series(places).duplicated().to_numpy() & (places >= 0)).any():
        raise CausalShiftError(
            f"{table.source} repeats {counted(int(twice.sum()), 'example')}, first "
            f"{listed.rows['id'][places[twice][0]]!r} at {cells.index[twice][0]}. Each needs one prediction."
        )
    if how == IN_ORDER:
        for name, own in shared.items():
            _check_agreement(table, name, known[own].iloc[places])
    return places, how


def in_order(count: int, listed: Examples, source: object) -> np.ndarray:
    """The examples that so many predictions are of: all, or those of the parts that have as many rows."""
    if count == len(listed):
        return np.arange(count)
    part = listed.rows.get("split", pd.Series("", listed.rows.index))
    subsets = {"test": part == "test", "val": part == "val", "val or test": part != "train"}
    subsets |= {"train or val": part != "test"}
    fitting = {rows.to_numpy().tobytes(): name for name, rows in reversed(subsets.items()) if rows.sum() == count}
    if len(fitting) == 1:
        return np.flatnonzero(subsets[next(iter(fitting.values()))])
    if fitting:
        raise CausalShiftError(
            f"{source} has {counted(count, 'row')}, which fits the rows marked as {some(fitting.values())} alike. Give "
            "a prediction for every row, or an id or path column in both tables."
        )
    tested = f", of which {subsets['test'].sum():,} are marked as test" if subsets["test"].any() else ""
    raise CausalShiftError(
        f"{source} has {counted(count, 'row')}, and the data has {len(listed):,}{tested}. Give one prediction for "
        "each, in the data's order, or an id or path column in both tables."
    )


def _among(wanted: Any, known: Any) -> np.ndarray:
    places = pd.Series(np.arange(len(known)), pd.Index(known))
    return places[~places.index.duplicated(keep=False)].reindex(wanted, fill_value=-1).to_numpy()


def _by_path(table: Table, cells: pd.DataFrame, listed: Examples) -> tuple[np.ndarray, str] | None:
    """By the example's own id, by its path from here or from the table, or by a file name that only it has."""
    path, ids = find_column("path", cells, Columns()), listed.rows["id"]
    pictured = len(listed.files) >= len(listed)
    for column in [*filter(None, [path]), *filter(names_an_id, cells)]:
        names = cells[column].str.replace("\\", "/")
        ways = [_among(names, ids)]
        if pictured and ways[0].min() < 0:
            files, bare = list(map(os.path.realpath, listed.locations)), ids.map(os.path.basename)
            starts = Path(), table.source.parent
            ways += [_among([os.path.realpath(start / name) for name in names], files) for start in starts]
            ways += [_among(names.map(os.path.basename), bare), _among(names, bare.map(lambda name: Path(name).stem))]
        places = max(ways, key=lambda each: (each >= 0).sum())
        # A few numbers may be files' names by chance.
        if (column == path and pictured) or (places >= 0).mean() > 0.5:
            return places, f"by {column!r}"
    return None


def _by_columns(
    cells: pd.DataFrame, shared: dict[str, str], known: dict[str, pd.Series]
) -> tuple[np.ndarray, str] | None:
    """By the ids that both have, or else by a column whose values are those of one of the data's and never repeat."""
    ids = {name: own for name, own in shared.items() if names_an_id(name)}
    named = {name: own for name, own in ids.items() if not _numbers_rows(name)}
    renamed = [{name: own} for name in cells for own in known if names_an_id(name) and names_an_id(own)]
    renamed = [each for each in renamed if not any(map(_numbers_rows, (*each, *each.values())))]
    others = [{name: own} for name, own in shared.items() if name not in ids]
    for pairs in filter(None, [named, *renamed, *others, {} if named else ids, shared]):
        ours, theirs = _keys([known[own] for own in pairs.values()]), _keys([cells[name] for name in pairs])
        if ours.is_unique:
            places = _among(theirs, ours)
            if pairs in (named, ids) or (theirs.is_unique and places.min() >= 0):
                return places, f"by {some(pairs)}"
    return None


def _numbers_rows(name: str) -> bool:
    return column_key(name).lstrip("#").partition(":")[0] in ("", "unnamed", "row", "index")


def _says_nothing(table: Table, name: str, ours: pd.Series) -> bool:
    """What pandas writes as a first column may count the rows afresh in either table."""
    if not _numbers_rows(name):
        return False
    theirs, own = numbers_in(table.cells[name]), numbers_in(ours)
    if not np.isin(theirs, own).all() and not np.isin(own, theirs).all():
        return True
    if len(theirs) == len(own) and (np.diff(theirs) == 1).all() and (theirs != own).any():
        raise CausalShiftError(
            f"The column {name!r} counts the rows of {table.source}, and is in another order in the data. If the rows "
            "are in the same order, remove it. If it is their id, call it 'id' in both tables."
        )
    return False


def _keys(columns: list[pd.Series]) -> pd.Series:
    first, *others = (identities(each.astype(str)).reset_index(drop=True) for each in columns)
    return first.str.cat(others, sep="\n") if others else first


def _by_order(table: Table, cells: pd.DataFrame, listed: Examples) -> tuple[np.ndarray, str]:
    every = in_order(len(cells), listed, table.source)
    for name in filter(names_an_id, cells):
        numbers = numbers_in(cells[name])
        first = min(numbers.min(), 1)
        # Other numbers may be those of a larger table, and the order then stands.
        if not (np.isin(numbers - first, np.arange(len(cells))).all() and (np.diff(numbers) != 1).any()):
            continue
        if column_key(name) == "row":  # as `predict` writes them
            return every[(numbers - first).astype(int)], f"by {name!r}"
        if len(np.unique(numbers)) == len(cells):
            raise CausalShiftError(
                f"{table.source} is not in the order of its column {name!r}, which the data lacks. If that numbers "
                "the data's rows, call it 'row'. If the two are in the same order, remove it."
            )
    return every, IN_ORDER


def _check_agreement(table: Table, name: str, ours: pd.Series) -> None:
    """A column that both have may be scaled or spelt otherwise in one, but in one order they go together."""
    one, other = table.cells[name].to_numpy(), ours.to_numpy()
    numbers = numbers_in(one), numbers_in(other)
    if (both := np.isfinite(numbers[0]) & np.isfinite(numbers[1])).mean() > 0.5:
        ranks = [pd.Series(each[both]).rank() for each in numbers]
        agree = min(each.std() for each in ranks) == 0 or abs(ranks[0].corr(ranks[1])) > 0.9
    else:
        pairs = pd.DataFrame({"one": identities(pd.Series(one)), "other": identities(pd.Series(other))})
        agree = pairs.value_counts().groupby("other").max().sum() >= 0.95 * len(pairs)
    if not agree:
        raise CausalShiftError(
            f"{table.source} and the data both have the column {name!r}, and it differs row by row. Give both an id "
            "column, or put them in one order. If it means something else there, remove or rename it."
        )
