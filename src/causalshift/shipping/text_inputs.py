"""List what a user asks a text model to read: tables, data frames, and texts or pairs in memory."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from causalshift.config.data import TEXT_ROLES
from causalshift.data.examples import Examples
from causalshift.data.names import encodable
from causalshift.data.readers.columns import column_key, refuse_other_fields, usual_fields
from causalshift.data.readers.corpora import MAX_CHARACTERS, TOO_LONG
from causalshift.data.readers.paths import existing
from causalshift.data.readers.sources import TABLES, suffix_of
from causalshift.errors import CausalShiftError
from causalshift.shipping.folder import Header
from causalshift.shipping.inputs import Reading, list_source
from causalshift.words import some

TextInput: TypeAlias = str | Sequence[str] | os.PathLike[str] | pd.DataFrame


def list_texts(inputs: TextInput | Iterable[TextInput], header: Header, reading: Reading) -> Examples:
    """All the inputs' texts, in order. A string is a text, and only a path object names a table."""
    fields = header.fields
    texts: list[tuple[str, ...]] = []
    listed = Examples(pd.DataFrame(), [], lambda: iter(()), [], "inputs", fields=fields)
    for item in _several(inputs, len(fields)):
        if isinstance(item, os.PathLike):
            table = list_source(existing(os.fspath(item), "an input"), header, reading, labelled=False)
            # Two inputs may have one file name, so a place is told by the path as it was given.
            places = {name: _by_path(Path(item), name) for name in table.locations}
            texts += table.texts()
            listed.locations += places.values()
            listed.unreadable |= {places[name]: fault for name, fault in table.unreadable.items()}
            listed.files += table.files
            listed.notes += table.notes
            continue
        for given in _frame_rows(item, fields) if isinstance(item, pd.DataFrame) else [item]:
            place = f"row {len(texts) + 1}"
            texts.append(_text(given, fields, place))
            listed.locations.append(place)
            if max(map(len, texts[-1])) > MAX_CHARACTERS:
                listed.unreadable[place] = f"it {TOO_LONG}"
            elif len(fields) == 1 and suffix_of(Path(name := texts[-1][0])) in TABLES and os.path.isfile(name):  # noqa: PTH113
                listed.notes.append(f"{name!r} was classified as a text. To read that file, pass Path({name!r}).")
    listed.rows = pd.DataFrame(texts, columns=TEXT_ROLES[: len(fields)], dtype=object).assign(id=listed.locations)
    return listed


def _several(inputs: Any, count: int) -> Iterable[Any]:
    one_pair = count == 2 and isinstance(inputs, tuple) and len(inputs) == 2 and isinstance(inputs[0], str)
    return [inputs] if one_pair or isinstance(inputs, str | bytes | os.PathLike | pd.DataFrame) else inputs


def _by_path(path: Path, place: str) -> str:
    return encodable(str((path if path.is_dir() else path.parent) / place))


def _frame_rows(frame: pd.DataFrame, fields: tuple[str, ...]) -> Iterable[tuple[Any, ...]]:
    frame = frame.rename(columns=str)
    known = {column_key(name): name for name in frame}
    found = tuple(known[column_key(name)] for name in fields if column_key(name) in known)
    if len(found) < len(fields):
        if not (found := usual_fields(frame)):
            raise CausalShiftError(f"The model reads {some(fields)}, and the data frame has {some(frame, 30)}.")
        refuse_other_fields(found, fields, "The data frame")
    return frame[list(found)].itertuples(index=False, name=None)


def _text(given: Any, fields: tuple[str, ...], place: str) -> tuple[str, ...]:
    """Stripped as a table's cells are. A missing value is an empty text."""
    parts = tuple(given) if isinstance(given, tuple | list | np.ndarray) else (given,)
    if len(parts) != len(fields):
        wanted = f"pairs ({', '.join(fields)})" if len(fields) > 1 else "single texts"
        raise CausalShiftError(
            f"The model reads {wanted}, and {place} is {repr(given)[:60]}. Give a table as a pathlib.Path."
        )
    for part in parts:
        if not isinstance(part, str) and pd.isna(part) is not True:
            raise TypeError(f"Expected a string in {place}, not {type(part).__name__}")
    return tuple(encodable(part).strip() if isinstance(part, str) else "" for part in parts)
