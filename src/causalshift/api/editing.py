"""Make an edit in a copy of some inputs: a data frame, an array, or a list of texts, pairs or images."""

import io
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from causalshift.data.names import fold
from causalshift.data.readers.columns import usual_fields
from causalshift.data.readers.contents import prose_columns
from causalshift.data.readers.images import decoded
from causalshift.data.readers.provenance import SIZE
from causalshift.detect.edits import COLOUR, Edit, Exchange, Move, Resaving, Rewording
from causalshift.detect.phrases import pattern_of

# The part of each side that a border covers.
BORDER = 0.08


def taken(inputs: Any, rows: np.ndarray) -> Any:
    """A copy of some rows. Those of pandas are counted afresh, so that a model cannot look them up."""
    if isinstance(inputs, pd.DataFrame | pd.Series):
        return inputs.iloc[rows].reset_index(drop=True)
    return inputs[rows] if isinstance(inputs, np.ndarray) else [inputs[row] for row in rows]


def column_place(inputs: Any, name: str) -> int | None:
    """An array's columns are x0, x1 and so on."""
    if isinstance(inputs, pd.DataFrame):
        names = [fold(str(each)) for each in inputs]
    else:
        names = [f"x{place}" for place in range(len(inputs[0]))]
    return names.index(fold(name)) if fold(name) in names else None


def edited(inputs: Any, places: np.ndarray, edit: Edit, images: Sequence[Any], scratch: Path) -> Any:
    """The edit's rows, which are at `places` in the inputs; or None where the inputs lack its column.

    `images` has each row's file or bytes. Inputs that are paths become paths in the `scratch` folder.
    """
    own = taken(inputs, places[edit.rows])
    if isinstance(edit, Exchange):
        if column_place(inputs, edit.columns[0]) is None:
            return None
        for place in (column_place(inputs, name) for name in edit.columns):
            if place is not None:
                own = with_column(own, place, cells_at(inputs, place)[places[edit.donors]])
        return own
    if isinstance(edit, Move):
        return moved(own, edit.moves)
    if isinstance(edit, Rewording):
        if edit.holders is None:
            return reworded(own, lambda parts: [without_phrase(each, edit.phrase) for each in parts])
        number, share = _usual_place(taken(inputs, places[edit.holders]), edit.phrase)
        return reworded(own, lambda parts: _with_phrase(parts, edit.phrase, number, share))
    assert isinstance(edit, Resaving)
    cells = own.iloc[:, 0] if isinstance(own, pd.DataFrame) else own
    files = (_resaved(images[row], edit.name, value) for row, value in zip(edit.rows, edit.values, strict=True))
    stacked = isinstance(own, np.ndarray) and own.ndim > 2
    new = (_like(old, file, scratch / str(n), stacked) for n, (old, file) in enumerate(zip(cells, files, strict=True)))
    return _refilled(own, new)


def cells_at(inputs: Any, place: int) -> Any:
    """One column's, as an array of its own type."""
    if isinstance(inputs, pd.DataFrame):
        return inputs.iloc[:, place].array
    return inputs[:, place] if isinstance(inputs, np.ndarray) else np.array([row[place] for row in inputs], object)


def with_column(own: Any, place: int, cells: Any) -> Any:
    if isinstance(own, pd.DataFrame):
        own = own.copy()
        own.isetitem(place, cells)
        return own
    if isinstance(own, np.ndarray):
        own = own.astype(np.result_type(own, cells)) if own.dtype.kind == "U" else own.copy()
        own[:, place] = cells
        return own
    return [[*row[:place], cell, *row[place + 1 :]] for row, cell in zip(own, cells, strict=True)]


def moved(own: Any, moves: np.ndarray) -> Any:
    if isinstance(own, pd.DataFrame):
        return (own + moves).astype(own.dtypes)
    if isinstance(own, np.ndarray) and own.dtype.kind in "iu":
        limits = np.iinfo(own.dtype)
        return np.rint(own + moves).clip(limits.min, limits.max).astype(own.dtype)
    return (own + moves).astype(own.dtype) if isinstance(own, np.ndarray) else list(np.asarray(own) + moves)


def without_phrase(text: str, phrase: str) -> str:
    """The spaces on its two sides become one."""
    first, *others = pattern_of(phrase).split(text)
    for piece in others:
        first += piece.lstrip(" ") if first.endswith(" ") or not first else piece
    return first


