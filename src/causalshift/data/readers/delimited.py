"""Read a CSV or TSV file as people save it, into a table of text."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import pandas as pd
from charset_normalizer import from_bytes

from causalshift.config.data import Columns
from causalshift.data.examples import Table, refuse_many_rows
from causalshift.data.names import tidy
from causalshift.data.readers.columns import column_key, header_keys
from causalshift.data.readers.folders import is_image
from causalshift.errors import CausalShiftError
from causalshift.words import counted

MAX_TEXT_BYTES = 2**29
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30
START = 2**16
# A whole cell in quotes. One with both a tab and a line break is more likely rows between two stray quotes.
_QUOTED = re.compile(r"""(?<![^\t\r\n])"(?:(?:[^"\t]++|"")*+|(?:[^"\r\n]++|"")*+)"(?![^\t\r\n])""")


@dataclass(frozen=True)
class Heading:
    """The header's place among the lines, from 0, and how many of its names have a meaning."""

    line: int
    separator: str
    known: int


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz. No more than the limit is ever unpacked."""
    if path.stat().st_size > MAX_TEXT_BYTES or len(content := _first(path, MAX_TEXT_BYTES + 1)) > MAX_TEXT_BYTES:
        raise CausalShiftError(f"{path} holds more than the limit of {MAX_TEXT_BYTES // 2**20} MB. Use Parquet.")
    return content


def _first(path: Path, count: int) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            return stream.read(count)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CausalShiftError(f"{path} is cut short, damaged or not gzip: {error}.") from error


def read_start(path: Path) -> str:
    """Enough of a file to see its header. The usual column names are ASCII, so all else is dropped undecoded."""
    return _first(path, START).decode("ascii", "ignore").replace("\0", "")


def read_text(path: Path) -> str:
    matches = from_bytes(read_bytes(path), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # Its own ranking takes some short UTF-8 files for Windows-1252.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None:
        raise CausalShiftError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return str(match)


def split_line(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def top_lines(text: str, separators: str) -> Iterator[tuple[int, str, str, list[str]]]:
    """The lines that could be a header, under each separator: the line's number, itself, the separator, the cells."""
    for number, line in enumerate(islice(io.StringIO(text[: HEADER_WITHIN * START], newline=""), HEADER_WITHIN)):
        if not line.lower().lstrip('"').startswith("sep="):
            yield from ((number, line, separator, split_line(line, separator)) for separator in separators)


def find_heading(text: str, columns: Columns, texts: bool = False, separators: str = SEPARATORS) -> Heading:
    """The line and separator that give the most known names, then the most cells. What is above is a title."""
    known = header_keys(columns, texts)
    best, heading, width = (0, 0), Heading(0, separators[0], 0), 0
    for number, line, separator, cells in top_lines(text, separators):
        # A line that names an image is data, even if its class is called "image".
        keys = [key for cell in cells if (key := column_key(cell))] if texts or not names_an_image(line) else []
        # A sentence with many commas is no likelier a header for them.
        score = (len(known.intersection(keys)), min(len(keys), 1) if texts else len(keys))
        if score > best or (texts and score == best and number == heading.line and len(keys) > width):
            best, heading, width = score, Heading(number, separator, score[0]), len(keys)
    return heading


def first_line_names(text: str, columns: Columns) -> list[str]:
    """The names in the header of what may be a table of texts."""
    heading = find_heading(text, columns, texts=True)
    return next((cells for _, cells in _records(text, heading, True) if isinstance(cells, list)), [])


def read_delimited(path: Path, text: str, heading: Heading, needed: set[str] | None = None) -> Table:
    """The rows under the header, without blank lines and repeats of the header.

    A table of texts gives `needed`, the keys of the columns that a row may not lack. Its malformed lines are listed
    in the table's faults, where a manifest's stop the reading, and its rows of empty cells are kept.
    """
    refuse_many_rows(max(text.count("\n"), text.count("\r")) - HEADER_WITHIN, path)
    records = _records(text, heading, quoted=needed is None or heading.separator != "\t" or _uses_quotes(text))
    line, names = next(records, (0, []))
    if isinstance(names, str):
        raise CausalShiftError(f"{path}, line {line}: {names}.")
    header = [tidy(name) for name in names]
    if not header:
        raise CausalShiftError(f"{path} is empty.")
    if (
        needed is None
        and not heading.known
        and names_an_image("".join(islice(io.StringIO(text, newline=""), heading.line + 1)))
    ):
        raise CausalShiftError(f"{path} has no header. Add a first line that names the columns, such as path,label.")
    while not header[-1] and len(header) > 1:
        header.pop()
    fewest = max((place for place, name in enumerate(header, 1) if column_key(name) in (needed or ())), default=0)
    rows, short, faults = {}, [], {}
    for line, cells in records:
        if isinstance(cells, str):
            if needed is None:
                raise CausalShiftError(f"{path}, line {line}: {cells}.")
            faults[f"line {line}"], cells = cells, []
        elif not any(cells):
            if needed is None:
                continue
        elif any(cells[len(header) :]) or len(cells) < fewest:
            fault = f"has {counted(len(cells), 'cell')}, and the header names {len(header)}"
            if needed is None:
                raise CausalShiftError(
                    f"{path}, line {line} {fault}. Put double quotes around a value that holds "
                    f"{heading.separator!r}, or name the extra column."
                )
            faults[f"line {line}"], cells = f"it {fault}", []
        elif tidy(cells[0]) == header[0] and [tidy(cell) for cell in cells[: len(header)]] == header:
            continue
        elif len(cells) < len(header):
            short.append(line)
        rows[f"line {line}"] = cells[: len(header)] + [""] * (len(header) - len(cells))
    table = Table(path, pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=str), faults=faults)
    if short:
        table.notes.append(
            f"{path.name} has {counted(len(short), 'row')} shorter than the header, the first at line {short[0]}. "
            "The cells that are missing were taken to be the last ones, and empty."
        )
    return _one_column_a_name(table)


def names_an_image(text: str) -> bool:
    return any(map(is_image, re.split(rf'[{SEPARATORS}\s"]', text)))


def _uses_quotes(text: str) -> bool:
    """Whether a TSV's quotes enclose cells, as a spreadsheet's do. In GLUE's and HANS's they are part of the text."""
    cells = _QUOTED.findall(text)
    stray = text.count('"') - sum(cell.count('"') for cell in cells)
    return not stray or text.startswith('"') or sum('""' in cell for cell in cells) > stray


def _records(text: str, heading: Heading, quoted: bool) -> Iterator[tuple[int, list[str] | str]]:
    """From the header on, the line on which each record starts, and its cells or what is wrong with it."""
    lines = io.StringIO(text, newline="").readlines()
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    start, headed = heading.line, False
    while start < len(lines):
        rest, first = map(lines.__getitem__, range(start, len(lines))), start
        # Without `strict`, one stray quote swallows the rest of the file into a cell.
        reader = csv.reader(rest, delimiter=heading.separator, quoting=quoting, skipinitialspace=True, strict=True)
        try:
            for record in reader:
                cells = [cell.strip() for cell in record]
                if (headed := headed or any(cells)) and lines[start].strip(" \r\n"):
                    yield start + 1, cells
                start = first + reader.line_num
        except csv.Error as error:
            opened = f"a value opens with a double quote and does not end with one ({error})"
            yield start + 1, "it has a value that is too long" if len(lines[start]) > csv.field_size_limit() else opened
            start += 1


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
