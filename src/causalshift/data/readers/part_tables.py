"""The table of texts or inputs in a file, or in a folder that has one for each part: train.csv beside test.csv."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from causalshift.config.data import Columns, DataOptions
from causalshift.data.examples import Table, refuse_many_rows
from causalshift.data.names import encodable, fold, part_of
from causalshift.data.readers.columns import column_key, find_column, with_gold_label, with_likely_texts
from causalshift.data.readers.folders import visible_files
from causalshift.data.readers.label_choice import label_flag
from causalshift.data.readers.locating import part_in_path
from causalshift.data.readers.numerals import MISSING
from causalshift.data.readers.parquet import MAX_PARQUET_BYTES, opened, read_schema, read_shards
from causalshift.data.readers.tables import OTHER_TEXT, PARQUET, ending_in, open_table, suffix_of, the_one
from causalshift.data.readers.text_files import WORKBOOKS
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

# A folder's tables are those of the first of these forms that it has.
FORMS = ((".csv", ".tsv", ".jsonl", ".ndjson"), WORKBOOKS, (*OTHER_TEXT, ".txt"), (".json",))
_NO_DATA = re.compile(r".*submission.*|(readme|licen[sc]e|citation|changelog|requirements)\b.*", re.IGNORECASE)


def data_files(source: Path) -> list[Path]:
    """The file itself; or a folder's Parquet shards, or else the tables at its top or in the folders of its parts."""
    if not source.is_dir():
        return [source]
    files = visible_files(source)
    files = [file for file in files if not _NO_DATA.fullmatch(file[-1])] or files
    if shards := ending_in(source, files, PARQUET):
        return shards
    top = [source / file[0] for file in files if len(file) == 1]
    inside = [source.joinpath(*file) for file in files if len(file) == 2 and part_in_path(file)]
    for near, form in ((near, form) for near in (top, inside) for form in FORMS):
        if found := [file for file in near if suffix_of(file) in form]:
            return found
    raise CausalShiftError(f"There is no table in {source}, such as a CSV, TSV, JSONL, ARFF or Parquet file.")


def by_part(source: Path, files: list[Path]) -> dict[str | None, list[Path]]:
    """One table with no part, beside one for testing and none for training, is the training table."""
    parts: dict[str | None, list[Path]] = {}
    for file in files:
        parts.setdefault(part_of(file.name)[1] or part_in_path(file.relative_to(source).parts), []).append(file)
    if "train" not in parts and "test" in parts and len(parts.get(None, ())) == 1:
        parts["train"] = parts.pop(None)
    return parts


def open_examples(source: Path, options: DataOptions, texts: bool, labelled: bool) -> tuple[Table, str, DataOptions]:
    """The table, its format in words, and the options with the columns that only its contents could tell."""
    files = data_files(source)
    parts = by_part(source, files) if labelled and len(files) > 1 else {}
    if "train" not in parts or _are_like_shards(files):
        parts = {"train": files}
    table, form = _open(source, parts.pop("train"), options, texts)
    columns = with_likely_texts(table, with_gold_label(table, options.columns), labelled) if texts else options.columns
    if strays := [file.name for file in parts.pop(None, ())]:
        table.notes.append(f"Left out {counted(len(strays), 'table')} of no part: {some(strays, 3)}.")
    others = {str(part): _open(source, own, options, texts)[0] for part, own in parts.items()}
    if others:
        columns = _with_withheld_label(table, others, columns)
        table = _joined(source, table, others, columns)
    return table, form, options.model_copy(update={"columns": columns})


def _are_like_shards(files: list[Path]) -> bool:
    def names(file: Path) -> frozenset[str]:
        with opened(file) as shard:
            return frozenset(shard.schema_arrow.names)

    return suffix_of(files[0]) in PARQUET and len(set(map(names, files))) == 1


def _open(source: Path, files: list[Path], options: DataOptions, texts: bool) -> tuple[Table, str]:
    if files[0].suffix.lower() in PARQUET:
        schema = read_schema(source, files, MAX_PARQUET_BYTES)
        return read_shards(source, files, schema, options.columns), counted(len(files), "Parquet file")
    table, form = open_table(the_one(files, source), options.columns, texts, options.encoding, any_header=True)
    for place, fault in () if texts else table.faults.items():
        raise CausalShiftError(f"{table.source}, {place}: {fault}.")
    return table, form


def _lacking(train: Table, other: Table) -> list[str]:
    keys = set(map(column_key, other.cells))
    return [name for name in train.cells if column_key(name) not in keys]


def _with_withheld_label(train: Table, others: dict[str, Table], columns: Columns) -> Columns:
    """Where no column has a label's name, it is the only one that the test table lacks."""
    if "test" not in others or train.numbered or columns.label or find_column("label", train.cells, columns):
        return columns
    if len(lacking := _lacking(train, others["test"])) != 1:
        return columns
    train.notes.append(f"The label is taken to be {lacking[0]!r}, the only column that the test table lacks.")
    return columns.model_copy(update={"label": lacking[0]})


def _joined(source: Path, train: Table, others: dict[str, Table], columns: Columns) -> Table:
    """The labelled parts under the training table's columns, with a column for the split unless they have one."""
    label, kept = find_column("label", train.cells, columns), {"train": train}
    spellings = {column_key(name): name for name in train.cells}
    for part, table in others.items():
        lacking, name = _lacking(train, table), _name(table, source) or f"the {part} shards"
        cells = table.cells.rename(columns=lambda each: spellings.get(column_key(each), each))
        withheld = lacking if table.numbered or not label else label in lacking
        if withheld or (label and set(map(fold, cells[label].unique())) <= set(MISSING)):
            train.notes.append(f"Left out {name} ({counted(len(cells), 'row')}), which has no labels.")
        elif lacking:
            hint = f" If that is the label, give {label_flag(lacking[0])}." * (len(lacking) == 1)
            raise CausalShiftError(
                f"In {source}, {name} lacks {some(lacking)}, which the training table has.{hint} To read one table "
                "alone, name it in place of the folder."
            )
        else:
            kept[part] = replace(table, cells=cells[list(train.cells)])
            train.notes += [note for note in table.notes if note not in train.notes]
            if extra := [each for each in cells if each not in train.cells]:
                train.notes.append(f"Left out {some(extra)} of {name}, which the training table lacks.")
    if len(kept) == 1:
        return train
    frames, faults = [], dict[str, str]()
    for part, table in kept.items():
        prefix = _name(table, source)
        places = {place: f"{prefix} {place}".strip() for place in table.cells.index}
        cells = table.cells if find_column("split", table.cells, columns) else table.cells.assign(split=part)
        frames.append(cells.rename(index=places))
        faults |= {places[place]: fault for place, fault in table.faults.items()}
    refuse_many_rows(sum(map(len, frames)), source)
    return replace(train, source=source, cells=pd.concat(frames), faults=faults)


def _name(table: Table, folder: Path) -> str:
    """Shards have none, since their rows' places name them."""
    return "" if table.source == folder else encodable(table.source.relative_to(folder).as_posix())
