"""Tokenised texts on disk, found by the key of each text. A token is its id times SEGMENTS, plus its segment."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from causalshift.data.store.arrays import Store, save_array

SEGMENTS, PADDING = 4, -1


def padded(rows: Sequence[np.ndarray]) -> np.ndarray:
    """int32 [n, the longest]."""
    tokens = np.full((len(rows), max(map(len, rows))), PADDING, np.int32)
    for place, row in enumerate(rows):
        tokens[place, : len(row)] = row
    return tokens


def write_tokens(folder: Path, keys: Sequence[str], rows: Sequence[np.ndarray]) -> None:
    """`keys` are sorted."""
    folder.mkdir()
    save_array(folder / "keys.npy", np.array(keys, dtype="S"))
    save_array(folder / "starts.npy", np.cumsum([0, *map(len, rows)]))
    save_array(folder / "tokens.npy", np.concatenate(rows))


class TokenStore(Store):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._keys, self._starts, self._tokens = (
            np.load(folder / f"{name}.npy") for name in ("keys", "starts", "tokens")
        )
        self.shape = (int(np.diff(self._starts).max()),)

    def take(self, keys: Iterable[str]) -> np.ndarray:
        """int32 [n, the longest of these], in the order asked for."""
        return padded([self._tokens[self._starts[place] : self._starts[place + 1]] for place in self._places(keys)])
