"""List what a user asks an export to read: files, folders, manifests, and images in memory."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from causalshift.config.data import DIGITS, PACS, TEXT_ROLES, Columns, DataOptions
from causalshift.data.examples import Examples
from causalshift.data.readers.columns import refuse_other_fields
from causalshift.data.readers.folders import is_image
from causalshift.data.readers.paths import existing
from causalshift.data.readers.sources import list_like
from causalshift.errors import CausalShiftError
from causalshift.shipping.folder import Header

Input = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


@dataclass(frozen=True)
class Reading:
    """What the user says of the data's layout: the settings of the same names under `data` in params.yaml."""

    columns: Mapping[str, str] = field(default_factory=dict)
    root: str | None = None
    levels: tuple[str, ...] = ()


def list_source(source: Path, header: Header, reading: Reading, *, labelled: bool) -> Examples:
    """List a folder or table, with the column names of the project that made the export if it has those."""
    roles = ("path", "label", "domain") if labelled else ("path",)
    trained_on = {role: column for role, column in header.columns.items() if role in roles}
    trained_on |= dict(zip(TEXT_ROLES, header.fields, strict=False))
    if not header.fields and set(TEXT_ROLES) & set(reading.columns):
        raise CausalShiftError("This model reads images, so --column takes no text or pair.")
    names = header.names if labelled else {}
    # As a `data.source`, these two bare words mean the built-in data sets.
    name = f"./{source}" if str(source) in (DIGITS, PACS) else str(source)
    options = DataOptions(
        kind="text" if header.fields else "images",
        source=name,
        columns=Columns.model_validate(reading.columns),
        root=reading.root,
        levels=reading.levels,
        names=names,
    )
    examples = list_like(options, trained_on, labelled=labelled)
    refuse_other_fields(examples.fields, header.fields, str(source))
    return examples


def list_inputs(inputs: Input | Iterable[Input], header: Header, reading: Reading) -> Examples:
    """All the inputs' images, in order. `rows["id"]` is what the `path` column of the predictions shows."""
    names: list[str] = []
    parts: list[Examples | Path | bytes | Image.Image | np.ndarray] = []
    files: list[Path] = []
    notes: list[str] = []
    for number, item in enumerate(_several(inputs)):
        if isinstance(item, bytes | Image.Image | np.ndarray):
            names.append(f"image {number}")
            parts.append(item)
            continue
        if not isinstance(item, str | os.PathLike):
            raise TypeError(f"Expected a path, bytes, a PIL image or a uint8 array, not {type(item).__name__}")
        path = existing(os.fspath(item), "an input")
        if path.is_file() and is_image(path.name):
            names.append(os.fspath(item))
            parts.append(path)
            files.append(path)
            continue
        listed = list_source(path, header, reading, labelled=False)
        # A manifest's own spelling of each path lets the user join the two tables.
        names += listed.locations if path.is_dir() else listed.rows["id"].tolist()
        parts.append(listed)
        files += listed.files
        notes += listed.notes

    def images() -> Iterator[Path | bytes]:
        for part in parts:
            if isinstance(part, Examples):
                yield from part.images()
            else:
                yield part if isinstance(part, Path | bytes) else _encoded(part)

    return Examples(pd.DataFrame({"id": names}, dtype=object), names, images, files, "inputs", notes)


def _several(inputs: Input | Iterable[Input]) -> Iterable[Input]:
    if isinstance(inputs, np.ndarray):
        return inputs if inputs.ndim == 4 or inputs.dtype.kind in "OU" else [inputs]
    return [inputs] if isinstance(inputs, str | os.PathLike | bytes | Image.Image) else inputs


def _encoded(image: Image.Image | np.ndarray) -> bytes:
    """A lossless file, so that an image in memory goes through the same decoding as one on disk."""
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
            raise CausalShiftError(
                f"An image array must be uint8 [height, width] or [height, width, 1, 3 or 4 channels]; this one is "
                f"{image.dtype} {list(image.shape)}."
            )
        image = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    stream = io.BytesIO()
    kept = {"exif": image.getexif(), "icc_profile": image.info.get("icc_profile")}
    if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        image.save(stream, "PNG", compress_level=0, **kept)
    else:
        orientation = {tag: value for tag, value in image.getexif().items() if tag == 0x0112}
        image.save(stream, "TIFF", compression="raw", tiffinfo=orientation, icc_profile=kept["icc_profile"])
    return stream.getvalue()
