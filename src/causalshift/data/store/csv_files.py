"""CSV files that we write, in which users' text stays text when a spreadsheet opens them."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from causalshift.files import atomic_file

# Text that a spreadsheet would run as a formula. Leading apostrophes count, so that the guard can be undone exactly.
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(frame: pd.DataFrame, path: Path, *, bom: bool = False) -> None:
    """Write UTF-8 atomically, with an apostrophe before text that would run as a formula.

    Excel needs a byte order mark to read text that is not ASCII, and a plain CSV reader takes the mark as part of the
    first column's name. So `bom=True` writes it only when there is such text.
    """
    guarded = frame.rename(columns=_guard)
    for name in guarded.select_dtypes(exclude=["number", "bool"]):
        guarded[name] = guarded[name].map(_guard)
    # With only "\n" as the terminator, the csv module leaves a cell holding "\r" unquoted.
    text = guarded.to_csv(index=False, lineterminator="\n")
    if "\r" in text:
        text = guarded.to_csv(index=False, lineterminator="\r\n")
    with atomic_file(path) as scratch:
        scratch.write_bytes(text.encode("utf-8-sig" if bom and not text.isascii() else "utf-8", "backslashreplace"))


def read_csv(path: Path, numbers: tuple[str, ...] = ()) -> pd.DataFrame:
    """Undo `write_csv`. Every column is text, so NA and 007 stay themselves, but for those named in `numbers`."""
    frame = pd.read_csv(path, dtype=str, na_filter=False, encoding="utf-8-sig").rename(columns=_unguard)
    for name in frame:
        frame[name] = pd.to_numeric(frame[name]) if name in numbers else frame[name].map(_unguard)
    return frame


def _guard(value: Any) -> Any:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def _unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _guard(text[1:]) == text else text
