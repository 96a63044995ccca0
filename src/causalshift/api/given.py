"""What a Python caller hands over, as the examples that a file would give."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from causalshift.api.indexes import INDEX, Pairing
from causalshift.config.data import TEXT_ROLES, AuditedData, Columns, Task
from causalshift.core.column_names import names_an_id
from causalshift.data.examples import Examples, refuse_many_rows
from causalshift.data.forms import as_labels, as_list, native
from causalshift.data.listing import with_one_spelling
from causalshift.data.names import tidy
from causalshift.data.readers.columns import column_key, interpret, usual_fields
from causalshift.data.readers.folders import is_image
from causalshift.data.readers.records import categorical_columns, frame_table, read_records
from causalshift.data.readers.targets import refuse_if_numbers, ticks_of_lists
from causalshift.data.readers.vectors import vector_examples
from causalshift.data.store.prepared import TARGET
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.kinds.registry import kind_named
from causalshift.words import counted

# A data frame with more columns than this, all of them floats with no gaps, is taken for an array.
WIDEST_TABLE = 64
FORMS = "an array [rows, columns], a data frame, or a list of image paths, images or texts"


def is_array(frame: pd.DataFrame, array_kind: str | None) -> bool:
    """Whether a frame is read as the array of its numbers."""
    wide = frame.shape[1] > WIDEST_TABLE and all(map(pd.api.types.is_float_dtype, frame.dtypes))
    wide = wide and not frame.isna().any(axis=None)
    return array_kind == "embeddings" or (wide and not array_kind)


def labelled_examples(
    given: Any, labels: Any, metadata: Any, size: int, array_kind: str | None, task: Task | None
) -> tuple[Kind, Examples, Any, Pairing]:
    """With the labels in the order of X, and the pairing that puts other arguments in that order."""
    name, inputs = recognised(given, array_kind)
    refuse_many_rows(len(inputs), Path("X"))
    paired, labels = Pairing(given, len(inputs)), native(labels)
    own_name, labels = getattr(labels, "name", None), paired(labels, "y")
    if task == "multilabel":
        labels = _ticks(labels)
    else:
        labels = as_list(labels, "y") if task == "regression" else as_labels(labels)
    if len(labels) != len(inputs):
        raise CausalShiftError(f"X has {counted(len(inputs), 'example')}, and y has {counted(len(labels), 'label')}.")
    if not task:
        refuse_if_numbers(pd.Series(labels).astype(str), "y")
    targets = tuple(labels) if isinstance(labels, pd.DataFrame) else ()
    options = AuditedData(source="X", size=size, columns=Columns(label="label"), holdout=(), task=task, targets=targets)
    kind, examples = _examples(name, inputs, labels, own_name, _metadata(metadata, paired), options)
    examples.roles = examples.roles | {"label": "y" if own_name in (None, "") else str(own_name)}
    if task == "regression":
        examples.rows = examples.rows.rename(columns={f"{TARGET}label": TARGET + examples.roles["label"]})
    if isinstance(given, pd.DataFrame | pd.Series) and given.index.name:
        examples.rows[f"{INDEX}{given.index.name}"] = given.index.astype(str)
    return kind, examples, labels, paired


def _ticks(labels: Any) -> pd.DataFrame:
    """Several labels an example, from [n, L] of 0 and 1 or from a list of names for each. An array's are y0, y1, ..."""
    if isinstance(labels, pd.DataFrame):
        return labels.reset_index(drop=True).rename(
            columns=lambda name: tidy(name) if isinstance(name, str) else f"y{name}"
        )
    rows = list(labels) if np.iterable(labels) else [labels]
    if not all(isinstance(each, list | tuple | set | frozenset | np.ndarray) for each in rows):
        raise CausalShiftError("With several labels, y needs a column of 0 and 1 for each, or a list for each example.")
    if len(set(map(len, rows))) == 1 and not isinstance(rows[0], set | frozenset):
        frame = pd.DataFrame(np.array(rows))
        if (isinstance(labels, np.ndarray) and labels.ndim == 2) or frame.isin([0, 1]).all(axis=None):
            return frame.add_prefix("y")
    return ticks_of_lists(map(str, each) for each in rows)


