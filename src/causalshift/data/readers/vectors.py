"""Embeddings in a .npy, .npz or Parquet file, and the table that labels them. Nothing is ever unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from causalshift.config.data import AUDIT_ONLY, AuditedData, Columns, DataOptions
from causalshift.data.examples import Examples, Table, refuse_many_rows, unlabelled
from causalshift.data.names import encodable, tidy
from causalshift.data.readers.columns import MissingColumn, find_column, interpret
from causalshift.data.readers.parquet import opened, read_schema, read_shards
from causalshift.data.readers.paths import existing
from causalshift.data.readers.tables import PARQUET, TABLES, open_table, tables_in
from causalshift.data.readers.targets import refuse_many_labels
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

ARRAYS = (".npy", ".npz")
MAX_WIDTH, MAX_VALUES, MAX_BYTES = 2**16, 2**29, 2**32
# Sums of squares must stay within float32.
LARGEST = 1e15


def read_vectors(source: Path, options: DataOptions, labelled: bool) -> Examples:
    """The labels are in `options.labels`, or else among the file's own columns."""
    own_table, labels = labelled and not options.labels, list[str]()
    if parquet := source.suffix.lower() not in ARRAYS:
        vectors, table, files = _from_parquet(source, options.columns)
    else:
        (vectors, table, labels), files = _from_numpy(source, options, own_table), [source]
    examples = vector_examples(vectors, str(source))
    examples.files = files
    if labelled:
        if options.labels:
            files += tables_in(given := existing(options.labels, "data.labels"))
            if given.suffix.lower() == ".npy":
                table, labels = _labels_from_numpy(given, options)
            else:
                table = open_table(given, options.columns, encoding=options.encoding)[0]
        elif not parquet and table.cells.empty:
            beside = next((file for kind in TABLES if (file := source.with_suffix(kind)).is_file()), "TABLE")
            raise CausalShiftError(
                f"{source} holds no labels. Name a table with a row for each vector: --labels {beside}, or data.labels."
            )
        for place, fault in table.faults.items():
            raise CausalShiftError(f"{table.source}, {place}: {fault}.")
        if len(table.cells) != len(vectors):
            raise CausalShiftError(
                f"{source} has {counted(len(vectors), 'row')}, and {table.source} has {len(table.cells):,} under its "
                "header. The table needs a row for each vector, in the same order."
            )
        if isinstance(options, AuditedData) and not options.targets:
            options = options.model_copy(update={"targets": labels})
        rows, reading = interpret(table, options)
        examples.rows = rows.reset_index(drop=True).assign(id=examples.locations)
        examples.layout += f", {reading} in {encodable(table.source.name)}"
        examples.notes, examples.columns, examples.roles = table.notes, list(table.cells), table.roles
        examples.questions = table.questions
    return examples


def vector_examples(vectors: np.ndarray, name: str) -> Examples:
    """Unlabelled examples from an array [n, d] of finite numbers."""
    _check_form(vectors.shape, vectors.dtype, name)
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(vectors, "<f4")
    if len(faulty := np.flatnonzero(~(np.maximum(values.max(1), -values.min(1)) <= LARGEST))):
        row, column = faulty[0], int((~(np.abs(values[faulty[0]]) <= LARGEST)).argmax())
        first = float(vectors[row, column])
        what = "NaN" if np.isnan(first) else "infinity" if np.isinf(first) else f"a number over {LARGEST:g} in size"
        raise CausalShiftError(
            f"{name} holds {what} at row {row + 1}, column {column + 1}, counting from 1. Mend or remove "
            f"{counted(len(faulty), 'row')} with such values."
        )
    examples = unlabelled([f"row {number}" for number in range(1, len(values) + 1)], lambda: iter(values))
    return replace(examples, layout=f"embeddings of {counted(values.shape[1], 'column')}")


def vector_columns(schema: pa.Schema) -> list[str]:
    """The columns that hold lists of numbers."""
    lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    inner = {field.name: field.type.value_type for field in schema if isinstance(field.type, lists)}
    return [name for name, kind in inner.items() if pa.types.is_floating(kind) or pa.types.is_integer(kind)]


def _check_form(shape: tuple[int, ...], dtype: np.dtype, name: str) -> None:
    if dtype.kind not in "fiub":
        raise CausalShiftError(f"{name} holds values of the type {dtype}, and embeddings are real numbers.")
    if len(shape) != 2 or min(shape) < 1:
        raise CausalShiftError(
            f"{name} has the shape {list(shape)}, and embeddings need [rows, columns], with a row for each example."
        )
    refuse_many_rows(shape[0], Path(name))
    if shape[1] > MAX_WIDTH or math.prod(shape) > MAX_VALUES:
        raise CausalShiftError(
            f"{name} has the shape {list(shape)}, past the limit of {MAX_WIDTH:,} columns or {MAX_VALUES:,} values."
        )


def _the_vectors(names: list[str], columns: Columns, source: Path, what: str) -> str:
    if found := find_column("vector", names, columns) or (len(names) == 1 and not columns.vector and names[0]):
        return found
    if not names:
        raise CausalShiftError(f"{source} has no {what}.")
    raise MissingColumn(
        f"{source} has {some(names)} as {what}. Name one with data.columns.vector, or --column vector=NAME.", "vector"
    )


