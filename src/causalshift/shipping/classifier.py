"""An export, loaded: images in, class names out."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from causalshift.data.decoding import read_images
from causalshift.data.examples import Examples
from causalshift.data.images import UnreadableImage
from causalshift.data.names import counted
from causalshift.errors import CausalShiftError, notice
from causalshift.networks.backbone import load_backbone
from causalshift.networks.backbone_inference import best_device, extract_features, to_tensor
from causalshift.networks.cam import grad_cam
from causalshift.networks.model import load_model
from causalshift.shipping.folder import BACKBONE, HEADER, MODEL, read_header
from causalshift.shipping.inputs import Input, Reading, list_inputs

# Images in memory at a time. A multiple of the backbone's usual batch sizes.
CHUNK = 64
MOST_NAMED = 50


@dataclass(frozen=True)
class Batch:
    """Readable images: their places in the list [n], uint8 pixels [n, size, size, 3] and probabilities [n, K]."""

    places: np.ndarray
    pixels: np.ndarray
    probabilities: np.ndarray


class Classifier:
    """What `causalshift.load` returns. `classes`, `predict` and `evaluate` are public."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.header = read_header(folder)
        self.classes = self.header.classes
        self.model = load_model(folder / MODEL)
        self.backbone = load_backbone(folder / BACKBONE) if self.model.spec.trunk == "features" else None
        size = self.backbone.size if self.backbone else self.model.spec.shape[-1]
        if (self.classes, self.header.preprocessing.size) != (self.model.spec.classes, size):
            raise CausalShiftError(f"The classes or the image size in {folder / HEADER} are not those of its model.")
        self.device = device
        self.model.to(device)
        if self.backbone:
            self.backbone.to(device)

    def __repr__(self) -> str:
        network = self.header.backbone or self.model.spec.trunk
        return f"<Classifier {self.header.origin.method} on {network}, {len(self.classes)} classes>"

    def predict(
        self, inputs: Input | Iterable[Input], *, probabilities: bool = False, skip_unreadable: bool = False
    ) -> pd.DataFrame:
        """A row an image, in order: `path`, `prediction`, `confidence`, and on request `p(<class>)` for each class.

        An input is the path of an image, folder or manifest, a file's bytes, a PIL image or a uint8 array. An
        unreadable image raises CausalShiftError; with `skip_unreadable` its row has no prediction.
        """
        table, unreadable = self.table(list_inputs(inputs, self.header, Reading()), probabilities)
        if unreadable and not skip_unreadable:
            raise CausalShiftError(f"{describe_unreadable(unreadable)}\nPass skip_unreadable=True to go on without.")
        return table

    def evaluate(self, data: str | os.PathLike[str], *, by: Iterable[str] = (), skip_unreadable: bool = False) -> dict:
        """Scores on labelled folders or a manifest: what `causalshift evaluate --out` writes."""
        from causalshift.shipping.site import list_site, score_site

        columns = (by,) if isinstance(by, str) else tuple(by)
        return score_site(self, list_site(os.fspath(data), self.header, Reading(), columns), skip_unreadable)

    def table(
        self, examples: Examples, probabilities: bool, on_batch: Callable[[Batch], None] | None = None
    ) -> tuple[pd.DataFrame, list[str]]:
        """The predictions, with no prediction in the row of an unreadable image, and why each of those failed."""
        for note in examples.notes:
            notice(note)
        count, unreadable = len(examples), list[str]()
        chosen, confidence = np.full(count, -1), np.full(count, np.nan)
        each = np.full((count, len(self.classes) if probabilities else 0), np.nan)
        for batch in self.batches(examples, unreadable):
            chosen[batch.places], confidence[batch.places] = batch.probabilities.argmax(1), batch.probabilities.max(1)
            if probabilities:
                each[batch.places] = batch.probabilities
            if on_batch:
                on_batch(batch)
        names = np.array([*self.classes, None], object)[chosen]
        table = pd.DataFrame({"path": examples.rows["id"], "prediction": names, "confidence": confidence})
        if probabilities:
            table = table.join(pd.DataFrame(each, columns=[f"p({name})" for name in self.classes]))
        return table, unreadable

    def batches(self, examples: Examples, unreadable: list[str]) -> Iterator[Batch]:
        """Decode and classify a few images at a time. What cannot be read is described in `unreadable`."""

        def readable() -> Iterator[tuple[int, np.ndarray]]:
            how = self.header.preprocessing
            for place, pixels in enumerate(read_images(examples, how.size, how.resize)):
                if isinstance(pixels, UnreadableImage):
                    unreadable.append(f"{examples.locations[place]}: {pixels.reason}")
                else:
                    yield place, pixels

        stream = readable()
        while chunk := list(islice(stream, CHUNK)):
            places, images = zip(*chunk, strict=True)
            pixels = np.stack(images)
            yield Batch(np.array(places), pixels, self.classify(pixels))

    def classify(self, pixels: np.ndarray) -> np.ndarray:
        """Probabilities [n, K] for uint8 [n, size, size, 3], by the same route as the embed and evaluate stages."""
        inputs = torch.from_numpy(extract_features(self.backbone, pixels)) if self.backbone else to_tensor(pixels)
        with torch.inference_mode():
            probabilities = self.model(inputs.to(self.device)).cpu().double().softmax(1).numpy()
        if not np.isfinite(probabilities).all():
            raise CausalShiftError("The model gives NaN for some of these images, so none of its answers is written.")
        return probabilities

    def heatmaps(self, batch: Batch) -> np.ndarray:
        """Grad-CAM [n, size, size] in 0..1, for the predicted classes."""
        chosen = torch.from_numpy(batch.probabilities.argmax(1))
        return grad_cam(self.model, self.backbone, to_tensor(batch.pixels).to(self.device), chosen).cpu().numpy()


def load(folder: str | os.PathLike[str], device: str = "auto") -> Classifier:
    """Open an export, on CUDA when there is one. It needs no project and no network, and nothing is unpickled."""
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise CausalShiftError(f"The device {device} was asked for, and torch finds no CUDA device here.")
    # Networks draw random weights before the stored ones are loaded. The caller's random state is not ours to move.
    with torch.random.fork_rng(devices=[]):
        return Classifier(Path(folder).expanduser(), best_device() if device == "auto" else torch.device(device))


def describe_unreadable(unreadable: list[str]) -> str:
    more = [f"and {len(unreadable) - MOST_NAMED:,} more"] if len(unreadable) > MOST_NAMED else []
    return "\n  ".join([f"Cannot read {counted(len(unreadable), 'image')}:", *unreadable[:MOST_NAMED], *more])
