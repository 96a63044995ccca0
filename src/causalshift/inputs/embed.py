"""Run a frozen backbone once over every prepared example, or store the one that fits will tune."""

import errno
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from causalshift.config.backbone import BackboneOptions
from causalshift.data.store.arrays import Store
from causalshift.data.store.features import BACKBONE_FOLDER, TOKENS_FOLDER, describe, shards_of, write_shard
from causalshift.data.store.tokens import write_tokens
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime
from causalshift.keys import cache_key

if TYPE_CHECKING:
    from causalshift.inputs.kinds.base import Kind

# Examples read, embedded and committed to the cache at a time. A multiple of the usual batch sizes.
CHUNK = 128


def embed(
    kind: "Kind", store: Store, options: BackboneOptions, folder: Path, runtime: Runtime, field: int | None = None
) -> list[str]:
    """Write the backbone into an empty folder, with every example's features if it is frozen; without one, a marker.

    With `field`, the encoder is shown that text of each pair. Returns the keys of the examples that were cut short.
    """
    if not options.pretrained:
        describe(folder, name=options.name)
        return []

    from causalshift.networks.tuning import tuned_parameters

    encoder, extract, keys = kind.encoder(options, runtime.notify), kind.extractor(), store.keys()
    tuned_parameters(encoder.network, options.tune)
    encoder.save(folder / BACKBONE_FOLDER)

    def take(some_keys: Sequence[str]) -> Any:
        return store.take(some_keys) if field is None else [(pair[field],) for pair in store.take(some_keys)]

    tokens, too_long = list[np.ndarray](), list[str]()
    for start in range(0, len(keys), CHUNK):
        if not (found := kind.tokenised(encoder, take(part := keys[start : start + CHUNK]))):
            break
        tokens += found[0] if options.tune else []
        too_long += compress(part, found[1])
    if tokens:
        write_tokens(folder / TOKENS_FOLDER, keys, tokens)
    device = None if options.tune else runtime.run.in_process().device_type()
    identity = cache_key([extract.__module__], encoder.identity(), field, device)
    described = {"name": options.name, "max_tokens": encoder.max_tokens} if too_long else {"name": options.name}
    if options.tune:
        describe(folder, **described, tuned={"identity": identity, "width": encoder.width, "tune": options.tune})
    else:
        encoder.to(device)
        cache = runtime.path("embeddings", f"{identity}.sqlite")
        _write_features(folder, keys, lambda part: extract(encoder, take(part)), cache, options.name)
        describe(folder, **described, identity=identity, width=encoder.width)
    return too_long


def _write_features(
    folder: Path, keys: Sequence[str], extract: Callable[[Sequence[str]], np.ndarray], path: Path, name: str
) -> None:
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
        for shard in shards_of(keys):
            write_shard(folder, shard, cache.get(shard))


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
