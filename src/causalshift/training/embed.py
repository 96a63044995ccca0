"""The embed stage: run a frozen backbone once over every prepared image, for all methods, splits and seeds."""

import errno
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from tqdm import tqdm

from causalshift import layout
from causalshift.config.backbone import BackboneOptions
from causalshift.data.features import BACKBONE_FOLDER, shards_of, write_header, write_shard
from causalshift.data.store import PixelStore
from causalshift.errors import CausalShiftError
from causalshift.files import atomic_folder

# Images read, embedded and committed to the cache at a time. A multiple of the usual batch sizes.
CHUNK = 128


def embed(options: BackboneOptions, prepared: Path, out: Path, device_name: str = "auto") -> None:
    """Write the features of every prepared image, and the backbone, to `out`; only a marker for `cnn` and `mlp`."""
    if not options.pretrained:
        with atomic_folder(out) as folder:
            write_header(folder, options.name)
        return
    import torch

    from causalshift.networks.backbone_inference import best_device, extract_features
    from causalshift.networks.backbone_sources import open_backbone

    pixels = PixelStore(prepared)
    shards = shards_of(pixels.keys())
    backbone = open_backbone(options, pixels.size)
    identity, device = backbone.identity(), best_device() if device_name == "auto" else torch.device(device_name)
    # Devices differ in the last digits, so each has its own cache.
    with _cache(layout.work_folder() / "embeddings" / f"{identity}-{device.type}.sqlite") as cache:
        missing = [key for shard in shards for key in shard if not cache.holds(key)]
        total = sum(map(len, shards))
        backbone.to(device)
        with tqdm(desc=f"embed {options.name}", total=total, initial=total - len(missing), unit="image") as bar:
            for start in range(0, len(missing), CHUNK):
                keys = missing[start : start + CHUNK]
                features = extract_features(backbone, pixels.take(keys))
                if not np.isfinite(features).all():
                    raise CausalShiftError(f"The backbone {options.name} gives NaN or infinite features.")
                cache.put(keys, features)
                bar.update(len(keys))
        with atomic_folder(out) as folder:
            for keys in shards:
                write_shard(folder, keys, cache.get(keys))
            backbone.cpu().save(folder / BACKBONE_FOLDER)
            write_header(folder, options.name, identity, backbone.width)


class _Cache:
    """One backbone's features by pixel key. Each `put` is a transaction, so a kill loses one chunk at most."""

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
