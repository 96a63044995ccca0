"""A frozen backbone's features on disk, found by the key of each example.

features.json        format, and the backbone's name, identity and width; no identity unless it is frozen.
                     A backbone that is to be tuned has no shards, and is described under `tuned`
shards/<digit>.npy   records (key, float32 [width]), sorted by key, for the keys that start with that digit
tokens/              in place of those, the texts as a tuned encoder reads them
backbone/            the description and weights of the network that made them
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from causalshift.data.store.arrays import Store, save_array
from causalshift.files import read_json, write_json

FORMAT = 1
BACKBONE_FOLDER, TOKENS_FOLDER = "backbone", "tokens"


class FeatureStore(Store):
    """Memory stays proportional to what is taken."""

    _folder: Path

    def __init__(self, folder: Path, width: int) -> None:
        self._folder, self.shape, self.item_bytes = folder, (width,), 4 * width

    def take(self, keys: Iterable[str]) -> np.ndarray:
        wanted = np.array(list(keys), dtype="S")
        shard_of, features = wanted.astype("S1"), np.empty((len(wanted), *self.shape), np.float32)
        for shard in np.unique(shard_of):
            rows, path = np.flatnonzero(shard_of == shard), self._folder / "shards" / f"{shard.decode()}.npy"
            if not path.is_file():
                raise self._out_of_date()
            records = np.load(path, mmap_mode="r")
            features[rows] = records["features"][self._places(wanted[rows], records["key"])]
        return features


def read_description(folder: Path) -> dict[str, Any]:
    return read_json(folder / "features.json", FORMAT)


def describe(folder: Path, **described: Any) -> None:
    """With no `identity`, this is the marker of a network that reads the prepared examples themselves."""
    write_json(folder / "features.json", {"format": FORMAT, "identity": None, "width": None} | described)


@dataclass(frozen=True)
class Tuned:
    """The pretrained backbone that every fit starts from, and `backbone.tune`."""

    folder: Path
    identity: str
    width: int
    tune: bool | str


def shards_of(keys: Iterable[str]) -> list[list[str]]:
    """The distinct keys, sorted and grouped as `write_shard` wants them."""
    return [list(group) for _, group in groupby(sorted(set(keys)), key=lambda key: key[0])]


def write_shard(folder: Path, keys: Sequence[str], features: np.ndarray) -> None:
    """Store the features [n, width] of one group from `shards_of`."""
    names = np.array(keys, dtype="S")
    records = np.empty(len(keys), [("key", names.dtype), ("features", "<f4", features.shape[1:])])
    records["key"], records["features"] = names, features
    (folder / "shards").mkdir(exist_ok=True)
    save_array(folder / "shards" / f"{keys[0][0]}.npy", records)
