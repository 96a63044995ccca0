"""What a column holds, by its cells: prose, ids or classes."""

import re

import pandas as pd

SAMPLE = 200
FEWEST_WORDS, SURELY_PROSE = 2.5, 8
# In scripts with no spaces, two letters count as a word.
_WORD = re.compile(
    r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W\d_][^\s\d\u3000-\u9fff]*(?=[\s\u3000-\u9fff]|$)"
)


def prose_columns(cells: pd.DataFrame) -> list[str]:
    return [name for name in cells if _is_prose(cells[name])]


def _is_prose(cells: pd.Series) -> bool:
    """Several words in a cell, and few cells alike."""
    sample = cells[cells != ""].head(SAMPLE)
    if sample.empty:
        return False
    words = sum(len(_WORD.findall(cell)) for cell in sample) / len(sample)
    tokens = sum(len(cell.split()) for cell in sample) / len(sample)
    varied = sample.nunique() > (len(sample) / 10 if words >= SURELY_PROSE else len(sample) / 2)
    return varied and words >= FEWEST_WORDS and words > 0.6 * tokens


def could_be_ids(cells: pd.Series) -> bool:
    """One word or whole number in a cell, and no two alike."""
    sample = cells.head(SAMPLE)
    return sample.is_unique and not sample.str.contains(r"\s|^-?\d*[.,]\d+$").any()


def could_be_classes(cells: pd.Series) -> bool:
    """Values that recur, and that are not measurements."""
    values = cells[cells != ""].unique()
    if not 1 < len(values) <= max(len(cells) / 2, 2):
        return False
    return len(values) <= 10 or not (pd.to_numeric(pd.Series(values), errors="coerce") % 1 > 0).any()
