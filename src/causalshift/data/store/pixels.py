"""Write pixels into shards by content hash, holding one image in memory at a time."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from causalshift.data.store.arrays import save_array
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
        self._bytes = size * size * 3
        self._prefix = 1 if expected * self._bytes < FEW_SHARDS_BELOW else 2
        self._spooled: dict[str, dict[str, int]] = defaultdict(dict)

    def add(self, key: str, pixels: np.ndarray) -> None:
        shard = key[: self._prefix]
        places = self._spooled[shard]
        if key not in places:
            places[key] = len(places)
            with (self._folder / f"{shard}.spool").open("ab") as spool:
                spool.write(pixels.tobytes())

    def finish(self) -> None:
        for shard, places in self._spooled.items():
            path = self._folder / f"{shard}.spool"
            with path.open("rb") as spool, path.with_suffix(".npy").open("wb") as out:
                header = {"descr": "|u1", "fortran_order": False, "shape": (len(places), *self._shape)}
                np.lib.format.write_array_header_1_0(out, header)
                for key in sorted(places):
                    spool.seek(places[key] * self._bytes)
                    out.write(spool.read(self._bytes))
            path.unlink()
        keys = sorted(key for places in self._spooled.values() for key in places)
        save_array(self._folder / "keys.npy", np.array(keys, dtype="S"))
        write_json(self._folder / "pixels.json", {"format": FORMAT, "size": self._shape[0], "prefix": self._prefix})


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