def text_places(frame: pd.DataFrame) -> list[int]:
    """Of the columns whose names say that they hold the texts or, failing those, of one of prose."""
    cells = frame.head(200).rename(columns=str).astype(str).fillna("")
    return [list(cells).index(name) for name in usual_fields(cells) or prose_columns(cells)[:1]]


def _usual_place(holders: Any, phrase: str) -> tuple[int, float]:
    """In which text of a pair the phrase mostly stands, and how far into it, from 0 to 1."""
    pattern, found = pattern_of(phrase), list[tuple[int, float]]()

    def note(parts: Sequence[str]) -> list[str]:
        matches = (pattern.search(each) for each in parts)
        found.extend((number, each.start() / len(each.string)) for number, each in enumerate(matches) if each)
        return list(parts)

    reworded(holders, note)
    return sorted(found)[len(found) // 2] if found else (0, 0.0)


def _with_phrase(parts: Sequence[str], phrase: str, number: int, place: float) -> list[str]:
    """At the nearest space to that place."""
    text = parts[number]
    spaces = [0, len(text), *(place for place, letter in enumerate(text) if letter == " ")]
    at = min(spaces, key=lambda space: abs(space - place * len(text)))
    new = " ".join(filter(None, [text[:at], phrase, text[at:].removeprefix(" ")]))
    return [*parts[:number], new, *parts[number + 1 :]]


def reworded(own: Any, change: Callable[[Sequence[str]], list[str]]) -> Any:
    """`change` takes and gives the one or two texts of an example."""

    def of_example(example: Any) -> Any:
        if isinstance(example, list | tuple | np.ndarray):
            if not all(isinstance(each, str) for each in example):
                return example
            return (tuple if isinstance(example, tuple) else list)(change(list(example)))
        return change([example])[0] if isinstance(example, str) else example

    if not isinstance(own, pd.DataFrame):
        return _refilled(own, map(of_example, own))
    fields = text_places(own) or [0]
    texts, own = list(map(of_example, own.iloc[:, fields].to_numpy())), own.copy()
    for number, place in enumerate(fields):
        own.isetitem(place, [each[number] for each in texts])
    return own


def _refilled(own: Any, values: Iterable[Any]) -> Any:
    values = list(values)
    if isinstance(own, pd.DataFrame):
        return pd.DataFrame({own.columns[0]: values}, own.index)
    if isinstance(own, pd.Series):
        return pd.Series(values, own.index, name=own.name)
    return np.array(values, object if own.dtype == object else None) if isinstance(own, np.ndarray) else values


def _resaved(source: Path | bytes, what: str, value: str) -> bytes:
    """Losslessly, unless the edit is of the compression."""
    image, stream = decoded(source), io.BytesIO()
    if what == "compression":
        image.save(stream, "JPEG", quality=int(np.clip(int(value.split()[-1]), 1, 100)))
        return stream.getvalue()
    if what == SIZE:
        sides = [(side + 1) // 2 for side in image.size] if value == "half" else list(map(int, value.split("x")))
        image = image.resize((sides[0], sides[1]), Image.Resampling.BICUBIC)
    elif what == COLOUR:
        image = image.convert("L").convert("RGB")
    else:
        across = 0 if "above" in value else max(round(BORDER * image.width), 1)
        down = 0 if "left" in value else max(round(BORDER * image.height), 1)
        image = ImageOps.expand(ImageOps.crop(image, (across, down)), (across, down))
    image.save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def _like(old: Any, file: bytes, folder: Path, stacked: bool) -> Any:
    """An image file in the form of the `old` input, and with its mode. One of a `stacked` array keeps its size too."""
    if isinstance(old, bytes):
        return file
    image: Image.Image = Image.open(io.BytesIO(file))
    if isinstance(old, str | os.PathLike):
        folder.mkdir()
        (path := folder / f"{Path(old).stem}.{'png' if image.format == 'PNG' else 'jpg'}").write_bytes(file)
        return str(path) if isinstance(old, str) else path
    if isinstance(old, Image.Image):
        return image.convert(old.mode if old.mode in ("L", "RGBA") else "RGB")
    image = image.resize(old.shape[1::-1], Image.Resampling.BICUBIC) if stacked else image
    pixels = np.array(image.convert({3: "RGB", 4: "RGBA"}.get(old.shape[2] if old.ndim == 3 else 1, "L")))
    return pixels.reshape(*pixels.shape[:2], *old.shape[2:])
