"""A frozen backbone's features on disk, found by the key of each image's pixels.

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

from causalshift.data.store.arrays import save_array
from causalshift.errors import CausalShiftError
from causalshift.files import read_json, write_json

FORMAT = 1
BACKBONE_FOLDER, TOKENS_FOLDER = "backbone", "tokens"


class FeatureStore:
    """Reads features by key. Memory stays proportional to what is taken."""

    def __init__(self, folder: Path, name: str, identity: str, width: int) -> None:
        self.folder = folder
        self.name = name
        self.identity = identity
        self.width = width

    @property
    def backbone_folder(self) -> Path:
        """Where the network that made these features is stored."""
        return self.folder / BACKBONE_FOLDER

    def take(self, keys: Iterable[str]) -> np.ndarray:
        """The features of these images, float32 [n, width], in the order given."""
        wanted = np.array(list(keys), dtype="S")
        shard_of = wanted.astype("S1")
        features = np.empty((len(wanted), self.width), np.float32)
        for shard in np.unique(shard_of):
            rows = np.flatnonzero(shard_of == shard)
            path = self.folder / "shards" / f"{shard.decode()}.npy"
            if not path.is_file():
                raise self._out_of_date()
            records = np.load(path, mmap_mode="r")
            found = records[np.searchsorted(records["key"], wanted[rows]).clip(max=len(records) - 1)]
            if (found["key"] != wanted[rows]).any():
                raise self._out_of_date()
            features[rows] = found["features"]
        return features

    def _out_of_date(self) -> CausalShiftError:
        return CausalShiftError(f"{self.folder} lacks some of the prepared images. Run `causalshift repro`.")


def read_features(folder: Path) -> FeatureStore | None:
    """Open what the embed stage wrote. None means a network that is trained from pixels."""
    header = read_json(folder / "features.json", FORMAT)
    if header["identity"] is None:
        return None
    return FeatureStore(folder, header["name"], header["identity"], header["width"])


@dataclass(frozen=True)
class Tuned:
    """The pretrained backbone that every fit starts from, and `backbone.tune`."""

    folder: Path
    identity: str
    width: int
    tune: bool | str


def read_tuned(folder: Path) -> Tuned | None:
    tuned = read_json(folder / "features.json", FORMAT).get("tuned")
    return Tuned(folder / BACKBONE_FOLDER, **tuned) if tuned else None


def write_header(folder: Path, name: str, identity: str | None = None, width: int | None = None, **more: Any) -> None:
    """Describe the features in `folder`. Without an identity this is the marker of a network that is trained."""
    header = {"format": FORMAT, "name": name, "identity": identity, "width": width}
    write_json(folder / "features.json", header | more)


def read_notes(folder: Path) -> list[str]:
    """What the embed stage had to say of the examples."""
    return read_json(folder / "features.json", FORMAT).get("notes", [])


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
