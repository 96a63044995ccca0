"""Weka's ARFF: a list of attributes, and then rows of CSV.

SciPy's reader refuses string attributes and values that are not ASCII, and guesses the quotes from the first row.
"""

import csv
import io
import re
from pathlib import Path

import pandas as pd

from causalshift.data.examples import Table, refuse_many_rows
from causalshift.data.names import tidy
from causalshift.errors import CausalShiftError
from causalshift.words import counted

_START = re.compile(r"(?:\s*+%[^\r\n]*+)*+\s*+@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.+?)'|"(.+?)"|([^\s{]+))""", re.IGNORECASE)
_OPENING_QUOTE = re.compile(r"""(?:^|[,\t])\s*(['"])""")


def is_arff(text: str) -> bool:
    return bool(_START.match(text))


def read_arff(path: Path, text: str) -> Table:
    """A column for each attribute. `?` is an empty cell."""
    refuse_many_rows(text.count("\n"), path)
    numbered = enumerate(map(str.strip, io.StringIO(text, newline="")), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    names = []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line):
            names.append(tidy("".join(match.groups(""))))
    if len(set(map(str.casefold, names))) < len(names):
        raise CausalShiftError(f"{path} has two attributes of one name. Rename one.")
    rows, faults = {}, {}
    for number, line in lines:
        if line.startswith("{"):
            raise CausalShiftError(f"{path}, line {number} is sparse ARFF. Save every value of each row, or use CSV.")
        if len(cells := _cells(line, len(names))) != len(names):
            faults[f"line {number}"] = f"it has {counted(len(cells), 'value')} for {counted(len(names), 'attribute')}"
            cells = [""] * len(names)
        rows[f"line {number}"] = cells
    if not rows:
        raise CausalShiftError(f"{path} is ARFF, and has no rows under a line `@data`.")
    return Table(path, pd.DataFrame(list(rows.values()), list(rows), names, dtype=str), faults=faults)


def _cells(line: str, count: int) -> list[str]:
    quote = match[1] if (match := _OPENING_QUOTE.search(line)) else "'"
    line = re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nrt" else escape[0], line[: csv.field_size_limit()])
    separator = "\t" if line.count("\t") >= count - 1 > line.count(",") else ","
    cells = next(csv.reader([line], delimiter=separator, quotechar=quote, escapechar="\\", skipinitialspace=True))
    return ["" if cell == "?" else cell for cell in map(str.strip, cells)]
