"""What every store of examples has in common, and the plainest one."""

import io
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from causalshift.errors import CausalShiftError


def save_array(path: Path, array: np.ndarray) -> None:
    """On a full disk `np.save` to a file loses the errno, or for a small array leaves it cut short and says nothing."""
    stream = io.BytesIO()
    np.save(stream, array)
    path.write_bytes(stream.getbuffer())


def write_rows(path: Path, shape: tuple[int, ...], dtype: str, rows: Iterable[bytes]) -> None:
    """Write an array a row at a time."""
    with path.open("wb") as out:
        np.lib.format.write_array_header_1_0(out, {"descr": dtype, "fortran_order": False, "shape": shape})
        out.writelines(rows)


class Store:
    """Examples by the key of their content.

    `shape` is one example's as a network reads it. `item_bytes` is its size, or None where examples vary in that.
    """

    shape: tuple[int, ...] = ()
    item_bytes: int | None = None
    _folder: Path | str = "The store"
    _keys: np.ndarray

    def keys(self) -> list[str]:
        """Every key, sorted."""
        return list(self._keys.astype(str).tolist())

    def take(self, keys: Iterable[str]) -> Any:
        """In the order asked for."""
        raise NotImplementedError

    def _places(self, keys: Iterable[str], among: np.ndarray | None = None) -> np.ndarray:
        wanted, among = np.array(list(keys), dtype="S"), self._keys if among is None else among
        places = np.searchsorted(among, wanted).clip(max=len(among) - 1)
        if (among[places] != wanted).any():
            raise self._out_of_date()
        return places

    def _out_of_date(self) -> CausalShiftError:
        return CausalShiftError(f"{self._folder} lacks some of the prepared examples. Run `causalshift repro`.")


class Writer(Protocol):
    def add(self, key: str, item: Any) -> None: ...

    def finish(self, used: Collection[str]) -> None:
        """What no split has `used` need not be stored."""


class ArrayStore(Store):
    """Vectors [n, d], in memory or mapped from a file, under keys [n] in any order."""

    def __init__(self, keys: Iterable[str], values: np.ndarray) -> None:
        self._keys, self._rows = np.unique(np.array(list(keys), dtype="S"), return_index=True)
        self._values, self.shape, self.item_bytes = values, values.shape[1:], 4 * values.shape[1]

    @classmethod
    def open(cls, folder: Path) -> "ArrayStore":
        return cls(np.load(folder / "keys.npy"), np.load(folder / "values.npy", mmap_mode="r"))

    def take(self, keys: Iterable[str]) -> np.ndarray:
        return np.array(self._values[self._rows[self._places(keys)]], np.float32)


class ArrayWriter:
    """Writes what `ArrayStore.open` reads, from float32 vectors."""

    def __init__(self, folder: Path, width: int) -> None:
        self._folder, self._width, self._vectors = folder, width, dict[str, np.ndarray]()

    def add(self, key: str, item: np.ndarray) -> None:
        self._vectors[key] = item

    def finish(self, used: Collection[str]) -> None:
        keys = sorted(used)
        self._folder.mkdir()
        save_array(self._folder / "keys.npy", np.array(keys, dtype="S"))
        rows = (self._vectors[key].tobytes() for key in keys)
        write_rows(self._folder / "values.npy", (len(keys), self._width), "<f4", rows)
