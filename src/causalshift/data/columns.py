"""Give a table's columns their meanings: label, domain, split, together, and metadata."""

import re
from collections.abc import Iterable

import pandas as pd

from causalshift.config.data import Columns, DataOptions
from causalshift.data.examples import Table, refuse_many_names
from causalshift.data.names import PARTS, counted, fold, in_order, some
from causalshift.data.store import META
from causalshift.errors import CausalShiftError, suggest

USUAL = {
    "path": ("path", "filepath", "image_path", "img_path", "image", "img", "file", "filename", "img_filename"),
    "label": ("label", "class", "y", "labels", "class_name", "target", "category"),
    "domain": ("domain",),
    "split": ("split",),
    "together": ("together",),
}
# The codes of Waterbirds and CelebA.
NUMBERED_PARTS = {"0": "train", "1": "val", "2": "test"}


class MissingColumn(CausalShiftError):
    """The data lacks a column that is needed or was named. Other names may yet fit it."""


def column_key(name: str) -> str:
    """What `File Name`, `file_name` and `filename` have in common."""
    return re.sub(r"[ _-]", "", fold(name))


def candidates(role: str, columns: Columns) -> list[str]:
    """The keys of the names that a role's column may have, the likeliest first."""
    given = getattr(columns, role)
    return [column_key(name) for name in ((given,) if given else USUAL[role])]


def find_column(role: str, names: Iterable[str], columns: Columns) -> str | None:
    names = list(names)
    if (given := getattr(columns, role)) in names:
        return str(given)
    return next((name for key in candidates(role, columns) for name in names if column_key(name) == key), None)


def missing_column(role: str, table: Table, columns: Columns) -> MissingColumn:
    given, names = getattr(columns, role), list(table.cells)
    lacks = f"no column {given!r} to use as the {role}.{suggest(given, names)}" if given else f"no {role} column."
    return MissingColumn(
        f"{table.source} has {lacks} It has {some(names, 30) or 'none'}. "
        f"Name one with data.columns.{role}, or --column {role}=NAME."
    )


def interpret(table: Table, options: DataOptions, image: str | None = None) -> tuple[pd.DataFrame, str]:
    """The cells under their roles' names or meta.<column>, but for the `image` column; and that reading in words."""
    names = [name for name in table.cells if name != image]
    roles = {}
    for role in ("label", "domain", "split", "together"):
        if found := find_column(role, names, options.columns):
            roles[role] = found
        elif role == "label" or getattr(options.columns, role):
            raise missing_column(role, table, options.columns)
    stored = roles | {META + name: name for name in names if name not in roles.values()}
    rows = pd.DataFrame({target: table.cells[name] for target, name in stored.items()})
    for key, mapping in options.names.items():
        renamed = {fold(old): new for old, new in mapping.items()}
        for target, name in stored.items():
            if column_key(key) in (column_key(name), target):
                rows[target] = _renamed(rows[target], renamed)
    for role in ("label", "domain", "split"):
        if role in rows:
            blank = [value for value in rows[role].unique().tolist() if not fold(value)]
            refuse_rows(table, rows[role].isin(blank), f"no {role} in the column {roles[role]!r}")
    refuse_many_names(rows, table.source)
    if "split" in rows:
        rows["split"] = _parts(rows["split"], table)
    return rows, ", ".join(f"{role} from {name!r}" for role, name in roles.items())


def refuse_rows(table: Table, faulty: pd.Series, fault: str) -> None:
    """Stop if any row is faulty, and say where the first few are."""
    if faulty.any():
        places = faulty.index[faulty].tolist()
        shown = ", ".join(places[:5]) + (", ..." if len(places) > 5 else "")
        raise CausalShiftError(
            f"{table.source} has {counted(len(places), 'row')} with {fault} ({shown}). Fill in or remove each."
        )


def _code(value: str) -> str:
    """A code as it was before a program took it for a number and saved 1 as 1.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", fold(value))


def _renamed(values: pd.Series, names: dict[str, str]) -> pd.Series:
    return values.map({old: names.get(fold(old), names.get(_code(old), old)) for old in values.unique().tolist()})


def _parts(values: pd.Series, table: Table) -> pd.Series:
    known = PARTS | NUMBERED_PARTS
    folded = {value: _code(value) for value in values.unique().tolist()}
    if unknown := [value for value, name in folded.items() if name not in known]:
        first = values.index[values.isin(unknown)][0]
        raise CausalShiftError(
            f"{table.source} has split values that are not train, val or test: {some(in_order(unknown))} (first at "
            f"{first}). Say which each is with data.names, such as {{split: {{{unknown[0]!r}: test}}}}."
        )
    if set() < (numbers := set(folded.values()) & set(NUMBERED_PARTS)) < set(NUMBERED_PARTS):
        read = ", ".join(f"{number} as {NUMBERED_PARTS[number]}" for number in sorted(numbers))
        table.notes.append(f"The split column was read with {read}. Set data.names if the numbers mean otherwise.")
    return values.map({value: known[name] for value, name in folded.items()})
