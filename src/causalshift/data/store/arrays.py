"""Arrays by key."""

import io
from pathlib import Path

import numpy as np


def save_array(path: Path, array: np.ndarray) -> None:
    """On a full disk `np.save` to a file loses the errno, or for a small array leaves it cut short and says nothing."""
    stream = io.BytesIO()
    np.save(stream, array)
    path.write_bytes(stream.getbuffer())
