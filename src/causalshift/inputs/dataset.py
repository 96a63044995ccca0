"""From examples of any kind to the `Dataset` that the detector reads. Nothing here imports torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from causalshift.core.dataset import Dataset, Rows, Unlabelled, looks_like_table
from causalshift.data.readers.provenance import FILE
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError

if TYPE_CHECKING:
    from causalshift.inputs.kinds.base import Kind

WIDEST_TABLE = 2000


@dataclass(frozen=True)
class LazyRows:
    """Features [n, d] that `read` gives for some rows at a time."""

    read: Callable[[np.ndarray], np.ndarray]
    shape: tuple[int, ...]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.read(rows)


def dataset_of(
    rows: pd.DataFrame,
    classes: Sequence[str],
    kind: "Kind",
    originals: Store,
    features: Rows,
    array_kind: str | None = None,
    array_columns: Sequence[str] = (),
    pixels: bool = False,
) -> Dataset:
    """`array_kind` says whether vectors are a `table` or `embeddings`; None tells that from the vectors."""
    spans, known = kind.spans(), _under(META, rows)
    metadata = known.drop(columns=list(spans))
    if rows["domain"].nunique() > 1:
        metadata = metadata.assign(domain=rows["domain"].to_numpy())
    data = Dataset(
        features,
        pd.Index(classes).get_indexer(rows["label"]),
        tuple(classes),
        groups=pd.factorize(rows.get("unit", rows["key"]), sort=True)[0],
        trains=(rows["part"] == "train").to_numpy(),
        scaled=pixels or bool(spans),
        columns=known[list(spans)],
        spans=spans,
        metadata=metadata,
        provenance=_under(FILE, rows),
        texts=_texts(rows, kind, originals),
    )
    data = _as_table_if_one(data, array_kind, array_columns) if kind.bare_numbers else data
    # Equal rows of a table are different people who happen to be alike, and no copies.
    return replace(data, groups=np.arange(len(rows))) if data.is_table and "unit" not in rows else data


def unlabelled_of(
    rows: pd.DataFrame, kind: "Kind", originals: Store, features: Rows, columns: Sequence[str]
) -> Unlabelled:
    """`columns` are the labelled data's, if that is a table."""
    if columns and kind.bare_numbers:
        cells = pd.DataFrame(features[np.arange(len(rows))], columns=list(columns))
    else:
        cells = _under(META if columns else FILE, rows)
    groups = np.arange(len(rows)) if columns else pd.factorize(rows["key"])[0]
    return Unlabelled(features, groups, cells, _texts(rows, kind, originals))


def _under(prefix: str, rows: pd.DataFrame) -> pd.DataFrame:
    own = rows[[name for name in rows if name.startswith(prefix)]]
    return own.rename(columns=lambda name: name.removeprefix(prefix)).reset_index(drop=True)


def _texts(rows: pd.DataFrame, kind: "Kind", originals: Store) -> Sequence[str]:
    return ["\n".join(parts) for parts in originals.take(rows["key"])] if kind.reads_text else ()


def _as_table_if_one(data: Dataset, array_kind: str | None, names: Sequence[str]) -> Dataset:
    """Without `names`, its columns are x0, x1 and so on, as in scikit-learn."""
    if array_kind == "embeddings" or not (array_kind or looks_like_table(data.features[data.sample(2000)])):
        return data
    if (width := data.features.shape[1]) > WIDEST_TABLE:
        raise CausalShiftError(
            f"The array has {width:,} columns, and at most {WIDEST_TABLE:,} are tested one by one, as a table's are. "
            "Use fewer, or read it as embeddings."
        )
    names = list(names) or [f"x{place}" for place in range(data.features.shape[1])]
    columns = pd.DataFrame(data.map(np.asarray), columns=names)
    return replace(data, columns=columns, spans={name: (place,) for place, name in enumerate(names)})
