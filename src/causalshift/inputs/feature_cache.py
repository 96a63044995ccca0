"""A frozen network's features, kept by each example's key so that none is worked out twice."""

import errno
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from causalshift.errors import CausalShiftError, notice

# Examples read, embedded and committed to the cache at a time. A multiple of the usual batch sizes.
CHUNK = 128
Features = Callable[[Sequence[str]], np.ndarray]
Result = TypeVar("Result")
# Our statements are sound, so a plain SQLITE_ERROR means a garbled header or schema. The last is for a file that
# another process has replaced.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_READONLY_DBMOVED")


@contextmanager
def features_of(keys: Sequence[str], extract: Features, path: Path, name: str) -> Iterator[Features]:
    """Work out those that the cache at `path` lacks, and yield the function that reads any of them.

    Damage may show at any read. The cache is then begun again.
    """

    def fill() -> None:
        missing = cache.lacking(keys)
        with tqdm(desc=f"embed {name}", total=len(keys), initial=len(keys) - len(missing), unit="example") as bar:
            for start in range(0, len(missing), CHUNK):
                part = missing[start : start + CHUNK]
                features = extract(part)
                if not np.isfinite(features).all():
                    raise CausalShiftError(f"The backbone {name} gives NaN or infinite features.")
                cache.put(part, features)
                bar.update(len(part))

    def mending(use: Callable[[], Result]) -> Result:
        try:
            return use()
        except sqlite3.DatabaseError as error:
            if not isinstance(error, _WrongRow) and not _code(error).startswith(_DAMAGE):
                raise
        notice(f"The cache of embeddings {path} is damaged, so it will be made again.")
        cache.begin_again()
        fill()
        return use()

    try:
        with closing(_Cache(path)) as cache:
            mending(fill)
            yield lambda some: mending(lambda: cache.get(some))
    except sqlite3.DatabaseError as error:
        if _code(error) == "SQLITE_FULL":
            raise OSError(errno.ENOSPC, str(error), str(path)) from error
        advice = (
            "Check that the disk has space." if _code(error).startswith("SQLITE_IOERR") else "It is safe to delete."
        )
        raise CausalShiftError(f"Cannot use the cache of embeddings {path}: {error}. {advice}") from error


def _code(error: sqlite3.Error) -> str:
    return getattr(error, "sqlite_errorname", "")


class _WrongRow(sqlite3.DatabaseError):
    """SQLite does not check what a row holds, and reads zeros past the end of a file that is cut in its last page."""


class _Cache:
    """One backbone's features by an example's key. Each `put` is a transaction, so a kill loses one chunk at most."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connect()

    def _connect(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.database = sqlite3.connect(self.path, timeout=120)
        self.database.text_factory = bytes  # a garbled row may hold text that is not UTF-8
        self.inode = self.path.stat().st_ino

    def close(self) -> None:
        self.database.close()

    def begin_again(self) -> None:
        with suppress(FileNotFoundError):
            if self.path.stat().st_ino == self.inode:  # or another process has done so already
                self.path.unlink()
        self.close()
        self._connect()

    def lacking(self, keys: Sequence[str]) -> list[str]:
        self.database.execute("CREATE TABLE IF NOT EXISTS features_v2 (key TEXT PRIMARY KEY, crc INTEGER, vector BLOB)")
        query = "SELECT 1 FROM features_v2 WHERE key = ?"
        return [key for key in keys if not self.database.execute(query, (key,)).fetchone()]

    def get(self, keys: Sequence[str]) -> np.ndarray:
        return np.stack([self._vector(key) for key in keys])

    def _vector(self, key: str) -> np.ndarray:
        row = self.database.execute("SELECT crc, vector FROM features_v2 WHERE key = ?", (key,)).fetchone()
        if not row or not isinstance(row[1], bytes) or row[0] != _crc(key, row[1]):
            raise _WrongRow("a row is not as it was written")
        return np.frombuffer(row[1], "<f4")

    def put(self, keys: Sequence[str], features: np.ndarray) -> None:
        vectors = (vector.tobytes() for vector in features.astype("<f4"))
        rows = ((key, _crc(key, vector), vector) for key, vector in zip(keys, vectors, strict=True))
        with self.database:
            self.database.executemany("INSERT OR IGNORE INTO features_v2 VALUES (?, ?, ?)", rows)


def _crc(key: str, vector: bytes) -> int:
    return zlib.crc32(vector, zlib.crc32(key.encode()))
