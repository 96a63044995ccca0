"""Grad-CAM drawn over the image that the network saw."""

import os
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from causalshift.data.examples import Examples
from causalshift.errors import CausalShiftError
from causalshift.files import atomic_file
from causalshift.keys import slug
from causalshift.shipping.answers import Batch
from causalshift.shipping.classifier import Classifier

SMALLEST_SIDE = 224
OPACITY = 0.6


class Overlays:
    """Draws each batch as it passes. `files` has each row's picture, or None for a row that was never read."""

    def __init__(self, classifier: Classifier, examples: Examples, folder: Path) -> None:
        self._classifier = classifier
        self._targets = [folder / _name(place, path) for place, path in enumerate(examples.rows["id"])]
        self.files: list[str | None] = [None] * len(examples)
        read = set(map(os.path.realpath, examples.files))
        for target in (target for target in self._targets if os.path.realpath(target) in read):
            raise CausalShiftError(f"--cam would write over {target}, which this command reads. Name another folder.")

    def draw(self, batch: Batch) -> None:
        for place, pixels, heat in zip(batch.places, batch.items, self._classifier.heatmaps(batch), strict=True):
            _write(pixels, heat, self._targets[place])
            self.files[place] = str(self._targets[place])


def _name(place: int, path: str) -> str:
    """The row's number keeps images of the same name apart, and no path can lead out of the folder."""
    return f"{place + 1:06d}-{slug(PureWindowsPath(path).stem.encode('utf-8', 'replace').decode())}.png"


def _write(pixels: np.ndarray, heat: np.ndarray, path: Path) -> None:
    """uint8 [S, S, 3] under a map [S, S] in 0..1. Where there is no evidence, the image is left as it is."""
    from matplotlib import colormaps

    side = (max(len(pixels), SMALLEST_SIDE),) * 2
    image = np.asarray(Image.fromarray(pixels).resize(side, Image.Resampling.BICUBIC))
    heat = np.asarray(Image.fromarray(heat.astype(np.float32)).resize(side, Image.Resampling.BILINEAR))
    alpha = OPACITY * np.sqrt(heat.clip(0, 1))[..., None]
    blended = (1 - alpha) * image + alpha * 255 * colormaps["inferno"](heat)[..., :3]
    with atomic_file(path) as scratch:
        Image.fromarray(blended.round().astype(np.uint8)).save(scratch)
