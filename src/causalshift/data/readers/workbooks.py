"""A workbook's sheet as rows of what its cells show. It needs openpyxl, which is an extra."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

LONG_SHEET = 1000
TAG = f"{{{SHEET_MAIN_NS}}}"
RESAVE = "Open it in Excel or LibreOffice, recalculate it and save it."
# A row and a column, from 1.
Place = tuple[int, int]


class _Reader(ExcelReader):
    def read_strings(self) -> None:
        """With their escapes. openpyxl undoes only `_x005F_`, after which a spelt-out `_x000D_` looks like one."""
        if (part := self.package.find(SHARED_STRINGS)) is None:
            return
        with self.archive.open(part.PartName[1:]) as source:
            for _, node in iterparse(source):
                if node.tag == f"{TAG}si":
                    self.shared_strings.append(Text.from_tree(node).content)
                    node.clear()


def sheet_rows(stream: IO[bytes], path: Path, notes: list[str], glance: bool) -> Iterator[list[Any]]:
    """The longest visible sheet, or the first long one. A `glance` skips the search for merged cells and formulas."""
    reader = _Reader(stream, read_only=True, data_only=True)
    reader.read()
    sheets = [sheet for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs write wrong ones
    lengths = {sheet: len(list(islice(filter(any, sheet.values), LONG_SHEET))) for sheet in sheets}
    first = max(sheets, key=lengths.__getitem__)
    if others := [sheet.title for sheet in sheets if lengths[sheet] and sheet is not first]:
        notes.append(f"Read the sheet {first.title!r} of {path.name}, and not {some(others)}.")
    rows = (list(map(_unescaped, row)) for row in first.values)
    if glance:
        return rows
    due = re.search(rb"""fullCalcOnLoad=["'](1|true)""", reader.archive.read(reader.parser.workbook_part_name))
    with first._get_source() as source:
        merged, unsaved = _survey(source, bool(due))
    return _spread(_without_unsaved(rows, unsaved, path, notes), merged, path, notes)


def _unescaped(value: Any) -> Any:
    if not isinstance(value, str) or "_x" not in value:
        return value
    # An emoji is escaped as its two halves in UTF-16.
    return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _survey(source: IO[bytes], calculation_due: bool) -> tuple[list[CellRange], list[Place]]:
    """The merged ranges, and the formulas with no saved value. openpyxl tells of neither while it streams values.

    XlsxWriter, which pandas uses, saves 0 for every formula and marks the workbook as due for calculation.
    """
    merged, empty, zero, calculated, row = [], [], [], not calculation_due, 0
    for _, node in iterparse(source):
        if node.tag == f"{TAG}mergeCell":
            merged.append(CellRange(node.get("ref")))
        elif node.tag == f"{TAG}row":
            row, column = int(float(node.get("r", row + 1))), 0
            for cell in node if node.find(f"*/{TAG}f") is not None else ():
                column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
                if cell.find(f"{TAG}f") is None:
                    continue
                value = cell.findtext(f"{TAG}v")
                if value == "0":
                    zero.append((row, column))
                elif value or cell.get("t") == "inlineStr" or (value == "" and cell.get("t") == "str"):
                    calculated = True
                else:
                    empty.append((row, column))
            node.clear()
    return merged, empty if calculated else sorted(empty + zero)


def _without_unsaved(
    rows: Iterable[list[Any]], unsaved: list[Place], path: Path, notes: list[str]
) -> Iterator[list[Any]]:
    """Such formulas are read as empty, with a note. A column that is mostly made of them is refused."""
    if not unsaved:
        yield from rows
        return
    places, values = set(unsaved), Counter[int]()
    for number, row in enumerate(rows, 1):
        row = [None if (number, column) in places else value for column, value in enumerate(row, 1)]
        values.update(column for column, value in enumerate(row, 1) if value is not None)
        yield row
    for column, count in Counter(column for _, column in unsaved).items():
        if count > max(values[column], 1):
            raise CausalShiftError(
                f"{path}: column {get_column_letter(column)} has {count:,} formulas with no saved value. {RESAVE}"
            )
    notes.append(
        f"{path.name} has {counted(len(unsaved), 'formula')} with no saved value, read as empty: "
        f"{some(f'{get_column_letter(column)}{row}' for row, column in unsaved)}. {RESAVE}"
    )


def _spread(rows: Iterable[list[Any]], merged: list[CellRange], path: Path, notes: list[str]) -> Iterator[list[Any]]:
    """Give a merged cell's value to the cells that it covers, in rows that hold something else too.

    It goes sideways only into columns that have begun, since a title or a heading would pass for a row of names.
    """
    if not merged:
        yield from rows
        return
    starting = defaultdict(list)
    for area in merged:
        starting[area.min_row].append(area)
    current: list[tuple[CellRange, Any]] = []
    begun, spread = set[int](), dict[str, None]()
    for number, row in enumerate(rows, 1):
        current = [(area, value) for area, value in current if area.max_row >= number]
        current += [(area, row[area.min_col - 1]) for area in starting.get(number, ()) if area.min_col <= len(row)]
        own = {column for column, value in enumerate(row, 1) if value is not None}
        for area, value in current:
            if value is None or all(area.min_col <= column <= area.max_col for column in own):
                continue
            for column in {area.min_col, *(each for each in begun if area.min_col < each <= area.max_col)}:
                row += [None] * (column - len(row))
                if row[column - 1] != value:
                    row[column - 1], spread[area.coord] = value, None
        begun |= own
        yield row
    if spread:
        notes.append(f"{path.name} has merged cells, whose value was given to each cell they cover: {some(spread)}.")
