"""Pixels in shards by content hash, written with one image in memory at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from causalshift.data.store.arrays import Store, save_array, write_rows
from causalshift.data.store.prepared import FORMAT
from causalshift.errors import CausalShiftError
from causalshift.files import read_json, write_json

FEW_SHARDS_BELOW = 256 * 2**20


class ShardWriter:
    """Spools each new image under its key's prefix; `finish` sorts the spools into the shards that PixelStore reads."""

    def __init__(self, folder: Path, size: int, expected: int) -> None:
        folder.mkdir(parents=True)
        self._folder = folder
        self._shape = (size, size, 3)
        self._prefix = 1 if expected * 3 * size**2 < FEW_SHARDS_BELOW else 2
        self._spooled: dict[str, dict[str, int]] = defaultdict(dict)

    def add(self, key: str, item: np.ndarray) -> None:
        shard = key[: self._prefix]
        places = self._spooled[shard]
        if key not in places:
            places[key] = len(places)
            with (self._folder / f"{shard}.spool").open("ab") as spool:
                spool.write(item.tobytes())

    def finish(self, used: Collection[str]) -> None:
        for shard, places in self._spooled.items():
            path = self._folder / f"{shard}.spool"
            spooled = np.memmap(path, np.uint8, "r").reshape(len(places), -1)
            rows = (spooled[places[key]].tobytes() for key in sorted(places))
            write_rows(path.with_suffix(".npy"), (len(places), *self._shape), "|u1", rows)
            del spooled
            path.unlink()
        keys = sorted(key for places in self._spooled.values() for key in places)
        save_array(self._folder / "keys.npy", np.array(keys, dtype="S"))
        write_json(self._folder / "pixels.json", {"format": FORMAT, "size": self._shape[0], "prefix": self._prefix})


class PixelStore(Store):
    """Images by key. A shard holds the keys that share a prefix, in the order of keys.npy.

    It keeps no file open and maps nothing, so it can be sent to another process and memory follows what is taken.
    """

    _folder: Path

    def __init__(self, prepared: Path) -> None:
        self._folder = prepared / "pixels"
        described = read_json(self._folder / "pixels.json", FORMAT)
        self.size: int = described["size"]
        self.shape, self.item_bytes = (3, self.size, self.size), 3 * self.size**2
        self._prefix = f"S{described['prefix']}"
        self._keys = np.load(self._folder / "keys.npy")
        self._shards = self._keys.astype(self._prefix)

    def take(self, keys: Iterable[str]) -> np.ndarray:
        """uint8 [n, size, size, 3], in the order asked for."""
        places = self._places(keys)
        pixels = np.empty((len(places), self.size, self.size, 3), np.uint8)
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
