"""Find the separator and the header of a table of numbers, whose column names could be anything."""

import io
import re
from itertools import islice, pairwise
from pathlib import Path

from causalshift.data.readers.delimited import HEADER_WITHIN, Heading, split_line
from causalshift.errors import CausalShiftError

# In order of preference: a file with semicolons may well have commas too, but not the reverse.
SEPARATORS = "\t;|, "
YEARS = range(1800, 2201)
SAMPLE_LINES = 4 * HEADER_WITHIN
_NUMERIC = re.compile(r"[-+−]?[.,]?\d[\d.,'’\u00a0\u202f ]*([eE][-+]?\d+)?%?|true|false", re.IGNORECASE)


def find_numeric_heading(path: Path, text: str) -> tuple[Heading, int]:
    """The fullest line above the first row of numbers, and its number of cells. What is above it is a title."""
    lines = list(islice(io.StringIO(text, newline=""), SAMPLE_LINES))
    if not text.strip():
        raise CausalShiftError(f"{path} is empty.")
    split = {separator: [split_line(line, separator) for line in lines] for separator in SEPARATORS}
    numbers = {
        separator: [sum(bool(_NUMERIC.fullmatch(cell)) for cell in cells) for cells in rows]
        for separator, rows in split.items()
    }
    numeric_rows = {separator: sum(count >= 2 for count in counts) for separator, counts in numbers.items()}
    if not (most := max(numeric_rows.values())):
        raise CausalShiftError(
            f"{path} has no row with two numbers in its first {SAMPLE_LINES} lines. A table needs a column for each "
            "variable, and commas, semicolons, tabs, bars or spaces between them."
        )
    separator = next(each for each in SEPARATORS if 2 * numeric_rows[each] > most)
    rows, counts = split[separator], numbers[separator]
    first = next(line for line, count in enumerate(counts) if count >= 2 and 2 * count > max(counts))
    filled = [sum(map(bool, cells)) for cells in rows]
    for line in (line for line in range(first) if rows[line][:1] == ["#"] and filled[line] > filled[first]):
        filled[line] -= 1
    above = [line for line in range(first) if 2 * filled[line] > filled[first] and not lines[line].startswith("sep=")]
    if numbers_as_names(rows[first], rows[first + 1 :]) and all(filled[line] < filled[first] for line in above):
        line = first
    elif above:
        # Of equally full lines the first wins, since units go under a header, unless it is set apart as a title is.
        # Of comments it is the last.
        def rank(at: int) -> tuple[int, bool, bool, int]:
            comment = lines[at][0] == "#"
            return min(filled[at], filled[first]), not comment, filled[at + 1] > 0, at * comment

        line = max(above, key=rank)
    else:
        raise CausalShiftError(
            f"{path}, line {first + 1} holds numbers, and no header is above it. Add a line that names the columns "
            "with words."
        )
    return Heading(line, separator, known=filled[line]), len(rows[line])


def numbers_as_names(cells: list[str], below: list[list[str]]) -> bool:
    """0, 1, 2 … is the header that pandas gives an array. Years and even steps count if no row below is alike."""
    names = [cell for cell in cells if cell]
    if any(names == [str(start + number) for number in range(len(names))] for start in (0, 1)):
        return True

    def whole(row: list[str]) -> list[int]:
        numbers = [cell for cell in row if _NUMERIC.fullmatch(cell)]
        return list(map(int, numbers)) if all(cell.isdecimal() and len(cell) < 10 for cell in numbers) else []

    def years(numbers: list[int]) -> bool:
        return len(numbers) > 1 and all(number in YEARS for number in numbers)

    numbers = whole(cells)
    steps = {after - before for before, after in pairwise(numbers)}
    if years(numbers) and (min(steps) > 0 or max(steps) < 0):
        return not any(years(whole(row)) for row in below)
    return len(numbers) > 2 and len(steps) == 1 and steps != {0} and not any(map(whole, below))
