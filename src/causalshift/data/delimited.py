"""Read a CSV or TSV file as people save it, into a table of text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from causalshift.config.data import Columns
from causalshift.data.columns import USUAL, candidates, column_key
from causalshift.data.examples import Table, refuse_many_rows
from causalshift.data.folders import is_image
from causalshift.data.names import counted, tidy
from causalshift.errors import CausalShiftError

MAX_TEXT_BYTES = 2**29
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30


@dataclass(frozen=True)
class Heading:
    """The header's place among the lines, from 0, and how many of its names have a meaning."""

    line: int
    separator: str
    known: int


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise CausalShiftError(f"{path} is larger than the limit of {MAX_TEXT_BYTES // 2**20} MB. Use Parquet.")
    match = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise CausalShiftError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return str(match)


def find_heading(text: str, columns: Columns) -> Heading:
    """The line and separator that give the most known names, then the most cells. What is above is a title."""
    known = {key for role in USUAL for key in candidates(role, columns)}
    best, heading = (0, 0), Heading(0, ",", 0)
    for number, line in enumerate(islice(io.StringIO(text, newline=""), HEADER_WITHIN)):
        # A line that names an image is data, even if its class is called "image".
        if line.lower().lstrip('"').startswith("sep=") or _names_an_image(line):
            continue
        for separator in SEPARATORS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            keys = [key for cell in cells if (key := column_key(cell))]
            score = (len(known.intersection(keys)), len(keys))
            if score > best:
                best, heading = score, Heading(number, separator, score[0])
    return heading


def read_delimited(path: Path, text: str, heading: Heading) -> Table:
    """The rows under the header, without empty rows and repeats of the header."""
    refuse_many_rows(max(text.count("\n"), text.count("\r")) - HEADER_WITHIN, path)
    records = _records(path, text, heading)
    _, names = next(records, (0, []))
    header = [tidy(name) for name in names]
    if not header:
        raise CausalShiftError(f"{path} is empty.")
    if not heading.known and _names_an_image("".join(islice(io.StringIO(text, newline=""), heading.line + 1))):
        raise CausalShiftError(f"{path} has no header. Add a first line that names the columns, such as path,label.")
    while not header[-1] and len(header) > 1:
        header.pop()
    rows, short = {}, []
    for line, cells in records:
        if any(cells[len(header) :]):
            raise CausalShiftError(
                f"{path}, line {line} has {len(cells)} cells, and the header names {len(header)}. Put double quotes "
                f"around a value that holds {heading.separator!r}, or name the extra column."
            )
        if len(cells) < len(header):
            short.append(line)
        if tidy(cells[0]) != header[0] or [tidy(cell) for cell in cells[: len(header)]] != header:
            rows[f"line {line}"] = cells[: len(header)] + [""] * (len(header) - len(cells))
    table = Table(path, pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=str))
    if short:
        table.notes.append(
            f"{path.name} has {counted(len(short), 'row')} shorter than the header, the first at line {short[0]}. "
            "The cells that are missing were taken to be the last ones, and empty."
        )
    return _one_column_a_name(table)


def _names_an_image(text: str) -> bool:
    return any(map(is_image, re.split(rf'[{SEPARATORS}\s"]', text)))


def _records(path: Path, text: str, heading: Heading) -> Iterator[tuple[int, list[str]]]:
    """From the header on, each record that is not empty, and the line on which it starts."""
    lines = islice(io.StringIO(text, newline=""), heading.line, None)
    # Without `strict`, one stray quote swallows the rest of the file into a cell.
    reader = csv.reader(lines, delimiter=heading.separator, skipinitialspace=True, strict=True)
    start = heading.line + 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield start, cells
            start = heading.line + reader.line_num + 1
    except csv.Error as error:
        raise CausalShiftError(
            f"{path}, line {start}: a value opens with a double quote and does not end with one ({error})."
        ) from error


def _one_column_a_name(table: Table) -> Table:
    kept: dict[str, pd.Series] = {}
    for number, name in enumerate(table.cells.columns):
        values = table.cells.iloc[:, number]
        if not name:
            if (values != "").any():
                table.notes.append(f"Left out column {number + 1} of {table.source.name}, which has no name.")
        elif not kept.setdefault(name.casefold(), values).equals(values):
            raise CausalShiftError(f"{table.source} has two different columns called {name!r}. Rename one.")
    table.cells = pd.DataFrame({values.name: values for values in kept.values()}, index=table.cells.index)
    return table
