"""What an image tells of how it was recorded, apart from what it shows."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image

from causalshift.data.names import encodable, tidy
from causalshift.data.readers.images import open_image

# In a table of rows, each property is a column under this prefix.
FILE = "file."
SIZE = "image size"
PROPERTIES = {
    SIZE: "the width and height of an image's file, in pixels",
    "image format": "the format and colour mode in which an image was saved",
    "compression": "how strongly an image's file was compressed",
    "camera": "the camera that an image's file names",
    "border": "a plain frame or bars around an image",
}
# The sum of the JPEG standard's table for brightness, which libjpeg scales to a quality.
STANDARD_TABLE = 3688
# A line of pixels is plain if it stays so near one colour.
PLAIN = 12


def provenance_of(source: Path | bytes | np.ndarray, pixels: np.ndarray) -> dict[str, str]:
    """From an image that could be read, and its pixels [H, W, 3]. An array has no file, and tells nothing."""
    if isinstance(source, np.ndarray):
        return {}
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
        image = open_image(stream, "an image" if isinstance(source, bytes) else str(source))
        found = f"{image.width}x{image.height}", f"{image.format or 'DICOM'} {image.mode}", _compression(image)
        return dict(zip(PROPERTIES, (*found, _camera(image), _border(pixels)), strict=True))


def with_provenance(rows: pd.DataFrame, told: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    """With a column for each property that any row's example has."""
    return rows.assign(**pd.DataFrame(told, rows.index).fillna("").add_prefix(FILE)) if any(told) else rows


def _camera(image: Image.Image) -> str:
    try:
        exif = Image.Image.getexif(image)  # a PNG's own method decodes all of it, to look for the block at its end
        names = [str(exif.get(tag, "")).strip("\0 ") for tag in (ExifTags.Base.Make, ExifTags.Base.Model)]
    except Exception:  # a damaged block does not spoil the picture, and Pillow raises many kinds of exception on one
        return ""
    return tidy(encodable(" ".join(names)))


def _compression(image: Image.Image) -> str:
    if not (tables := getattr(image, "quantization", None)):
        return "not JPEG"
    scale = 100 * sum(tables[min(tables)]) / STANDARD_TABLE
    quality = 100 - scale / 2 if scale <= 100 else 5000 / scale
    return f"JPEG quality {5 * round(quality / 5)}"


def _border(pixels: np.ndarray) -> str:
    sides = [all(map(_has_bar, (lines, lines[::-1]))) for lines in (pixels, pixels.swapaxes(0, 1))]
    return ("", "bars above and below", "bars left and right", "a frame")[sides[0] + 2 * sides[1]]


def _has_bar(lines: np.ndarray) -> bool:
    """Whether the first lines are plain and end in a straight edge. The margin around an object ends raggedly."""
    colour = lines[0, len(lines[0]) // 2].astype(int)
    if np.abs(lines[0] - colour).max() > PLAIN:
        return False
    differing = (np.abs(lines[: len(lines) // 2] - colour).max(2) > PLAIN).mean(1)
    edge = int((differing > 0.02).argmax())
    return bool(edge and differing[edge : edge + 2].max() > 0.5)
