"""What other libraries hold in memory, as the NumPy arrays, pandas frames and lists that the readers take."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from causalshift.errors import CausalShiftError

# A sparse matrix is filled in, at four bytes a cell.
MAX_SPARSE_CELLS = 500_000_000


def native(given: Any) -> Any:
    """From polars, Arrow, Hugging Face data sets, sparse matrices and tensors. Anything else comes back as it is."""
    if isinstance(given, pd.DataFrame | pd.Series | pd.Index | Mapping | str | bytes) and not issparse(given):
        return given
    if isinstance(given, list | tuple):
        return list(map(native, given)) if given and hasattr(given[0], "detach") else given
    if hasattr(given, "detach"):
        tensor = given.detach().cpu()
        return (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()
    if issparse(given):
        return _filled_in(given)
    frame = nw.from_native(given, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame | nw.DataFrame | nw.Series):
        return (frame.collect() if isinstance(frame, nw.LazyFrame) else frame).to_pandas()
    if hasattr(given, "to_pandas"):
        return given.to_pandas()
    if hasattr(given, "__array__"):
        array = np.asarray(given)
        return array.astype(np.float32) if "float" in array.dtype.name and array.dtype.kind == "V" else array
    return list(given) if hasattr(given, "__len__") and hasattr(given, "__getitem__") else given


def in_form_of(given: Any, values: Any) -> Any:
    """The reverse of `native`: some of its rows, perhaps edited, as the type that was `given`."""
    if isinstance(given, pd.DataFrame | pd.Series | np.ndarray):
        return values
    if isinstance(given, list | tuple):
        tensors = given and hasattr(given[0], "detach")
        return type(given)(map(given[0].new_tensor, values) if tensors else values)
    if hasattr(given, "detach"):
        return given.new_tensor(values)
    if issparse(given):
        return type(given)(values.astype(given.dtype))
    frame = nw.from_native(given, pass_through=True, allow_series=True)
    if isinstance(frame, nw.Series):
        return nw.new_series(frame.name, values.tolist(), frame.dtype, backend=frame.implementation).to_native()
    if isinstance(frame, nw.LazyFrame | nw.DataFrame):
        table = pa.Table.from_pandas(values, preserve_index=False)
        eager = nw.from_arrow(table, backend=frame.lazy().head(0).collect().implementation)
        return (eager.lazy() if isinstance(frame, nw.LazyFrame) else eager).to_native()
    return type(given).from_pandas(values) if hasattr(given, "from_pandas") else values


def copied(given: Any) -> Any:
    """For a model that may write into its input."""
    if isinstance(given, list | tuple):
        return type(given)(map(copied, given)) if given and not isinstance(given[0], str) else given[:]
    if hasattr(given, "detach"):
        return given.detach().clone()
    return given.copy() if isinstance(given, np.ndarray | pd.DataFrame | pd.Series) or issparse(given) else given


def _filled_in(matrix: Any) -> np.ndarray:
    if np.prod(matrix.shape, dtype=float) > MAX_SPARSE_CELLS:
        raise CausalShiftError(
            f"The sparse matrix has the shape {list(matrix.shape)}, past the limit of {MAX_SPARSE_CELLS:,} cells. "
            "Use a sample, or fewer columns, as sklearn.decomposition.TruncatedSVD gives."
        )
    return matrix.astype(np.float32).toarray()


def as_list(values: Any, name: str) -> list[Any]:
    """One value for each example, from a list, an array, a tensor, a series or a single column."""
    values = native(values)
    try:
        array = np.asarray(values, object if isinstance(values, pd.Series) else None)
    except (ValueError, TypeError) as error:
        raise CausalShiftError(f"{name} needs one value for each example: {error}") from error
    if array.ndim not in (1, 2) or array.shape[1:] not in ((), (1,)):
        what = f"has the shape {list(array.shape)}" if array.ndim else f"is {type(values).__name__}"
        raise CausalShiftError(f"{name} {what}, and needs one value for each example.")
    if array.dtype.kind in "mM":
        return pd.Series(array.reshape(-1)).tolist()
    if isinstance(values, list) and array.ndim == 1:  # an array would make texts of a mix of texts and numbers
        return [each.item() if isinstance(each, np.ndarray) else each for each in values]
    return array.reshape(-1).tolist()


def as_labels(values: Any, name: str = "y") -> list[Any]:
    """One-hot rows give their column's name, or its number from 0."""
    values = native(values)
    if isinstance(values, list) and values and isinstance(values[0], list | np.ndarray):
        values = pd.DataFrame(values)
    if getattr(values, "ndim", 1) != 2 or values.shape[1] < 2:
        return as_list(values, name)
    frame = pd.DataFrame(values)
    ticks = frame.to_numpy() == 1
    if not (frame.isin([0, 1]).all(axis=None) and (ticks.sum(1) == 1).all()):
        raise CausalShiftError(
            f"{name} has the shape {list(frame.shape)}, and is not one-hot. Give one label for each example: one of "
            f"its columns, or {name}.argmax(1). To audit several labels an example, say task='multilabel'."
        )
    return frame.columns[ticks.argmax(1)].tolist()