def _header(stream: IO[bytes], name: str) -> tuple[tuple[int, ...], np.dtype]:
    """An array's shape and type, before any of it is read."""
    first = np.lib.format.read_magic(stream) == (1, 0)
    shape, _, dtype = (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise CausalShiftError(
            f"{name} is a pickled array, which could run code and is never opened. Save plain numbers, as in "
            "np.save(path, np.stack(rows).astype('float32')), and labels as text in a table."
        )
    return shape, dtype


@contextmanager
def _numpy_file(source: Path) -> Iterator[IO[bytes]]:
    try:
        with source.open("rb") as stream:
            yield stream
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise CausalShiftError(
            f"{source} is cut short, or not a file that NumPy saved ({error}). A pickled one is never opened."
        ) from error


def _from_numpy(source: Path, options: DataOptions, with_table: bool) -> tuple[np.ndarray, Table, list[str]]:
    """An archive's other arrays with a value for each row are its table. Its columns from a 2-D `y` come last."""
    with _numpy_file(source) as stream:
        if source.suffix.lower() == ".npy":
            _check_form(*_header(stream, str(source)), str(source))
            return np.load(source, mmap_mode="r", allow_pickle=False), Table(source, pd.DataFrame()), []
        with np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            assert arrays.zip is not None
            forms = {name: _header(arrays.zip.open(f"{name}.npy"), f"{name!r} in {source}") for name in arrays}
            grids = [name for name, (shape, _) in forms.items() if len(shape) > 1]
            label = _label_grid(grids, options)
            grids = [name for name in grids or forms if name != label]
            name = _the_vectors(grids, options.columns, source, "arrays of vectors")
            _check_form(*forms[name], f"{name!r} in {source}")
            others = [other for other, (shape, _) in forms.items() if with_table and len(shape) == 1]
            if with_table and label:
                _check_labels(forms[label][0], f"{label!r} in {source}", options)
                others.append(label)
            if uneven := [other for other in others if forms[other][0][0] != forms[name][0][0]]:
                others = [other for other in others if other not in uneven] or uneven[:1]
            return arrays[name], *_table_of({other: arrays[other] for other in others}, source)


def _label_grid(grids: list[str], options: DataOptions) -> str | None:
    """The 2-D array that holds an audit's targets. The label that was named may be one of its columns, such as y1."""
    if options.task not in AUDIT_ONLY:
        return None
    return find_column("label", grids, options.columns) or find_column("label", grids, Columns())


def _labels_from_numpy(source: Path, options: DataOptions) -> tuple[Table, list[str]]:
    with _numpy_file(source) as stream:
        _check_labels(_header(stream, str(source))[0], str(source), options)
        return _table_of({"y": np.load(source, mmap_mode="r", allow_pickle=False)}, source)


def _check_labels(shape: tuple[int, ...], name: str, options: DataOptions) -> None:
    several = len(shape) == 2 and shape[1] > 1
    if len(shape) not in (1, 2) or (several and options.task not in AUDIT_ONLY):
        raise CausalShiftError(
            f"{name} has the shape {list(shape)}, and needs one label for each row. `causalshift audit --task "
            "multilabel` takes [rows, labels]."
        )
    refuse_many_rows(shape[0], Path(name))
    refuse_many_labels(math.prod(shape[1:]))


def _table_of(arrays: Mapping[str, np.ndarray], source: Path) -> tuple[Table, list[str]]:
    """With the columns of any 2-D array. Those of `y` are y0, y1 and so on, unless it has one."""
    columns, spread = {}, []
    for name, values in arrays.items():
        if values.ndim == 1:
            columns[tidy(name)] = values
        else:
            spread = [tidy(name)] if values.shape[1] == 1 else [f"{tidy(name)}{at}" for at in range(values.shape[1])]
            columns |= dict(zip(spread, values.T, strict=True))
    cells = pd.DataFrame({name: values.astype(str) for name, values in columns.items()}, dtype=str)
    return Table(source, cells.replace("nan", "").rename(index=lambda row: f"row {row + 1}")), spread


def _from_parquet(source: Path, columns: Columns) -> tuple[np.ndarray, Table, list[Path]]:
    shards = tables_in(source)
    if shards[0].suffix.lower() not in PARQUET:
        raise CausalShiftError(f"{source} is not a .npy, .npz or Parquet file, which embeddings must be.")
    schema = read_schema(source, shards, MAX_BYTES)
    name, parts = (
        _the_vectors(vector_columns(schema), columns, source, "columns of lists of numbers"),
        list[np.ndarray](),
    )
    for shard in shards:
        with opened(shard) as file:
            if sum(part.size for part in parts) + _values_in(file, name) > MAX_VALUES:
                raise CausalShiftError(f"{source} holds more than the limit of {MAX_VALUES:,} values. Use a sample.")
            column = file.read([name]).column(0).cast(pa.large_list(pa.float64()), safe=False).combine_chunks()
        lengths = column.value_lengths().fill_null(0).to_numpy()
        width = parts[0].shape[1] if parts else lengths.max(initial=0)
        if len(odd := np.flatnonzero(lengths != width)):
            raise CausalShiftError(
                f"{shard}, row {odd[0] + 1}: {name!r} has {counted(lengths[odd[0]], 'value')}, and other rows have "
                f"{width:,}. Every vector needs the same shape."
            )
        parts += [column.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)] if width else []
    table = read_shards(source, shards, schema.remove(schema.get_field_index(name)), columns)
    return np.concatenate(parts or [np.empty((0, 0))]), table, shards


def _values_in(file: pq.ParquetFile, name: str) -> int:
    """From the footer: a few compressed bytes can stand for very many."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = (group.column(place) for group in groups for place in range(group.num_columns))
    return sum(chunk.num_values for chunk in chunks if chunk.path_in_schema.startswith(f"{name}."))
