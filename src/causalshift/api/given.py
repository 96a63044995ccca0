"""What a Python caller hands over, as the examples that a file would give."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from causalshift.config.data import Columns, DataOptions
from causalshift.data.examples import Examples, refuse_many_rows
from causalshift.data.listing import with_one_spelling
from causalshift.data.readers.columns import column_key, interpret, usual_fields
from causalshift.data.readers.folders import is_image
from causalshift.data.readers.records import frame_table, read_records
from causalshift.data.readers.vectors import vector_examples
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.kinds.registry import kind_named
from causalshift.words import counted

# A data frame with more columns than this, all of them floats, is taken for an array.
WIDEST_TABLE = 64
FORMS = "an array [rows, columns], a data frame, or a list of image paths, images or texts"


def as_list(values: Any, name: str) -> list[Any]:
    """One value for each example, from a list, an array, a tensor, a series or a single column."""
    try:
        array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except (ValueError, TypeError) as error:
        raise CausalShiftError(f"{name} needs one value for each example: {error}") from error
    if array.ndim not in (1, 2) or array.shape[1:] not in ((), (1,)):
        what = f"has the shape {list(array.shape)}" if array.ndim else f"is {type(values).__name__}"
        raise CausalShiftError(f"{name} {what}, and needs one value for each example.")
    return list(values) if isinstance(values, list) and array.ndim == 1 else array.reshape(-1).tolist()


def is_array(frame: pd.DataFrame, array_kind: str | None) -> bool:
    """Whether a frame is read as the array of its numbers."""
    wide = frame.shape[1] > WIDEST_TABLE and all(map(pd.api.types.is_float_dtype, frame.dtypes))
    return array_kind == "embeddings" or (wide and not array_kind)


def labelled_examples(
    inputs: Any, labels: Any, metadata: Any, size: int, array_kind: str | None
) -> tuple[Kind, Examples]:
    """Columns of `metadata` that are called domain, split or together have those roles."""
    own_name = getattr(labels, "name", None)
    name, inputs = _recognised(inputs, array_kind)
    refuse_many_rows(len(inputs), Path("X"))
    if len(labels := as_list(labels, "y")) != len(inputs):
        raise CausalShiftError(f"X has {counted(len(inputs), 'example')}, and y has {counted(len(labels), 'label')}.")
    known = _metadata(metadata, len(inputs))
    options = DataOptions(source="X", size=size, columns=Columns(label="label"), holdout=())
    if name == "table":
        own = inputs.reset_index(drop=True)
        known = known.drop(columns=[each for each in known if each in own])
        table = frame_table(_with_labels(pd.concat([own, known], axis=1), labels, own_name), "X")
        options = options.model_copy(update={"unused": [each for each in map(str, known) if each in table.cells]})
        kind = kind_named(name).of(options)
        examples = read_records(table, options, True, ())
        return kind.fitted(examples, options), with_one_spelling(examples)
    kind = kind_named(name).of(options)
    if kind.reads_text:
        first = inputs.iloc[0] if isinstance(inputs, pd.DataFrame) else inputs[0]
        fields = usual_fields(map(str, inputs)) if isinstance(inputs, pd.DataFrame) else ("text", "pair")
        kind = kind.model_copy(update={"fields": fields[: 1 if isinstance(first, str) else 2]})
    try:
        examples = vector_examples(inputs, "X") if name == "embeddings" else kind.gather(inputs, _refuse_folder)
    except TypeError as error:
        raise CausalShiftError(f"X mixes kinds of example. {error}.") from error
    rows = interpret(frame_table(_with_labels(known, labels, own_name), "y"), options)[0].reset_index(drop=True)
    examples = replace(examples, rows=rows.assign(id=examples.rows["id"]), fields=kind.fields)
    return kind.fitted(examples, options), with_one_spelling(examples)


def _recognised(inputs: Any, array_kind: str | None) -> tuple[str, Any]:
    """The name of their kind, and the inputs in a form that it takes."""
    inputs = inputs.detach().cpu().numpy() if hasattr(inputs, "detach") else inputs
    if isinstance(inputs, pd.DataFrame) and len(inputs):
        if usual_fields(map(str, inputs)) and not array_kind:
            return "text", inputs
        if is_array(inputs, array_kind):
            return "embeddings", inputs.to_numpy()
        if inputs.shape[1] != 1 or not isinstance(inputs.iloc[0, 0], str | os.PathLike):
            return "table", inputs
        inputs = inputs.iloc[:, 0]
    if not isinstance(inputs, np.ndarray | pd.Series | pd.Index | pd.DataFrame | list | tuple):
        raise CausalShiftError(f"X is {type(inputs).__name__}, and must be {FORMS}.")
    if not getattr(inputs, "ndim", 1) or not len(inputs):
        raise CausalShiftError("X holds no examples.")
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind in "fiub" and inputs.ndim <= 2:
        return "embeddings", inputs
    first = (inputs := list(inputs))[0]
    if isinstance(first, bytes | os.PathLike | Image.Image) or getattr(first, "ndim", 0) > 1:
        return "images", inputs
    if isinstance(first, str):
        return "images" if is_image(first) and all(map(is_image, map(str, inputs))) else "text", inputs
    if isinstance(first, tuple | list | np.ndarray) and len(first) == 2 and isinstance(first[0], str):
        return "text", inputs
    try:
        return "embeddings", np.array(inputs, np.float32)
    except (ValueError, TypeError) as error:
        raise CausalShiftError(f"X must be {FORMS}: {error}") from error


def _metadata(metadata: Any, count: int) -> pd.DataFrame:
    if metadata is None:
        return pd.DataFrame(index=range(count))
    if isinstance(metadata, Mapping):
        columns = {name: pd.Series(as_list(values, f"metadata[{name!r}]")) for name, values in metadata.items()}
    elif isinstance(metadata, pd.DataFrame | pd.Series):
        columns = dict(pd.DataFrame(metadata).reset_index(drop=True).items())
    else:
        raise CausalShiftError(f"metadata is {type(metadata).__name__}, and must be a data frame or a dict of columns.")
    for name, values in columns.items():
        if len(values) != count:
            raise CausalShiftError(f"X has {counted(count, 'example')}, and metadata[{name!r}] has {len(values):,}.")
    return pd.DataFrame(columns, index=range(count))


def _with_labels(frame: pd.DataFrame, labels: list[Any], own_name: Any) -> pd.DataFrame:
    """The labels' own column is left out. A copy under another name stays, and is reported as a leak."""
    given = pd.Series(labels, dtype=object)
    named = [name for name in frame if name == own_name or column_key(str(name)) == "label"]
    frame = frame.drop(columns=[name for name in named if frame[name].astype(str).equals(given.astype(str))])
    if taken := [name for name in frame if column_key(str(name)) == "label"]:
        raise CausalShiftError(f"The column {taken[0]!r} differs from y. Rename it, or leave it out.")
    return frame.assign(label=given)


def _refuse_folder(path: Path) -> Examples:
    raise CausalShiftError(f"X holds {path}, which is not an image file.")
