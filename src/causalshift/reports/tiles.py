"""Examples in one axes: small images side by side, which draws far faster than an axes for each, or lines of text."""

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from PIL import Image

from causalshift.reports.drawing import text

# In pixels. A tile and the gap after it are one unit of the axes.
SIDE, GAP = 140, 8


def enlarged(image: np.ndarray) -> np.ndarray:
    """uint8 [H, W, 3] or float32 [H, W] at the size of a tile."""
    return np.asarray(Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def show_tiles(axes: Axes, images: np.ndarray, row_step: float = 1.0) -> None:
    """Draw uint8 [rows, columns, H, W, 3], with the centre of each image at x = its column, y = row_step × its row."""
    rows, columns = images.shape[:2]
    unit = SIDE + GAP
    step = round(row_step * unit)
    sheet = np.full(((rows - 1) * step + unit, columns * unit, 3), 255, np.uint8)
    for row, column in np.ndindex(rows, columns):
        top, left = row * step + GAP // 2, column * unit + GAP // 2
        sheet[top : top + SIDE, left : left + SIDE] = enlarged(images[row, column])
    axes.imshow(sheet, extent=(-0.5, columns - 0.5, (rows - 1) * row_step + 0.5, -0.5))
    axes.set(xticks=[], yticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def show_texts(
    axes: Axes, labels: Iterable[str], texts: Sequence[tuple[str, ...]], room: int, letters: int, lines: int = 1
) -> None:
    """Each text or pair after its label, on `lines` of so many letters, in an axes with `room` for so many texts."""
    for place, (label, fields) in enumerate(zip(labels, texts, strict=True)):
        start = f"{text(label, 14)}:  "
        each = (lines * letters - len(start) - 8 * (lines - 1)) // len(fields) - 5 * (len(fields) > 1)
        shown = textwrap.fill(start + "  |  ".join(text(field, each) for field in fields), letters, max_lines=lines)
        axes.text(0, place, shown, size=7, va="center", clip_on=True)
    axes.set(xlim=(0, 1), ylim=(room - 0.5, -0.5), xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
