"""An export, loaded: examples in, class names out."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from causalshift.data.examples import Examples, Unreadable
from causalshift.data.store.arrays import Store
from causalshift.errors import CausalShiftError, notice
from causalshift.networks.backbone import load_backbone
from causalshift.networks.backbone_inference import best_device
from causalshift.networks.cam import grad_cam
from causalshift.networks.model import load_model
from causalshift.networks.tensors import to_tensor
from causalshift.shipping.answers import Batch, Faults
from causalshift.shipping.folder import BACKBONE, HEADER, MODEL, read_header
from causalshift.shipping.inputs import Reading, list_inputs, with_labels
from causalshift.shipping.site import Site, list_site, score_site


class Classifier:
    """What `causalshift.load` returns. `classes`, `predict` and `evaluate` are public."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.header = read_header(folder)
        self.classes, self.kind = self.header.classes, self.header.kind
        self.model = load_model(folder / MODEL)
        self.backbone: Any = load_backbone(folder / BACKBONE) if self.header.backbone else None
        if self.classes != self.model.spec.classes or not self.kind.suits(self.model.spec.shape, self.backbone):
            raise CausalShiftError(
                f"The classes or the {self.kind.noun} size in {folder / HEADER} are not those of its model."
            )
        self.device = device
        self.model.to(device)
        if self.backbone:
            self.backbone.to(device)

    def __repr__(self) -> str:
        network = self.header.backbone or self.model.spec.trunk
        return f"<Classifier {self.header.origin.method} on {network}, {len(self.classes)} classes>"

    def predict(self, inputs: Any, *, probabilities: bool = False, skip_unreadable: bool = False) -> pd.DataFrame:
        """A row an input, in order: `path` or `row`, `prediction`, `confidence`, and on request each `p(<class>)`.

        For images, an input is the path of an image, folder or manifest, a file's bytes, a PIL image or a uint8
        array. For text it is a string, a pair of strings, a data frame, or a table's pathlib.Path. Embeddings are an
        array [n, d] or a file's path. An unreadable image or malformed line raises CausalShiftError; with
        `skip_unreadable` its row has no prediction.
        """
        table, faults = self.table(list_inputs(inputs, self.header, Reading()), probabilities)
        if faults.unreadable and not skip_unreadable:
            raise CausalShiftError(f"{faults.unreadable_text()}\nPass skip_unreadable=True to go on without.")
        return table

    def evaluate(
        self,
        data: str | os.PathLike[str] | tuple[Any, Any],
        *,
        by: Iterable[str] = (),
        merge: Mapping[str, Iterable[str]] | None = None,
        skip_unreadable: bool = False,
        labels: str | os.PathLike[str] | None = None,
    ) -> dict:
        """What `causalshift evaluate --out` writes, for labelled folders, a table, or a pair of inputs and labels.

        `merge` gives the classes that a label stands for, where the project's test sets have not said so. `labels` is
        the table that labels a file of embeddings.
        """
        merged = [f"{label}={name}" for label, names in (merge or {}).items() for name in _listed(names)]
        reading = Reading(labels=None if labels is None else os.fspath(labels))
        given = os.fspath(data) if isinstance(data, str | os.PathLike) else with_labels(data, self.header)
        return self.score(list_site(given, self.header, reading, _listed(by), merged=merged), skip_unreadable)

    def score(self, site: Site, skip_unreadable: bool) -> dict:
        faults = Faults(self.kind)
        return score_site(self.header, site, self.batches(site.examples, faults), faults, skip_unreadable)

    def table(
        self, examples: Examples, probabilities: bool, on_batch: Callable[[Batch], None] | None = None
    ) -> tuple[pd.DataFrame, Faults]:
        """The predictions, with none in the row of an unreadable or empty input, and where the faults are."""
        for note in examples.notes:
            notice(note)
        count, faults = len(examples), Faults(self.kind)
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
        which = {"row": np.arange(1, count + 1)} if self.kind.listed_by == "row" else {"path": examples.rows["id"]}
        table = pd.DataFrame({**which, "prediction": names, "confidence": confidence})
        if probabilities:
            table = table.join(pd.DataFrame(each, columns=[f"p({name})" for name in self.classes]))
        return table, faults

    def batches(self, examples: Examples, faults: Faults) -> Iterator[Batch]:
        """Classify a few inputs at a time, and enter in `faults` what is wrong with any."""
        faults.unreadable += [f"{place}: {fault}" for place, fault in examples.unreadable.items()]

        def usable() -> Iterator[tuple[int, Any]]:
            for place, (location, item) in enumerate(zip(examples.locations, self.kind.read(examples), strict=True)):
                if isinstance(item, Unreadable):
                    faults.unreadable.append(f"{location}: {item.reason}")
                elif location in examples.unreadable:
                    continue
                elif self.kind.is_empty(item):
                    faults.empty.append(location)
                else:
                    yield place, item

        stream = usable()
        while chunk := list(islice(stream, self.kind.chunk)):
            places, items = zip(*chunk, strict=True)
            if tokenised := self.kind.tokenised(self.backbone, items):
                faults.too_long += [examples.locations[place] for place in compress(places, tokenised[1])]
            yield Batch(np.array(places), self.classify(items), items)

    def _inputs(self, items: Any) -> torch.Tensor:
        values = self.kind.extractor()(self.backbone, items) if self.backbone else self.kind.stacked(items)
        return to_tensor(values).to(self.device)

    def seen(self, store: Store, keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Of stored examples: the features [n, d] that its head reads, and its classes' places [n]."""
        features, said = [], []
        for start in tqdm(range(0, len(keys), self.kind.chunk), "embed", unit="batch", delay=2):
            inputs = self._inputs(store.take(keys[start : start + self.kind.chunk]))
            with torch.inference_mode():
                own = inputs if self.model.spec.trunk == "features" else self.model.features(inputs)
                features.append(own.float().cpu().numpy())
                said.append(self.model(inputs).argmax(1).cpu().numpy())
        return np.concatenate(features), np.concatenate(said)

    def classify(self, items: Any) -> np.ndarray:
        """Probabilities [n, K] of examples as their kind reads them, by the route of the embed and evaluate stages."""
        inputs = self._inputs(items)
        with torch.inference_mode():
            probabilities = self.model(inputs).cpu().double().softmax(1).numpy()
        if not np.isfinite(probabilities).all():
            raise CausalShiftError(
                f"The model gives NaN for some of these {self.kind.single}s, so none of its answers is written."
            )
        return probabilities

    def heatmaps(self, batch: Batch) -> np.ndarray:
        """Grad-CAM [n, size, size] in 0..1, for the predicted classes."""
        chosen = torch.from_numpy(batch.probabilities.argmax(1))
        return (
            grad_cam(self.model, self.backbone, to_tensor(np.stack(batch.items)).to(self.device), chosen).cpu().numpy()
        )


def load(folder: str | os.PathLike[str], device: str = "auto") -> Classifier:
    """Open an export, on CUDA when there is one. It needs no project and no network, and nothing is unpickled."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise CausalShiftError(f"The device {device!r} is not supported. Use cpu or cuda; on Apple silicon, cpu.")
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise CausalShiftError(f"The device {device} was asked for, and torch finds no CUDA device here.")
    # Networks draw random weights before the stored ones are loaded. The caller's random state is not ours to move.
    with torch.random.fork_rng(devices=[]):
        return Classifier(Path(folder).expanduser(), best_device() if device == "auto" else torch.device(device))


def _listed(names: Iterable[str]) -> Sequence[str]:
    return (names,) if isinstance(names, str) else tuple(names)
