"""A frozen network's features, kept by each example's key so that none is worked out twice."""

import errno
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from tqdm import tqdm

from causalshift.errors import CausalShiftError

# Examples read, embedded and committed to the cache at a time. A multiple of the usual batch sizes.
CHUNK = 128
Features = Callable[[Sequence[str]], np.ndarray]


@contextmanager
def features_of(keys: Sequence[str], extract: Features, path: Path, name: str) -> Iterator[Features]:
    """Work out those that the cache at `path` lacks, and yield the function that reads any of them."""
    with _cache(path) as cache:
        missing = [key for key in keys if not cache.holds(key)]
        with tqdm(desc=f"embed {name}", total=len(keys), initial=len(keys) - len(missing), unit="example") as bar:
            for start in range(0, len(missing), CHUNK):
                part = missing[start : start + CHUNK]
                features = extract(part)
                if not np.isfinite(features).all():
                    raise CausalShiftError(f"The backbone {name} gives NaN or infinite features.")
                cache.put(part, features)
                bar.update(len(part))
        yield cache.get


class _Cache:
    """One backbone's features by an example's key. Each `put` is a transaction, so a kill loses one chunk at most."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        database.execute("CREATE TABLE IF NOT EXISTS features_v1 (key TEXT PRIMARY KEY, vector BLOB NOT NULL)")

    def holds(self, key: str) -> bool:
        return self.database.execute("SELECT 1 FROM features_v1 WHERE key = ?", (key,)).fetchone() is not None

    def get(self, keys: Sequence[str]) -> np.ndarray:
        query = "SELECT vector FROM features_v1 WHERE key = ?"
        return np.stack([np.frombuffer(self.database.execute(query, (key,)).fetchone()[0], "<f4") for key in keys])

    def put(self, keys: Sequence[str], features: np.ndarray) -> None:
        rows = zip(keys, (vector.tobytes() for vector in features.astype("<f4")), strict=True)
        with self.database:
            self.database.executemany("INSERT OR IGNORE INTO features_v1 VALUES (?, ?)", rows)


@contextmanager
def _cache(path: Path) -> Iterator[_Cache]:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database:
            yield _Cache(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise OSError(errno.ENOSPC, str(error), str(path)) from error
        raise CausalShiftError(f"Cannot use the cache of embeddings {path}: {error}. It is safe to delete.") from error
