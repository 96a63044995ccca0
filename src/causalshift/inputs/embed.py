"""The embed stage: run a frozen backbone once over every prepared example, or store the one that fits will tune."""

import errno
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from causalshift.config.backbone import BackboneOptions
from causalshift.data.store.csv_files import write_csv
from causalshift.data.store.features import BACKBONE_FOLDER, TOKENS_FOLDER, shards_of, write_header, write_shard
from causalshift.data.store.pixels import PixelStore
from causalshift.data.store.texts import TextStore, holds_text
from causalshift.data.store.tokens import write_tokens
from causalshift.errors import CausalShiftError, notice
from causalshift.files import atomic_folder
from causalshift.keys import digest
from causalshift.stages import layout
from causalshift.words import counted, some

# Examples read, embedded and committed to the cache at a time. A multiple of the usual batch sizes.
CHUNK = 128


def embed(
    options: BackboneOptions, prepared: Path, out: Path, device_name: str = "auto", field: int | None = None
) -> None:
    """Write the backbone to `out`, with every example's features if it is frozen; only a marker for a small network.

    With `field`, a text encoder is shown that one of each pair.
    """
    is_text = holds_text(prepared)
    if not options.pretrained and not is_text:
        with atomic_folder(out) as folder:
            write_header(folder, options.name)
        return
    import torch

    from causalshift.networks.backbone_inference import best_device, extract_features
    from causalshift.networks.backbone_sources import open_backbone, open_encoder
    from causalshift.networks.tuning import tuned_parameters

    store: Any = TextStore(prepared) if is_text else PixelStore(prepared)
    backbone: Any = open_encoder(options) if is_text else open_backbone(options, store.size)
    tuned_parameters(backbone.network, options.tune)
    keys, identity = store.keys(), backbone.identity() if field is None else digest(backbone.identity(), field)

    def take(some_keys: Sequence[str]) -> Any:
        return store.take(some_keys) if field is None else [(pair[field],) for pair in store.take(some_keys)]

    def extract(some_keys: Sequence[str]) -> np.ndarray:
        return backbone.extract(take(some_keys)) if is_text else extract_features(backbone, take(some_keys))

    with atomic_folder(out) as folder:
        backbone.save(folder / BACKBONE_FOLDER)
        more: dict[str, Any] = {}
        if is_text:
            parts = [backbone.token_rows(take(keys[start : start + 4096])) for start in range(0, len(keys), 4096)]
            cut = np.array(keys)[np.concatenate([too_long for _, too_long in parts])]
            more["notes"] = _name_cut(cut, prepared, backbone.max_tokens, folder) if len(cut) else []
            if options.tune:
                write_tokens(folder / TOKENS_FOLDER, keys, [row for rows, _ in parts for row in rows])
        if options.tune:
            more["tuned"] = {"identity": identity, "width": backbone.width, "tune": options.tune}
            write_header(folder, options.name, **more)
            return
        device = best_device() if device_name == "auto" else torch.device(device_name)
        backbone.to(device)
        # Devices differ in the last digits, so each has its own cache.
        cache = layout.work_folder() / "embeddings" / f"{identity}-{device.type}.sqlite"
        _write_features(folder, keys, extract, cache, options.name)
        write_header(folder, options.name, identity, backbone.width, **more)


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


def _name_cut(keys: np.ndarray, prepared: Path, max_tokens: int, folder: Path) -> list[str]:
    """List the texts that are too long. Only ids and keys are read, of test rows too."""
    tables = [file for side in ("source", "test") for file in sorted((prepared / side).glob("*.parquet"))]
    rows = pd.concat([pd.read_parquet(file, columns=["id", "key"]) for file in tables])
    ids = rows[rows["key"].isin(keys)].drop_duplicates("id")[["id"]]
    write_csv(ids, folder / "too-long.csv")
    note = (
        f"Cut to {max_tokens} tokens (backbone.max_tokens, or the encoder's own limit): {counted(len(ids), 'text')}, "
        f"such as {some(ids['id'], 3)}. too-long.csv beside the features lists them."
    )
    notice(note)
    return [note]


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
