"""Read the prepared data: its splits, their rows, and pixels by key."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from causalshift.errors import CausalShiftError, suggest
from causalshift.files import read_json

FORMAT = 1
META = "meta."


@dataclass(frozen=True)
class Split:
    """One division into source and test rows. `classes` come from the source rows; a test label may be none of them."""

    name: str
    folder: str
    holdout: tuple[str, ...]
    classes: tuple[str, ...]


def read_splits(prepared: Path) -> list[Split]:
    entries = read_json(prepared / "source" / "splits.json", FORMAT)["splits"]
    return [Split(each["name"], each["folder"], tuple(each["holdout"]), tuple(each["classes"])) for each in entries]


def source_rows(prepared: Path, split: Split) -> pd.DataFrame:
    """What training may see: id, key, label, domain, part (train or val) and meta.<column>, all text."""
    return pd.read_parquet(prepared / "source" / f"{split.folder}.parquet")


def test_rows(prepared: Path, split: Split) -> pd.DataFrame:
    """What only evaluation may see: the same columns, with test_set in place of part."""
    return pd.read_parquet(prepared / "test" / f"{split.folder}.parquet")


test_rows.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it wherever it is imported


def column(rows: pd.DataFrame, name: str) -> pd.Series:
    """The label, the domain, or a metadata column by the user's name for it, in any letter case."""
    known = {str(stored).removeprefix(META): stored for stored in rows.columns if str(stored).startswith(META)}
    known |= {role: role for role in ("label", "domain") if role in rows}
    stored = known.get(name) or {key.casefold(): value for key, value in known.items()}.get(name.casefold())
    if stored is None:
        raise CausalShiftError(f"The data has no column {name!r}.{suggest(name, known)} It has: {', '.join(known)}.")
    return rows[stored]


class PixelStore:
    """Images by key. A shard holds the keys that share a prefix, in the order of keys.npy.

    It keeps no file open and maps nothing, so it can be sent to another process and memory follows what is taken.
    """

    def __init__(self, prepared: Path) -> None:
        self._folder = prepared / "pixels"
        described = read_json(self._folder / "pixels.json", FORMAT)
        self.size: int = described["size"]
        self._prefix = f"S{described['prefix']}"
        self._keys = np.load(self._folder / "keys.npy")
        self._shards = self._keys.astype(self._prefix)

    def keys(self) -> list[str]:
        """Every key, sorted."""
        return list(self._keys.astype(str).tolist())

    def take(self, keys: Iterable[str]) -> np.ndarray:
        """uint8 [n, size, size, 3], in the order asked for."""
        wanted = np.array(list(keys), dtype="S")
        places = np.searchsorted(self._keys, wanted).clip(max=len(self._keys) - 1)
        if (missing := self._keys[places] != wanted).any():
            raise CausalShiftError(f"{self._folder} has no image {wanted[missing][0].decode()}. Run prepare again.")
        pixels = np.empty((len(wanted), self.size, self.size, 3), np.uint8)
        shards = self._shards[places]
        for shard in np.unique(shards):
            path = self._folder / f"{shard.decode()}.npy"
            first, end = (int(np.searchsorted(self._shards, shard, side)) for side in ("left", "right"))
            with path.open("rb", buffering=0) as stream:
                np.lib.format.read_magic(stream)
                start = int.from_bytes(stream.read(2), "little") + stream.tell()
                if path.stat().st_size != start + (end - first) * pixels[0].nbytes:
                    raise CausalShiftError(f"{path} is damaged. Run `dvc checkout --force`, or prepare again.")
                for row in np.flatnonzero(shards == shard):
                    stream.seek(start + (int(places[row]) - first) * pixels[row].nbytes)
                    stream.readinto(pixels[row].data)
        return pixels
