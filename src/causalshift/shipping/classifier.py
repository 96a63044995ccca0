"""An export, loaded: images or texts in, class names out."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from causalshift.data.examples import Examples
from causalshift.data.readers.corpora import is_blank
from causalshift.data.readers.decoding import read_images
from causalshift.data.readers.images import UnreadableImage
from causalshift.errors import CausalShiftError, notice
from causalshift.networks.backbone import Backbone, load_backbone
from causalshift.networks.backbone_inference import best_device, extract_features, to_tensor
from causalshift.networks.cam import grad_cam
from causalshift.networks.model import load_model
from causalshift.shipping.folder import BACKBONE, HEADER, MODEL, Header, read_header
from causalshift.shipping.inputs import Input, Reading, list_inputs
from causalshift.shipping.text_inputs import TextInput, list_texts
from causalshift.words import counted, some

# Images in memory at a time. A multiple of the backbone's usual batch sizes.
CHUNK = 64
# Enough for the encoder to find texts of like length for each of its batches.
TEXT_CHUNK = 2048
MOST_NAMED = 50


@dataclass(frozen=True)
class Batch:
    """Readable inputs: their places in the list [n], probabilities [n, K] and for images uint8 [n, size, size, 3]."""

    places: np.ndarray
    probabilities: np.ndarray
    pixels: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))


@dataclass
class Faults:
    """Where the inputs are that could not be taken as they stood. An unreadable one has its reason too."""

    header: Header
    unreadable: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    too_long: list[str] = field(default_factory=list)

    @property
    def unit(self) -> str:
        return "line" if self.header.text else "image"

    def unreadable_text(self) -> str:
        more = [f"and {rest:,} more"] if (rest := len(self.unreadable) - MOST_NAMED) > 0 else []
        title = f"Cannot read {counted(len(self.unreadable), self.unit)}:"
        return "\n  ".join([title, *self.unreadable[:MOST_NAMED], *more])

    def notes(self) -> list[str]:
        notes = []
        if self.empty:
            notes.append(f"No prediction for {counted(len(self.empty), 'row')} with an empty text: {some(self.empty)}.")
        if self.too_long and self.header.text:
            notes.append(
                f"Cut {counted(len(self.too_long), self.header.noun)} to the encoder's {self.header.text.max_tokens} "
                f"tokens: {some(self.too_long)}."
            )
        return notes


class Classifier:
    """What `causalshift.load` returns. `classes`, `predict` and `evaluate` are public."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.header = read_header(folder)
        self.classes = self.header.classes
        self.model = load_model(folder / MODEL)
        self.backbone: Any = load_backbone(folder / BACKBONE) if self.model.spec.trunk == "features" else None
        if self.header.text:
            suits = getattr(self.backbone, "max_tokens", None) == self.header.text.max_tokens
        else:
            size = self.backbone.size if isinstance(self.backbone, Backbone) else self.model.spec.shape[-1]
            suits = size == self.header.pictures.size
        if self.classes != self.model.spec.classes or not suits:
            what = "text length" if self.header.text else "image size"
            raise CausalShiftError(f"The classes or the {what} in {folder / HEADER} are not those of its model.")
        self.device = device
        self.model.to(device)
        if self.backbone:
            self.backbone.to(device)

    def __repr__(self) -> str:
        network = self.header.backbone or self.model.spec.trunk
        return f"<Classifier {self.header.origin.method} on {network}, {len(self.classes)} classes>"

    def predict(
        self,
        inputs: Input | TextInput | Iterable[Input | TextInput],
        *,
        probabilities: bool = False,
        skip_unreadable: bool = False,
    ) -> pd.DataFrame:
        """A row an input, in order: `path` or `row`, `prediction`, `confidence`, and on request each `p(<class>)`.

        For images, an input is the path of an image, folder or manifest, a file's bytes, a PIL image or a uint8
        array. For text it is a string, a pair of strings, a data frame, or a table's pathlib.Path. An unreadable image
        or malformed line raises CausalShiftError; with `skip_unreadable` its row has no prediction.
        """
        listing: Callable[[Any, Header, Reading], Examples] = list_texts if self.header.text else list_inputs
        table, faults = self.table(listing(inputs, self.header, Reading()), probabilities)
        if faults.unreadable and not skip_unreadable:
            raise CausalShiftError(f"{faults.unreadable_text()}\nPass skip_unreadable=True to go on without.")
        return table

    def evaluate(
        self,
        data: str | os.PathLike[str],
        *,
        by: Iterable[str] = (),
        merge: Mapping[str, Iterable[str]] | None = None,
        skip_unreadable: bool = False,
    ) -> dict:
        """Scores on labelled folders or a table: what `causalshift evaluate --out` writes.

        `merge` gives the classes that a label stands for, where the project's test sets have not said so.
        """
        from causalshift.shipping.site import list_site, score_site

        merged = [f"{label}={name}" for label, names in (merge or {}).items() for name in _listed(names)]
        site = list_site(os.fspath(data), self.header, Reading(), _listed(by), merged=merged)
        return score_site(self, site, skip_unreadable)

    def table(
        self, examples: Examples, probabilities: bool, on_batch: Callable[[Batch], None] | None = None
    ) -> tuple[pd.DataFrame, Faults]:
        """The predictions, with none in the row of an unreadable or empty input, and where the faults are."""
        for note in examples.notes:
            notice(note)
        count, faults = len(examples), Faults(self.header)
        chosen, confidence = np.full(count, -1), np.full(count, np.nan)
        each = np.full((count, len(self.classes) if probabilities else 0), np.nan)
        for batch in self.batches(examples, faults):
            chosen[batch.places], confidence[batch.places] = batch.probabilities.argmax(1), batch.probabilities.max(1)
            if probabilities:
                each[batch.places] = batch.probabilities
            if on_batch:
                on_batch(batch)
        for note in faults.notes():
            notice(note)
        names = np.array([*self.classes, None], object)[chosen]
        which = {"row": np.arange(1, count + 1)} if self.header.text else {"path": examples.rows["id"]}
        table = pd.DataFrame({**which, "prediction": names, "confidence": confidence})
        if probabilities:
            table = table.join(pd.DataFrame(each, columns=[f"p({name})" for name in self.classes]))
        return table, faults

    def batches(self, examples: Examples, faults: Faults) -> Iterator[Batch]:
        """Classify a few inputs at a time, and enter in `faults` what is wrong with any."""
        if self.header.text:
            return self._text_batches(examples, faults)
        return self._image_batches(examples, faults)

    def _image_batches(self, examples: Examples, faults: Faults) -> Iterator[Batch]:
        def readable() -> Iterator[tuple[int, np.ndarray]]:
            how = self.header.pictures
            for place, pixels in enumerate(read_images(examples, how.size, how.resize)):
                if isinstance(pixels, UnreadableImage):
                    faults.unreadable.append(f"{examples.locations[place]}: {pixels.reason}")
                else:
                    yield place, pixels

        stream = readable()
        while chunk := list(islice(stream, CHUNK)):
            places, images = zip(*chunk, strict=True)
            pixels = np.stack(images)
            yield Batch(np.array(places), self.classify(pixels), pixels)

    def _text_batches(self, examples: Examples, faults: Faults) -> Iterator[Batch]:
        faults.unreadable += [f"{place}: {fault}" for place, fault in examples.unreadable.items()]
        encoder, texts, usable = self.backbone, examples.texts(), []
        for place, location in enumerate(examples.locations):
            if location in examples.unreadable:
                continue
            if any(map(is_blank, texts[place])):
                faults.empty.append(location)
            else:
                usable.append(place)
        for start in range(0, len(usable), TEXT_CHUNK):
            places = np.array(usable[start : start + TEXT_CHUNK])
            chunk = [texts[place] for place in places]
            faults.too_long += [examples.locations[place] for place in places[encoder.tokenize(chunk)[1]]]
            yield Batch(places, self._probabilities(torch.from_numpy(encoder.extract(chunk))))

    def classify(self, pixels: np.ndarray) -> np.ndarray:
        """Probabilities [n, K] for uint8 [n, size, size, 3], by the same route as the embed and evaluate stages."""
        inputs = torch.from_numpy(extract_features(self.backbone, pixels)) if self.backbone else to_tensor(pixels)
        return self._probabilities(inputs)

    def _probabilities(self, inputs: torch.Tensor) -> np.ndarray:
        with torch.inference_mode():
            probabilities = self.model(inputs.to(self.device)).cpu().double().softmax(1).numpy()
        if not np.isfinite(probabilities).all():
            raise CausalShiftError(
                f"The model gives NaN for some of these {self.header.noun}s, so none of its answers is written."
            )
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


def _listed(names: Iterable[str]) -> Sequence[str]:
    return (names,) if isinstance(names, str) else tuple(names)
