"""The examples that are searched, as a `Dataset`, with no project and no copy of them on disk."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from tqdm import tqdm

from causalshift.config.run import RunOptions
from causalshift.config.shortcuts import Overrides
from causalshift.core.dataset import Dataset, Rows
from causalshift.data.examples import Examples, Unreadable, target_names, unlabelled
from causalshift.data.names import in_order, respell, usual_spellings
from causalshift.data.readers.provenance import with_provenance
from causalshift.data.readers.signature import signature
from causalshift.data.set_aside import units_of
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError
from causalshift.execution.cache import cached
from causalshift.execution.runtime import Runtime
from causalshift.inputs.dataset import LazyRows, dataset_of
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.names import check_names
from causalshift.keys import cache_key
from causalshift.words import counted, some, unreadable_list

# Features up to this size are held in one array. Larger ones are gathered a batch at a time.
HELD_BYTES = 2**29


def user_runtime() -> Runtime:
    """One that works in this process, and keeps embeddings in the user's cache."""
    folder = Path(os.environ.get("CAUSALSHIFT_WORK") or user_cache_path("causalshift")).absolute()
    return Runtime(folder, RunOptions(workers=1))


@dataclass(frozen=True)
class Subject:
    """The `data` that the detector reads, with the `rows` and `originals` that a page shows."""

    data: Dataset
    rows: pd.DataFrame
    kind: Kind
    originals: Store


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
    """The readable ones, each with its `key` and provenance, and with one spelling for every name."""
    faults = [f"{place}: {fault}" for place, fault in examples.unreadable.items()]

    def read() -> pd.DataFrame:
        items = tqdm(kind.keyed(examples), "read", len(examples), unit=kind.noun, delay=2)
        keys, told = [], []
        for place, (key, item, provenance) in zip(examples.locations, items, strict=True):
            keys.append(key)
            told.append(provenance)
            faults.extend([] if keys[-1] else [f"{place}: {item.reason}"])
        if faults and (not skip_unreadable or not any(keys)):
            listed = unreadable_list(faults, kind.unit, kind.most_named)
            raise CausalShiftError(f"{listed}\nMend or remove them, or pass --skip-unreadable.")
        return with_provenance(pd.DataFrame({"key": keys}), told)

    # Decoding is most of a second audit, so what was read of files that have not changed is kept.
    if kind.pictured and not skip_unreadable and len(examples.files) >= len(examples):
        files = signature(file.absolute() for file in examples.files)
        target = runtime.path("embeddings", cache_key(kind.modules(), kind.record(), files, examples.locations))
        found = pd.read_parquet(
            cached(target, lambda folder: read().to_parquet(folder / "read.parquet")) / "read.parquet"
        )
    else:
        found = read()
    examples = replace(examples, rows=pd.concat([examples.rows.reset_index(drop=True), found], axis=1))
    if faults:
        examples = examples.only((found["key"] != "").tolist())
        examples.notes.append(f"Left out {counted(len(faults), f'unreadable {kind.unit}')}: {some(faults, 3)}.")
    rows = examples.rows
    for name in (name for name in rows if (name == "label" and not target_names(rows)) or name.startswith(META)):
        rows[name] = respell(rows[name], usual_spellings(rows[name]))
    if "together" in rows:
        rows["unit"] = units_of(rows, "exact")
    return examples


def subject_of(
    kind: Kind,
    examples: Examples,
    embed: Callable[[Store], Store] | None,
    array_kind: str | None,
    columns: Sequence[str] = (),
    classes: Sequence[str] = (),
) -> Subject:
    """Of examples that are `keyed`. Images and texts need `embed`, which gives the store of their features.

    An array that is read as a table has these `columns`.
    """
    rows, items = examples.rows.assign(part="train"), list(examples.items())
    originals = ItemStore(kind, rows["key"].tolist(), items)
    kind = kind.learnt(originals, rows["key"].to_numpy())
    features = features_of(kind, rows, items, embed(originals) if embed else None)
    # A number or several labels get their classes as each target is searched.
    labelled = rows.assign(label="") if target_names(rows) else rows
    classes = classes or in_order(labelled["label"].unique())
    return Subject(dataset_of(labelled, classes, kind, originals, features, array_kind, columns), rows, kind, originals)


def features_of(kind: Kind, rows: pd.DataFrame, items: Sequence[Any], embedded: Store | None) -> Rows:
    keys = rows["key"].to_numpy()

    def read(places: np.ndarray) -> np.ndarray:
        return embedded.take(keys[places]) if embedded else kind.stacked([items[place] for place in places])

    features = LazyRows(read, (len(rows), read(np.zeros(1, int)).shape[1]))
    return read(np.arange(len(rows))) if 4 * np.prod(features.shape) <= HELD_BYTES else features


def checked_names(
    suspects: Sequence[str], overrides: Overrides, kind: Kind, examples: Examples, array_columns: Sequence[str]
) -> str | None:
    """Refuse a name that nothing has. Returns "table" where a name is one of an array's own columns."""
    others = [name.removeprefix(META) for name in examples.rows if name.startswith(META)]
    others += ["domain", "environments"] * (examples.rows["domain"].nunique() > 1)
    asked = {"suspect": suspects, "keep": overrides.keep, "force": overrides.force}
    for what, names in asked.items():
        if both := [name for name in names if name.casefold() in map(str.casefold, target_names(examples.rows))]:
            raise CausalShiftError(f"The {what} {both[0]!r} was read as a label. Name the labels with --targets.")
        check_names(names, what, [*others, *array_columns], kind)
    own = {name.casefold() for name in array_columns} - {name.casefold() for name in others}
    return "table" if any(name.casefold() in own for names in asked.values() for name in names) else None
