"""What every reader returns, and the limits that every reader keeps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from causalshift.errors import CausalShiftError

MAX_ROWS = 2_000_000
MAX_CLASSES = 10_000
MAX_DOMAINS = 1_000


@dataclass
class Examples:
    """A listed data set whose images have not been opened.

    rows       text: id (unique), domain, and where the source has them label, split, together and meta.<column>
    locations  for each row, its file's path, or its table and row number
    images     starts a pass over the rows' images, each a path or the bytes of a file
    files      every file that is read
    layout     how the source was understood, in words
    """

    rows: pd.DataFrame
    locations: list[str]
    images: Callable[[], Iterator[Path | bytes]]
    files: list[Path]
    layout: str
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of_files(cls, rows: pd.DataFrame, paths: list[Path], layout: str) -> "Examples":
        return cls(rows, [str(path) for path in paths], lambda: iter(paths), list(paths), layout)


def refuse_many_rows(count: int, source: Path) -> None:
    if count > MAX_ROWS:
        raise CausalShiftError(f"{source} holds more than the limit of {MAX_ROWS:,} examples. Use a sample of it.")
