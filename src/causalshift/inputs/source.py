"""What a network is fed: pixels, tokens or a frozen backbone's features, and a split's source rows as tensors."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalshift.config.backbone import BackboneOptions
from causalshift.config.training import NetworkOptions
from causalshift.data.store.features import TOKENS_FOLDER, read_features, read_tuned
from causalshift.data.store.pixels import PixelStore
from causalshift.data.store.prepared import Split, column, source_rows
from causalshift.data.store.tokens import TokenStore
from causalshift.keys import digest
from causalshift.networks.model import ModelSpec
from causalshift.stages import layout

# Inputs up to this size are held in memory; larger ones are read from disk a batch at a time.
HELD_BYTES = 2**29
# Values in one batch of a pass without gradients.
PASS_VALUES = 2**20


class Inputs:
    """Examples by position: pixels [B, 3, H, W] in 0..1, tokens [B, L], or a frozen backbone's features [B, width]."""

    def __init__(self, keys: Iterable[str], prepared: Path = layout.PREPARED, features: Path = layout.FEATURES) -> None:
        self.keys, self._prepared = np.array(list(keys), dtype=object), prepared
        self.features, self.tuned = read_features(features), read_tuned(features)
        self.tokens = TokenStore(features / TOKENS_FOLDER) if (features / TOKENS_FOLDER).is_dir() else None
        if self.features or self.tokens:
            self.shape: tuple[int, ...] = (self.tokens.longest if self.tokens else self._store.width,)
        else:
            self.shape = (3, self.pixels.size, self.pixels.size)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def pixels(self) -> PixelStore:
        return PixelStore(self._prepared)

    @property
    def _store(self) -> Any:
        return self.features or self.tokens or self.pixels

    @cached_property
    def _held(self) -> np.ndarray | None:
        size = len(self) * int(np.prod(self.shape)) * (4 if self.features else 1)
        return self._store.take(self.keys) if size <= HELD_BYTES and not self.tokens else None

    def __getitem__(self, rows: Tensor) -> Tensor:
        places = rows.cpu().numpy()
        values = torch.from_numpy(self._store.take(self.keys[places]) if self._held is None else self._held[places])
        return values if values.ndim == 2 else values.permute(0, 3, 1, 2).float().div_(255)

    @torch.no_grad()
    def map(
        self, function: Callable[[Tensor], Tensor], rows: Tensor | None = None, device: torch.device | str = "cpu"
    ) -> Tensor:
        """Apply a function to all or some rows in batches, and join the results on the CPU."""
        rows = torch.arange(len(self)) if rows is None else rows
        batch = max(PASS_VALUES // int(np.prod(self.shape)), 8) * (1 if torch.device(device).type == "cpu" else 16)
        return torch.cat([function(self[part].to(device)).cpu() for part in rows.split(batch)])


class Source:
    """All that training may see of one split. `train` and `val` are positions in `rows`, `labels` and `inputs`."""

    def __init__(self, split: Split, rows: pd.DataFrame, inputs: Inputs) -> None:
        self.split, self.rows, self.inputs = split, rows, inputs
        self.labels = torch.tensor(pd.Index(split.classes).get_indexer(rows["label"]), dtype=torch.long)
        self.train = torch.tensor(np.flatnonzero(rows["part"] == "train"))
        self.val = torch.tensor(np.flatnonzero(rows["part"] == "val"))

    @cached_property
    def key(self) -> str:
        """A hash of the rows, which name their pixels by content, and of the backbone."""
        features, tuned = self.inputs.features, self.inputs.tuned
        backbone = (tuned.identity, tuned.tune) if tuned else features and features.identity
        return digest(table_digest(self.rows), self.split.classes, backbone)

    def spec(self, backbone: BackboneOptions, network: NetworkOptions) -> ModelSpec:
        tuned = self.inputs.tuned
        trunk: Any = "features" if tuned or self.inputs.features else backbone.name
        return ModelSpec(
            trunk=trunk,
            shape=(tuned.width,) if tuned else self.inputs.shape,
            classes=self.split.classes,
            **network.model_dump(),
        )


def load_source(split: Split, prepared: Path = layout.PREPARED, features: Path = layout.FEATURES) -> Source:
    """A split's source data. The latest is kept, so a process reads its inputs once for many fits."""
    made = [(path.stat().st_ino, path.stat().st_mtime_ns) for path in (prepared / "source", features / "features.json")]
    return _load_source(split, prepared.resolve(), features.resolve(), tuple(made))


@lru_cache(maxsize=1)
def _load_source(split: Split, prepared: Path, features: Path, _version: object) -> Source:
    rows = source_rows(prepared, split)
    return Source(split, rows, Inputs(rows["key"], prepared, features))


def table_digest(table: pd.DataFrame) -> str:
    return hashlib.sha256(table.to_json(orient="split", index=False).encode()).hexdigest()


def group_names(rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Each row's group: the value of one column, or text such as "label=cat, site=north" for several."""
    if len(columns) == 1:
        return column(rows, columns[0]).astype(str)
    first, *others = (f"{name}=" + column(rows, name).astype(str) for name in columns)
    return first.str.cat(others, sep=", ")