def _examples(
    name: str, inputs: Any, labels: Any, own_name: Any, known: pd.DataFrame, options: AuditedData
) -> tuple[Kind, Examples]:
    """Columns of the `known` metadata that are called domain, split or together have those roles."""
    if name == "table":
        own = inputs.reset_index(drop=True)
        known = known.drop(columns=[each for each in known if each in own])
        table = frame_table(_with_labels(pd.concat([own, known], axis=1), labels, own_name), "X")
        options = options.model_copy(update={"unused": [each for each in map(str, known) if each in table.cells]})
        kind = kind_named(name).of(options).model_copy(update={"categorical": categorical_columns(own)})
        examples = read_records(table, options, True, ())
        return kind.fitted(examples, options), with_one_spelling(examples)
    kind = kind_named(name).of(options)
    if kind.reads_text:
        kind = kind.model_copy(update={"fields": text_fields(inputs)})
    try:
        examples = vector_examples(inputs, "X") if name == "embeddings" else kind.gather(inputs, refuse_path)
    except TypeError as error:
        raise CausalShiftError(f"X mixes kinds of example. {error}.") from error
    if isinstance(inputs, pd.DataFrame):  # predictions may be joined by an id beside the texts
        ids = [each for each in inputs if names_an_id(str(each)) and each not in known]
        known = pd.concat([known, inputs[ids].reset_index(drop=True)], axis=1)
    table = frame_table(_with_labels(known, labels, own_name), "y")
    rows = interpret(table, options)[0].reset_index(drop=True).assign(id=examples.rows["id"])
    examples = replace(examples, rows=rows, fields=kind.fields, notes=examples.notes + table.notes, roles=table.roles)
    return kind.fitted(examples, options), with_one_spelling(examples)


def recognised(inputs: Any, array_kind: str | None) -> tuple[str, Any]:
    """The name of their kind, and the inputs in a form that it takes."""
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
    if isinstance(inputs, np.ndarray) and inputs.ndim == 2 and _holds_records(inputs):
        return "table", pd.DataFrame(inputs).add_prefix("x")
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


def _holds_records(array: np.ndarray) -> bool:
    """As a frame's `values` may, with words or gaps among the numbers. Two columns of words are pairs of texts."""
    if array.dtype.kind == "f":
        return array.shape[1] <= WIDEST_TABLE and bool(np.isnan(array).any())
    return array.dtype.kind in "OU" and (array.shape[1] > 2 or not all(isinstance(each, str) for each in array[0]))


def _metadata(metadata: Any, paired: Pairing) -> pd.DataFrame:
    count, metadata = paired.count, native(metadata)
    if metadata is None:
        return pd.DataFrame(index=range(count))
    if isinstance(metadata, Mapping):
        called = {name: f"metadata[{name!r}]" for name in metadata}
        columns = {name: pd.Series(as_list(paired(metadata[name], called[name]), called[name])) for name in metadata}
    elif isinstance(metadata, pd.DataFrame | pd.Series):
        columns = dict(pd.DataFrame(paired(metadata, "metadata")).reset_index(drop=True).items())
    else:
        raise CausalShiftError(f"metadata is {type(metadata).__name__}, and must be a data frame or a dict of columns.")
    for name, values in columns.items():
        if len(values) != count:
            raise CausalShiftError(f"X has {counted(count, 'example')}, and metadata[{name!r}] has {len(values):,}.")
    return pd.DataFrame(columns, index=range(count))


def _with_labels(frame: pd.DataFrame, labels: list[Any] | pd.DataFrame, own_name: Any) -> pd.DataFrame:
    """The labels' own column is left out. A copy under another name stays, and is reported as a leak."""
    if isinstance(labels, pd.DataFrame):
        return pd.concat([frame.drop(columns=[name for name in frame if tidy(str(name)) in labels]), labels], axis=1)
    given = pd.Series(labels, dtype=object)
    named = [name for name in frame if name == own_name or column_key(str(name)) == "label"]
    frame = frame.drop(columns=[name for name in named if frame[name].astype(str).equals(given.astype(str))])
    if taken := [name for name in frame if column_key(str(name)) == "label"]:
        raise CausalShiftError(f"The column {taken[0]!r} differs from y. Rename it, or leave it out.")
    return frame.assign(label=given)


def text_fields(texts: Any) -> tuple[str, ...]:
    """Of inputs that are `recognised` as text."""
    if isinstance(texts, pd.DataFrame):
        return usual_fields(map(str, texts))
    return TEXT_ROLES[:1] if isinstance(texts[0], str) else TEXT_ROLES


def refuse_path(path: Path) -> Examples:
    """In place of listing a folder or a table that stands among examples in memory."""
    raise CausalShiftError(f"{path} is not one example, such as an image file. Give no folder or table in a list.")
