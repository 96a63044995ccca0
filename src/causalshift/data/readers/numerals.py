"""Numbers as people write them: decimal points or commas, grouped thousands, percentages."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from causalshift.core.column_names import names_an_id
from causalshift.errors import CausalShiftError

MARKS = {"point": ".", "comma": ","}
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "–", "—", "?", ".", "*")
_SPACERS = " \u00a0\u202f'’"


def _pattern(decimal: str) -> str:
    mark, groupers = MARKS[decimal], _SPACERS + MARKS["comma" if decimal == "point" else "point"]
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{groupers}][0-9]{{3}})+)"
    return f"[-+−]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?([{_SPACERS}]?%)?"


def decimal_mark(cells: Mapping[str, pd.Series], path: Path, separator: str, advice: str) -> str:
    """The reading under which more of the cells are numbers. 1,234 fits both, so a table of only such is refused."""
    fits = dict.fromkeys(MARKS, 0)
    doubtful = None
    for name, column in cells.items():
        point, comma = (column.str.fullmatch(_pattern(decimal)) for decimal in ("point", "comma"))
        fits["point"] += int(point.sum())
        fits["comma"] += int(comma.sum())
        either = column[point & comma & column.str.contains("[.,]" if separator == ";" else ",")]
        if doubtful is None and len(either):
            doubtful = f"{path}, {either.index[0]}, column {name!r}: {either.iloc[0]!r}"
    if doubtful and fits["point"] == fits["comma"]:
        raise CausalShiftError(f"{doubtful} could be thousands or decimals. {advice}")
    return "comma" if fits["comma"] > fits["point"] else "point"


def parse(column: pd.Series, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The values of a column of text, NaN where it has no number, and which cells hold something else than a gap."""
    lower = column.str.lower()
    text = column.mask(lower == "true", "1").mask(lower == "false", "0")
    valid = text.str.fullmatch(_pattern(decimal))
    plain = text[valid].str.replace("−", "-").str.replace(f"[^-+0-9eE{MARKS[decimal]}]", "", regex=True)
    values = np.full(len(column), np.nan)
    values[valid.to_numpy()] = plain.str.replace(",", ".").astype(float)
    values[column.str.endswith("%").to_numpy()] /= 100
    return values, (~valid & ~lower.isin(MISSING)).to_numpy()


def identifies_rows(name: str, values: np.ndarray) -> bool:
    """Whole numbers that never repeat, under an id's name or counting from 0 or 1, in whatever order the rows are."""
    values = np.sort(values[~np.isnan(values)])
    if (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    return bool(names_an_id(name) or (values[0] in (0, 1) and (np.diff(values) == 1).all()))
