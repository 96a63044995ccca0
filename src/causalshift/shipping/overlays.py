"""Grad-CAM drawn over the image that the network saw."""

from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from causalshift.files import atomic_file
from causalshift.keys import slug
from causalshift.shipping.classifier import Batch, Classifier

SMALLEST_SIDE = 224
OPACITY = 0.6


class Overlays:
    """Draws each batch as it passes. `files` has each row's picture, or None for a row that was never read."""

    def __init__(self, classifier: Classifier, paths: list[str], folder: Path) -> None:
        self._classifier, self._paths, self._folder = classifier, paths, folder
        self.files: list[str | None] = [None] * len(paths)

    def draw(self, batch: Batch) -> None:
        for place, pixels, heat in zip(batch.places, batch.pixels, self._classifier.heatmaps(batch), strict=True):
            file = self._folder / _name(place, self._paths[place])
            _write(pixels, heat, file)
            self.files[place] = str(file)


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
