"""Read a CSV or TSV file as people save it, into a table of text."""

import csv
import io
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from causalshift.data.examples import refuse_many_rows
from causalshift.data.names import fold, tidy
from causalshift.errors import CausalShiftError

MAX_TEXT_BYTES = 2**29
SEPARATORS = ",;\t|"
HEADER_WITHIN = 30


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise CausalShiftError(f"{path} is larger than the limit of {MAX_TEXT_BYTES // 2**20} MB. Use Parquet.")
    match = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise CausalShiftError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return str(match)


def read_delimited(path: Path, header_names: Collection[str]) -> pd.DataFrame:
    """The rows under the header, indexed by line number. The header is the first line with one of `header_names`."""
    text = read_text(path)
    refuse_many_rows(text.count("\n") - HEADER_WITHIN, path)
    separator, header_line = _find_header(text, header_names)
    lines = io.StringIO(text, newline="")
    for _ in range(header_line):
        lines.readline()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    header = [tidy(name) for name in next(reader, [])]
    rows = {}
    for cells in reader:
        if any(cell.strip() for cell in cells):
            rows[header_line + reader.line_num] = cells[: len(header)] + [""] * (len(header) - len(cells))
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=str)


def _find_header(text: str, header_names: Collection[str]) -> tuple[str, int]:
    for number, line in enumerate(islice(io.StringIO(text, newline=""), HEADER_WITHIN)):
        for separator in SEPARATORS:
            if any(fold(cell) in header_names for cell in next(csv.reader([line], delimiter=separator), [])):
                return separator, number
    return ",", 0
