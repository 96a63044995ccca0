"""Parquet files: tables, manifests, and Hugging Face's shards that hold the images themselves."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from causalshift.config.data import Columns, DataOptions
from causalshift.data.examples import Examples, Table, refuse_many_rows
from causalshift.data.names import PARTS, encodable, fold, tidy
from causalshift.data.readers.columns import find_column, interpret
from causalshift.data.readers.lists import part_in_name
from causalshift.data.readers.manifests import read_manifest
from causalshift.data.readers.paths import existing
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

BATCH = 16
BUFFER = 2**20
NO_CLASS = "-1"
MAX_PARQUET_BYTES = 2**31


def read_schema(source: Path, shards: list[Path], most_bytes: float = math.inf) -> pa.Schema:
    """The columns of one file or of a folder of shards, having checked their size."""
    schemas, total, unpacked = [], 0, 0
    for shard in shards:
        with opened(shard) as file:
            schemas.append(file.schema_arrow)
            total += file.metadata.num_rows
            unpacked += sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        if unpacked > most_bytes:
            raise CausalShiftError(f"{source} holds more than the limit of {most_bytes // 2**30} GB. Use a sample.")
        refuse_many_rows(total, source)
        refuse_odd_columns(schemas[-1], shard, schemas[0], shards[0])
    return schemas[0]


def read_shards(
    source: Path, shards: list[Path], schema: pa.Schema, columns: Columns, inputs: str | None = None
) -> Table:
    """The plain columns, as text. The column of `inputs` is not read: its cells hold any file names that it has."""
    folder = source if source.is_dir() else source.parent
    nested = [field.name for field in schema if not _is_plain(field.type) and field.name != inputs]
    plain = [field.name for field in schema if _is_plain(field.type) and not field.name.startswith("__index_level")]
    names = [encodable(shard.relative_to(folder).as_posix()) for shard in shards]
    frames = [_read_cells(shard, name, plain, inputs) for shard, name in zip(shards, names, strict=True)]
    if not find_column("split", plain, columns) and (parts := _parts(names)):
        frames = [frame.assign(split=part) for frame, part in zip(frames, parts, strict=True)]
    table = Table(source, pd.concat(frames), nested=nested)
    if nested:
        table.notes.append(f"Left out {counted(len(nested), 'column')} of lists, records or bytes: {some(nested)}.")
    return table


def first_rows(shard: Path, count: int) -> Table:
    """The plain columns of at most so many rows, as text."""
    with opened(shard) as file:
        plain = [field.name for field in file.schema_arrow if _is_plain(field.type)]
        batch = next(file.iter_batches(count, columns=plain), None)
        cells = {tidy(name): _text(batch[name], None) if batch else [] for name in plain}
    return Table(shard, pd.DataFrame(cells, dtype=str))


def read_parquet_images(source: Path, shards: list[Path], options: DataOptions, labelled: bool) -> Examples:
    """No image's bytes are read until they are asked for."""
    folder, schema = source if source.is_dir() else source.parent, read_schema(source, shards)
    image = _image_column(schema, source, options)
    table = read_shards(source, shards, schema, options.columns, image)
    if image is None:
        examples = read_manifest(table, options, labelled, "a Parquet manifest")
        examples.files += shards
        return examples

    root = existing(options.root, "data.root") if options.root else folder
    rows, reading = interpret(table, options, image) if labelled else (pd.DataFrame(index=table.cells.index), "")
    # The stored file name cannot be the id: it is often missing, or the same in every class.
    ids = [f"{place} ({name})" if name else place for place, name in table.cells[image].items()]
    rows.insert(0, "id", ids)
    return Examples(
        rows.reset_index(drop=True),
        [str(folder / name) for name in ids],
        lambda: (each for shard in shards for each in _images(shard, image, root)),
        [*shards, *_outside_files(table.cells[image], root)],
        ", ".join(filter(None, (f"{counted(len(shards), 'Parquet file')}, with images in {image!r}", reading))),
        table.notes,
        list(table.cells),
        roles=table.roles,
        questions=table.questions,
    )


