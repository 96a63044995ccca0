"""What a network is fed: pixels, tokens or features, for a split's source rows and for its held-out ones."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalshift.config.backbone import SMALL_NETWORKS
from causalshift.config.training import NetworkOptions
from causalshift.data.store.arrays import Store
from causalshift.data.store.features import BACKBONE_FOLDER, TOKENS_FOLDER, FeatureStore, Tuned, read_description
from causalshift.data.store.prepared import Split, column
from causalshift.data.store.tokens import TokenStore
from causalshift.keys import cache_key, digest
from causalshift.networks.backbone import load_backbone
from causalshift.networks.model import ModelSpec
from causalshift.networks.tensors import scaled

if TYPE_CHECKING:
    from causalshift.inputs.kinds.base import Kind

# Inputs up to this size are held in memory; larger ones are read from disk a batch at a time.
HELD_BYTES = 2**29
# Values in one batch of a pass without gradients.
PASS_VALUES = 2**20


class _Encoded(Store):
    def __init__(self, kind: "Kind", originals: Store) -> None:
        self._kind, self._originals, self.shape = kind, originals, kind.stacked([]).shape[1:]
        self.item_bytes = 4 * self.shape[0]

    def take(self, keys: Iterable[str]) -> np.ndarray:
        return self._kind.stacked(self._originals.take(keys))


@dataclass(frozen=True, eq=False)
class Inputs:
    """Examples by position: pixels [B, 3, H, W] in 0..1, tokens [B, L], or features [B, width].

    `store` is what a network is fed, and `originals` has the examples as they were prepared. `trunk` names the small
    network that reads them. `identity` is that of the frozen backbone that made the features.
    """

    kind: "Kind"
    originals: Store
    store: Store
    trunk: str = "features"
    identity: str | None = None
    tuned: Tuned | None = None
    keys: np.ndarray = field(default_factory=lambda: np.empty(0, object))

    def of(self, keys: Iterable[str]) -> "Inputs":
        return replace(self, keys=np.array(list(keys), dtype=object))

    def for_source(self, rows: pd.DataFrame) -> "Inputs":
        """Those of a split's source rows, read as its training rows teach the kind to."""
        kind = self.kind.learnt(self.originals, rows["key"][rows["part"] == "train"])
        if kind is self.kind:
            return self.of(rows["key"])
        store, identity = _Encoded(kind, self.originals), cache_key(kind.modules(), kind.record())
        return replace(self, kind=kind, store=store, identity=identity).of(rows["key"])

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.store.shape

    @property
    def heavy(self) -> bool:
        """Whether a pass of a trained model over the data takes more than seconds."""
        return bool(self.tuned) or self.trunk == "convnet"

    @cached_property
    def _held(self) -> np.ndarray | None:
        size = self.store.item_bytes
        return self.store.take(self.keys) if size and len(self) * size <= HELD_BYTES else None

    def stored(self, rows: Tensor) -> Tensor:
        """As they are stored, so pixels are uint8 [n, H, W, 3]."""
        places = rows.cpu().numpy()
        values = self.store.take(self.keys[places]) if self._held is None else self._held[places]
        return torch.from_numpy(np.require(values, requirements="W"))

    def __getitem__(self, rows: Tensor) -> Tensor:
        return scaled(self.stored(rows))

    @torch.no_grad()
    def map(
        self, function: Callable[[Tensor], Tensor], rows: Tensor | None = None, device: torch.device | str = "cpu"
    ) -> Tensor:
        """Apply a function to all or some rows in batches, and join the results on the CPU."""
        rows = torch.arange(len(self)) if rows is None else rows
        batch = max(PASS_VALUES // int(np.prod(self.shape)), 8) * (1 if torch.device(device).type == "cpu" else 16)
        return torch.cat([function(self[part].to(device)).cpu() for part in rows.split(batch)])

    def untuned(self, function: Callable[[Tensor], Tensor], rows: Tensor, device: torch.device | str = "cpu") -> Tensor:
        """As `map`, on pixels or features: under a backbone that is tuned, its features before any tuning."""
        if not self.tuned:
            return self.map(function, rows)
        backbone = load_backbone(self.tuned.folder).to(device)
        return self.map(lambda inputs: function(backbone(inputs)), rows, device)


def read_inputs(kind: "Kind", originals: Store, embedded: Path) -> Inputs:
    """From the folder that `embed` wrote, with no keys yet."""
    described = read_description(embedded)
    if described["identity"]:
        return Inputs(kind, originals, FeatureStore(embedded, described["width"]), identity=described["identity"])
    if tuned := described.get("tuned"):
        store = TokenStore(embedded / TOKENS_FOLDER) if (embedded / TOKENS_FOLDER).is_dir() else originals
        return Inputs(kind, originals, store, tuned=Tuned(embedded / BACKBONE_FOLDER, **tuned))
    return Inputs(kind, originals, originals, described["name"] if described["name"] in SMALL_NETWORKS else "features")


class Source:
    """All that training may see of one split. `train` and `val` are positions in `rows`, `labels` and `inputs`."""

    def __init__(self, split: Split, rows: pd.DataFrame, inputs: Inputs) -> None:
        self.split, self.rows, self.inputs = split, rows, inputs
        self.labels = torch.tensor(pd.Index(split.classes).get_indexer(rows["label"]), dtype=torch.long)
        self.train = torch.tensor(np.flatnonzero(rows["part"] == "train"))
        self.val = torch.tensor(np.flatnonzero(rows["part"] == "val"))

    @cached_property
    def key(self) -> str:
        """A hash of the rows, which name their examples by content, and of what reads them."""
        inputs, tuned = self.inputs, self.inputs.tuned
        reader = inputs.trunk, inputs.identity, tuned and (tuned.identity, tuned.tune)
        return digest(table_digest(self.rows), self.split.classes, reader)

    @cached_property
    def groups(self) -> np.ndarray:
        """Codes [N] that a row shares with its copies, and with its relatives under data.columns.together."""
        return pd.factorize(self.rows.get("unit", self.rows["key"]), sort=True)[0]

    @cached_property
    def domains(self) -> np.ndarray:
        """Codes [N]."""
        return pd.factorize(self.rows["domain"], sort=True)[0]

    def parted(self, part: np.ndarray) -> "Source":
        """The same rows, each now `train`, `val` or unused."""
        return Source(self.split, self.rows.assign(part=part), self.inputs)

    def spec(self, network: NetworkOptions) -> ModelSpec:
        shape = (self.inputs.tuned.width,) if self.inputs.tuned else self.inputs.shape
        return ModelSpec(cast(Any, self.inputs.trunk), shape, self.split.classes, **network.model_dump())


# Workers read a source themselves, so they are sent the means and not the rows.
Load = Callable[[], Source]


class HeldOut(NamedTuple):
    """A split's test rows. Training takes only a `Source`, and no layer below `evaluation` is handed this."""

    rows: pd.DataFrame
    inputs: Inputs


def table_digest(table: pd.DataFrame) -> str:
    """A hash of its columns' names and its values."""
    return digest(list(table.columns), table.to_json(orient="values"))


def group_names(rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Each row's group: the value of one column, or text such as "label=cat, site=north" for several."""
    if len(columns) == 1:
        return column(rows, columns[0]).astype(str)
    first, *others = (f"{name}=" + column(rows, name).astype(str) for name in columns)
    return first.str.cat(others, sep=", ")
