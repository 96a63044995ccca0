"""Examples as the arrays that a user's network takes."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from tqdm import tqdm

from causalshift.data.examples import Examples
from causalshift.inputs.kinds.base import Kind

# What is taken from pixels in 0..1, and what they are then divided by.
SCALES = {"unit": (0, 1), "bytes": (0, 1 / 255), "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))}
BATCH = 32


def fed(images: list[Any], pixels: str, grey: bool = False, channels_last: bool = False) -> np.ndarray:
    values = (np.stack(images) / 255 - SCALES[pixels][0]) / SCALES[pixels][1]
    values = values.mean(3, keepdims=True) if grey else values
    return values if channels_last else values.transpose(0, 3, 1, 2)


def outputs_in_batches(
    kind: Kind, examples: Examples, batch: int, run: Callable[[list[Any]], np.ndarray]
) -> Iterator[np.ndarray]:
    stream = iter(tqdm(kind.read(examples), "predict", len(examples), unit=kind.noun, delay=2))
    while items := list(islice(stream, batch)):
        yield run(items)
