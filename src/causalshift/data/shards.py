"""Write pixels into shards by content hash, holding one image in memory at a time."""

import io
from collections import defaultdict
from pathlib import Path

import numpy as np

from causalshift.data.store import FORMAT
from causalshift.files import write_json

FEW_SHARDS_BELOW = 256 * 2**20


def save_array(path: Path, array: np.ndarray) -> None:
    """On a full disk `np.save` to a file loses the errno, or for a small array leaves it cut short and says nothing."""
    stream = io.BytesIO()
    np.save(stream, array)
    path.write_bytes(stream.getbuffer())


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
