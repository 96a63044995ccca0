"""The examples that are searched, as a `Source`, with no project and no copy of them on disk."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from tqdm import tqdm

from causalshift.config.backbone import BackboneOptions
from causalshift.config.run import RunOptions
from causalshift.config.training import NetworkOptions, TrainOptions
from causalshift.data.examples import Examples, Unreadable, unlabelled
from causalshift.data.names import in_order, respell, usual_spellings
from causalshift.data.readers.signature import signature
from causalshift.data.set_aside import units_of
from causalshift.data.splits import NO_HOLDOUT
from causalshift.data.store.arrays import Store, save_array
from causalshift.data.store.prepared import META, Split
from causalshift.errors import CausalShiftError
from causalshift.execution.cache import cached
from causalshift.execution.runtime import Runtime
from causalshift.inputs.kinds.base import Kind
from causalshift.keys import cache_key
from causalshift.words import counted, some, unreadable_list

if TYPE_CHECKING:
    from causalshift.inputs.source import Source

# Those of the presets for frozen features.
NETWORK = NetworkOptions(dropout=0.5)
TRAIN = TrainOptions(batch_size=128, learning_rate=0.001, average=0.99, select="score")


def user_runtime(**changes: Any) -> Runtime:
    """One that works in this process, and keeps embeddings in the user's cache."""
    folder = Path(os.environ.get("CAUSALSHIFT_WORK") or user_cache_path("causalshift")).absolute()
    return replace(Runtime(folder, RunOptions(workers=1)), **changes)


class ItemStore(Store):
    """Examples that are read again whenever they are asked for."""

    def __init__(self, kind: Kind, keys: Sequence[str], items: Sequence[Any]) -> None:
        self._keys, self._rows = np.unique(np.array(keys, dtype="S"), return_index=True)
        self._kind, self._items = kind, items
        if isinstance(first := self.take(keys[:1]), np.ndarray):
            self.shape = (3, *first.shape[1:3]) if kind.pictured else first.shape[1:]
            self.item_bytes = first.nbytes

    def take(self, keys: Iterable[str]) -> Any:
        keys = list(keys)
        items = [self._items[row] for row in self._rows[self._places(keys)]]
        read = list(self._kind.read(unlabelled(keys, lambda: iter(items))))
        for fault in (each for each in read if isinstance(each, Unreadable)):
            raise CausalShiftError(f"A file changed while it was in use: {fault.reason}.")
        return np.stack(read) if read and isinstance(read[0], np.ndarray) else read


def keyed(kind: Kind, examples: Examples, runtime: Runtime, skip_unreadable: bool) -> Examples:
    """The readable ones, each with the `key` of its content, its `unit`, and one spelling for every name."""
    faults = [f"{place}: {fault}" for place, fault in examples.unreadable.items()]

    def read() -> np.ndarray:
        items, keys = tqdm(kind.read(examples), "read", len(examples), unit=kind.noun, delay=2), []
        for place, item in zip(examples.locations, items, strict=True):
            keys.append("" if isinstance(item, Unreadable) else kind.key(item))
            faults.extend([] if keys[-1] else [f"{place}: {item.reason}"])
        if faults and (not skip_unreadable or not any(keys)):
            listed = unreadable_list(faults, kind.unit, kind.most_named)
            raise CausalShiftError(f"{listed}\nMend or remove them, or pass --skip-unreadable.")
        return np.array(keys, dtype="S")

    # Decoding is most of a second audit, so the keys of files that have not changed are kept.
    if kind.pictured and not skip_unreadable and len(examples.files) >= len(examples):
        files = signature(file.absolute() for file in examples.files)
        target = runtime.path("embeddings", cache_key(kind.modules(), kind.record(), files, examples.locations))
        keys = np.load(cached(target, lambda folder: save_array(folder / "keys.npy", read())) / "keys.npy")
    else:
        keys = read()
    examples = replace(examples, rows=examples.rows.assign(key=keys.astype(str)))
    if faults:
        examples = examples.only((keys != b"").tolist())
        examples.notes.append(f"Left out {counted(len(faults), f'unreadable {kind.unit}')}: {some(faults, 3)}.")
    rows = examples.rows
    for name in (name for name in rows if name == "label" or name.startswith(META)):
        rows[name] = respell(rows[name], usual_spellings(rows[name]))
    rows["unit"] = units_of(rows, "exact")
    return examples


def source_of(
    kind: Kind, examples: Examples, parts: Any, backbone: BackboneOptions, scratch: Path, runtime: Runtime
) -> "Source":
    """A `Source` of examples that are `keyed`. Their features lie in the empty folder `scratch`."""
    from causalshift.inputs.embed import embed
    from causalshift.inputs.source import Source, read_inputs

    rows = examples.rows.assign(part=parts)
    store = ItemStore(kind, rows["key"].tolist(), list(examples.items()))
    if too_long := embed(kind, store, backbone, scratch, runtime):
        examples.notes.append(f"Only the start of {counted(len(too_long), f'long {kind.single}')} was read.")
    split = Split(NO_HOLDOUT, NO_HOLDOUT, (), tuple(in_order(rows["label"].unique())))
    return Source(split, rows, read_inputs(kind, store, scratch).for_source(rows))


def check_classes(labels: pd.Series) -> None:
    count = labels.nunique()
    if count < 2:
        raise CausalShiftError(f"The examples have one class, {some(labels.unique())}. A classifier needs two or more.")
    if count > max(len(labels) / 2, 20):
        raise CausalShiftError(
            f"There are {count:,} different labels for {len(labels):,} examples, so they do not look like classes."
        )
