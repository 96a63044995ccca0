"""What the bias stage writes. Nothing here imports torch.

<held-out>/<bias>/bias.json      what the bias gives away, each model's accuracies, and the `chosen` one
<held-out>/<bias>/<model>.npy    cross-fitted log-probabilities float32 [N, K], a row for each source row
"""

from pathlib import Path
from typing import Any

import numpy as np

from causalshift import layout
from causalshift.data.store import Split
from causalshift.files import read_json, slug

FORMAT = 1


def bias_folder(split: Split, name: str) -> Path:
    return layout.BIAS / split.folder / slug(name)


def read_summary(split: Split, name: str) -> dict[str, Any]:
    return read_json(bias_folder(split, name) / "bias.json", FORMAT)


def read_bias(split: Split, name: str, model: str | None = None) -> np.ndarray:
    """The opinions of the named model, or of the chosen one."""
    return np.load(bias_folder(split, name) / f"{slug(model or read_summary(split, name)['chosen'])}.npy")