def image_holders(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if _is_bytes(field.type) or _has_field(field.type, "bytes")]


@contextmanager
def opened(shard: Path) -> Iterator[pq.ParquetFile]:
    """Without a buffer size, Arrow reads a whole row group's column at once, which may be all the images."""
    try:
        with shard.open("rb") as stream:
            yield pq.ParquetFile(stream, buffer_size=BUFFER, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise CausalShiftError(
            f"Cannot read {shard} as Parquet: {error} It may be cut short, or a Git LFS pointer."
        ) from error


def refuse_odd_columns(schema: pa.Schema, shard: Path, first: pa.Schema, first_shard: Path) -> None:
    if len(set(map(fold, schema.names))) < len(schema.names):
        raise CausalShiftError(f"{shard} has two columns of one name among {some(schema.names, 30)}. Rename one.")
    if differing := sorted(set(schema.names) ^ set(first.names)):
        raise CausalShiftError(
            f"{shard} and {first_shard} differ in the columns {some(differing)}. Keep one data set in a folder."
        )


def _is_bytes(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind))


def _is_plain(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or _is_bytes(kind) or isinstance(kind, pa.BaseExtensionType))


def _has_field(kind: pa.DataType, name: str) -> bool:
    return bool(pa.types.is_struct(kind) and kind.get_field_index(name) >= 0)


def _image_column(schema: pa.Schema, source: Path, options: DataOptions) -> str | None:
    """The column that holds images, or None for a manifest of paths."""
    holders = image_holders(schema)
    if found := find_column("path", holders, options.columns):
        return found
    if options.columns.path or not holders or find_column("path", schema.names, options.columns):
        return None
    if len(holders) > 1:
        raise CausalShiftError(f"{source} has images in {some(holders)}. Name one with data.columns.path.")
    return str(holders[0])


def _read_cells(shard: Path, name: str, plain: list[str], image: str | None) -> pd.DataFrame:
    with opened(shard) as file:
        stored, classes = file.read(plain), _class_names(file.schema_arrow)
        cells = {tidy(column): _text(stored[column], classes.get(column)) for column in plain}
        if image and _has_field(file.schema_arrow.field(image).type, "path"):
            cells[image] = _text(file.read([f"{image}.path"]).flatten().column(0), None)
        elif image:
            cells[image] = [""] * file.metadata.num_rows
        return pd.DataFrame(cells, index=[f"{name} row {row}" for row in range(file.metadata.num_rows)], dtype=str)


def _text(values: pa.ChunkedArray, classes: dict[str, str] | None) -> list[str]:
    texts = [(text or "").strip() for text in values.cast(pa.large_string()).to_pylist()]
    if pa.types.is_floating(values.type):
        texts = ["" if text == "nan" else text for text in texts]
    return [classes.get(text, text) for text in texts] if classes else texts


def _class_names(schema: pa.Schema) -> dict[str, dict[str, str]]:
    """For each ClassLabel column, its names by number. Each shard carries its own."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return {
            column: {NO_CLASS: ""} | {str(number): str(name) for number, name in enumerate(feature["names"])}
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}


def _parts(names: list[str]) -> list[str] | None:
    """Each shard's part, from train-00000-of-00002.parquet or train/0000.parquet. None when no name has one."""
    parts = []
    for path in map(Path, names):
        prefix, part = part_in_name(path.stem)
        parts.append(part or PARTS.get(fold(path.parent.name)) or prefix.split("-")[0])
    return parts if set(parts) & set(PARTS.values()) else None


def _outside_files(names: pd.Series, root: Path) -> list[Path]:
    """A row with no bytes points to a file, whose changes must be noticed too."""
    return [root / name for name in names.unique().tolist() if name and os.path.isfile(root / name)]  # noqa: PTH113


def _images(shard: Path, column: str, root: Path) -> Iterator[Path | bytes]:
    with opened(shard) as file:
        for batch in file.iter_batches(BATCH, columns=[column], use_threads=False):
            for value in batch.column(0).to_pylist():
                if isinstance(value, dict):
                    value = value["bytes"] or (value.get("path") and root / value["path"])
                yield value or b""
