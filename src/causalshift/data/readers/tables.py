"""Find a table, and open it whatever its format."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from causalshift.config.data import Columns
from causalshift.data.examples import Table
from causalshift.data.names import fold
from causalshift.data.readers.arff import is_arff, read_arff
from causalshift.data.readers.columns import header_keys
from causalshift.data.readers.delimited import SEPARATORS, find_heading, read_delimited
from causalshift.data.readers.fasttext import is_fasttext, read_fasttext
from causalshift.data.readers.folders import Relative, is_image, visible_files
from causalshift.data.readers.header_row import true_heading
from causalshift.data.readers.jsonl import read_jsonl
from causalshift.data.readers.parquet import MAX_PARQUET_BYTES, read_schema, read_shards
from causalshift.data.readers.text_files import WORKBOOKS, read_text
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

DELIMITED = (".csv", ".tsv", *WORKBOOKS)
PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson", ".json")
TABLES = (*DELIMITED, *JSON_LINES, *PARQUET)
LISTS = (".txt", ".lst", ".list")
OTHER_TEXT = (".arff", ".data", ".dat", ".tab", ".train", ".valid", ".val", ".dev", ".test")
MANIFESTS = tuple(stem + suffix for stem in ("metadata", "manifest") for suffix in (".csv", ".tsv", *PARQUET))
NOT_READ = {
    (".xlsb", ".xls", ".ods", ".numbers"): "a spreadsheet. Save the sheet as .xlsx or CSV UTF-8 and name that",
    (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"): "an archive. Unpack it and name what it holds",
    (".npz", ".npy"): "an array. For embeddings set data.kind and data.labels, or for a copy of MNIST data.generator",
}


def suffix_of(file: Path) -> str:
    """The suffix that says what a file is, under any .gz."""
    return Path(file.name.lower().removesuffix(".gz")).suffix or file.suffix.lower()


def tables_in(source: Path) -> list[Path]:
    """The file itself; or a folder's Parquet shards, or else the tables at its top."""
    if not source.is_dir():
        return [source]
    files = visible_files(source)
    beside = [source / file[0] for file in files if len(file) == 1]
    found = ending_in(source, files, PARQUET) or [
        file for file in beside if suffix_of(file) in (*DELIMITED, *JSON_LINES)
    ]
    if not found:
        raise CausalShiftError(f"There is no CSV, TSV, JSONL or Parquet file in {source}.")
    return [file for file in found if suffix_of(file) not in WORKBOOKS] or found


def refuse_unread(source: Path) -> None:
    suffix = (
        suffix_of(source)
        if suffix_of(source) in (*DELIMITED, *JSON_LINES, *LISTS, *OTHER_TEXT)
        else source.suffix.lower()
    )
    for suffixes, what in NOT_READ.items():
        if suffix in suffixes:
            raise CausalShiftError(f"{source} is {what}.")


def ending_in(folder: Path, files: list[Relative], suffixes: tuple[str, ...]) -> list[Path]:
    return [folder.joinpath(*file) for file in files if file[-1].lower().endswith(suffixes)]


def the_one(tables: list[Path], folder: Path) -> Path:
    if len(tables) > 1:
        raise CausalShiftError(f"{folder} has several tables: {some(file.name for file in tables)}. Name one of them.")
    return tables[0]


def open_table(
    source: Path, columns: Columns, texts: bool = False, encoding: str | None = None, *, any_header: bool = False
) -> tuple[Table, str]:
    """The table in a file or folder, and its format in words. One of `texts` keeps its malformed lines as faults.

    With `any_header`, the header may hold no known name, or be missing.
    """
    files = tables_in(source)
    if files[0].suffix.lower() in PARQUET:
        schema = read_schema(source, files, MAX_PARQUET_BYTES)
        return read_shards(source, files, schema, columns), counted(len(files), "Parquet file")
    if suffix_of(file := the_one(files, source)) in JSON_LINES:
        return read_jsonl(file, encoding), "JSON Lines"
    refuse_unread(file)
    if is_image(file.name):
        raise CausalShiftError(f"{file} is an image, where a table is needed.")
    table, form = parse_table(file, read_text(file, encoding, notes := list[str]()), columns, texts, any_header)
    table.notes[:0] = notes
    return without_total(table), form


def parse_table(file: Path, text: str, columns: Columns, texts: bool, any_header: bool) -> tuple[Table, str]:
    """ARFF, fastText's lines, or delimited text."""
    if is_arff(text):
        return read_arff(file, text), "ARFF"
    commas = suffix_of(file) in (".csv", *WORKBOOKS)
    if not commas and is_fasttext(text):
        return read_fasttext(file, text), "fastText's lines"
    # The first separator is that of a table with one column, whose cells may hold the others.
    heading = find_heading(text, columns, texts, ("" if commas else "\t") + SEPARATORS)
    if any_header:
        heading = true_heading(text, heading, columns, spaced=suffix_of(file) not in DELIMITED)
    return read_delimited(file, text, heading, header_keys(columns, texts) if texts else None), "a table"


def without_total(table: Table) -> Table:
    """A last row called Total, whose numbers are all their columns' sums, is a spreadsheet's and no example."""
    cells = table.cells
    if len(cells) > 2 and re.fullmatch(r"(grand )?totals?:?", fold(cells.iloc[-1, 0])):
        numbers = cells.iloc[:, 1:].apply(pd.to_numeric, errors="coerce")
        last = numbers.iloc[-1].dropna()
        if len(last) and np.allclose(last, numbers.iloc[:-1].sum()[last.index], rtol=1e-3):
            table.notes.append(f"Left out {table.named(cells.index[-1])}, which holds the columns' totals.")
            table.cells = cells.iloc[:-1]
    return table
