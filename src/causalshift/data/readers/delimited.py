"""Read a CSV or TSV file as people save it, into a table of text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal

import pandas as pd

from causalshift.config.data import Columns
from causalshift.data.examples import Table, refuse_many_rows
from causalshift.data.names import tidy
from causalshift.data.readers.columns import column_key, find_column, header_keys
from causalshift.data.readers.folders import is_image
from causalshift.data.readers.text_files import START
from causalshift.errors import CausalShiftError
from causalshift.words import counted

SEPARATORS = ",;\t|"
HEADER_WITHIN, SAMPLED = 30, 200
ROW_NAMES = "row names"
# A whole cell in quotes. One with both a tab and a line break is more likely rows between two stray quotes.
_QUOTED = re.compile(r"""(?<![^\t\r\n])"(?:(?:[^"\t]++|"")*+|(?:[^"\r\n]++|"")*+)"(?![^\t\r\n])""")


@dataclass(frozen=True)
class Heading:
    """The header's place among the lines, from 0, and how many of its names have a meaning.

    A table with no header has so many `numbered` columns, and `line` is that of its first row.
    """

    line: int
    separator: str
    known: int
    numbered: int = 0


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


def read_delimited(path: Path, text: str, heading: Heading, needed: set[str] | None = None) -> Table:
    """The rows under the header, without blank lines and repeats of the header.

    A table of texts gives `needed`, the keys of the columns that a row may not lack. Its malformed lines are listed
    in the table's faults, where a manifest's stop the reading, and its rows of empty cells are kept.
    """
    refuse_many_rows(max(text.count("\n"), text.count("\r")) - HEADER_WITHIN, path)
    quoted = needed is None or heading.separator != "\t" or uses_quotes(text)
    records = records_of(text, heading, quoted)
    numbered = [f"column_{number}" for number in range(1, heading.numbered + 1)]
    line, names = (0, numbered) if numbered else next(records, (0, []))
    if isinstance(names, str):
        raise CausalShiftError(f"{path}, line {line}: {names}.")
    header = [tidy(name) for name in names]
    if not header:
        raise CausalShiftError(f"{path} is empty.")
    if (
        needed is None
        and not (heading.known or numbered)
        and names_an_image("".join(islice(io.StringIO(text, newline=""), heading.line + 1)))
    ):
        raise CausalShiftError(f"{path} has no header. Add a first line that names the columns, such as path,label.")
    while not header[-1] and len(header) > 1:
        header.pop()
    # With one column of inputs, an empty line or the header's own word is a value, and later rows must not shift.
    lone = len(header) == 1 and (needed is not None or not (heading.known or names_an_image(text[:START])))
    if lone:
        records = islice(records_of(text.rstrip(), heading, quoted, blank_lines=True), 1, None)
    notes: list[str] = []
    if numbered:
        notes.append(f"{path.name} has no header, so its columns are called {header[0]} to {header[-1]}.")
    elif needed is None and not lone:
        sample = list(islice(records, SAMPLED))
        records = chain(sample, records)
        header = _aligned(header, [cells for _, cells in sample], heading.separator, notes)
    fewest = max((place for place, name in enumerate(header, 1) if column_key(name) in (needed or ())), default=0)
    rows, short, faults = {}, [], {}
    for line, cells in records:
        if isinstance(cells, str):
            if needed is None:
                raise CausalShiftError(f"{path}, line {line}: {cells}.")
            faults[f"line {line}"], cells = cells, []
        elif not any(cells):
            if needed is None and not lone:
                continue
        elif any(cells[len(header) :]) or len(cells) < fewest:
            others = "other rows have" if numbered else "the header names"
            fault = f"has {counted(len(cells), 'cell')}, and {others} {len(header)}"
            if needed is None:
                raise CausalShiftError(
                    f"{path}, line {line} {fault}. Put double quotes around a value that holds "
                    f"{heading.separator!r}, or name the extra column."
                )
            faults[f"line {line}"], cells = f"it {fault}", []
        elif not lone and tidy(cells[0]) == header[0] and [tidy(cell) for cell in cells[: len(header)]] == header:
            continue
        elif len(cells) < len(header):
            short.append(line)
        rows[f"line {line}"] = cells[: len(header)] + [""] * (len(header) - len(cells))
    table = Table(path, pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=str), notes, faults)
    table.numbered = bool(numbered)
    if short:
        table.notes.append(
            f"{path.name} has {counted(len(short), 'row')} shorter than the header, the first at line {short[0]}. "
            "The cells that are missing were taken to be the last ones, and empty."
        )
    return _one_column_a_name(table)


def _aligned(header: list[str], records: list[list[str] | str], separator: str, notes: list[str]) -> list[str]:
    """NumPy puts # before its header. R and CelebA leave the column of the rows' names out of theirs."""
    rows = [cells for cells in records if isinstance(cells, list) and any(cells)]
    widths = {max(place for place, cell in enumerate(cells, 1) if cell) for cells in rows}
    names = [cells[0] for cells in rows]
    # In a spreadsheet, # is the name of the rows' numbers.
    marks = separator == " " or (separator == "\t" and not all(map(str.isdecimal, names)))
    if header[0] == "#" and marks and {len(cells) - (not cells[-1]) for cells in rows} == {len(header) - 1}:
        return header[1:]
    if widths != {len(header) + 1} or not 1 < len(names) == len(set(names)):
        return header
    if all(map(is_image, names)):
        return header if find_column("path", header, Columns()) else ["path", *header]
    if all(re.fullmatch(r"\d+|[^\W\d].*", name) for name in names):
        notes.append("The header is one name short, so the first column was taken for the rows' names, as R writes it.")
        return [ROW_NAMES, *header]
    return header


def spaced_heading(text: str, columns: Columns) -> Heading | None:
    """The header of a table of images with spaces between its cells, if that says more than `path label`."""
    lines = [(number, cells) for number, _, _, cells in top_lines(text, " ") if any(cells)]
    first = next((at for at, (_, cells) in enumerate(lines) if any(map(is_image, cells))), 0)
    if not first:
        return None
    names, cells = ([cell for cell in lines[at][1] if cell] for at in (first - 1, first))
    known = len(header_keys(columns, False).intersection(map(column_key, names)))
    numbers = all(re.fullmatch(r"[-\d.]+", cell) for cell in cells[1:])
    # A list's label may hold spaces, so a header that is one name short counts only above numbers.
    fits = len(names) == len(cells) - 1 and numbers if len(names) != len(cells) else known or numbers
    return Heading(lines[first - 1][0], " ", known + 1) if fits and len(cells) > 2 else None


def names_an_image(text: str) -> bool:
    return any(map(is_image, re.split(rf'[{SEPARATORS}\s"]', text)))


def uses_quotes(text: str) -> bool:
    """Whether a TSV's quotes enclose cells, as a spreadsheet's do. In GLUE's and HANS's they are part of the text."""
    cells = _QUOTED.findall(text)
    stray = text.count('"') - sum(cell.count('"') for cell in cells)
    return not stray or text.startswith('"') or sum('""' in cell for cell in cells) > stray


def records_of(
    text: str, heading: Heading, quoted: bool, blank_lines: bool = False
) -> Iterator[tuple[int, list[str] | str]]:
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
                if (headed := headed or any(cells)) and (blank_lines or lines[start].strip(" \r\n")):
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
