"""What every reader returns, and the limits that every reader keeps."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from causalshift.data.names import encodable, fold
from causalshift.data.store.prepared import TARGET
from causalshift.errors import CausalShiftError

MAX_ROWS = 2_000_000
MAX_CLASSES = 10_000
MAX_DOMAINS = 1_000
# A note that starts so is shown as a warning.
WARNING = "Warning: "


class Unreadable(CausalShiftError):
    """An example that cannot be decoded. `reason` is the message without its name."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"Cannot read {name}: {reason}.")
        self.reason = reason


@dataclass
class Table:
    """What a source says of its examples, as text under its own column names. The index says where: "line 7".

    `faults` says what is wrong with each malformed line of a table of texts. Such a line keeps its row.
    `nested` are the columns of lists or records, which `cells` lacks.
    `roles` names the column that was taken for each role, once the table has been interpreted.
    `numbered` says that the file has no header. `questions` are what only the user can settle about its columns.
    """

    source: Path
    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    nested: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    numbered: bool = False
    questions: list[str] = field(default_factory=list)

    def named(self, place: str) -> str:
        """A row's place with its file's name, which a Parquet row's has already."""
        return f"{encodable(self.source.name)} {place}" if re.fullmatch(r"line \d+", place) else place


@dataclass
class Examples:
    """A listed data set, whose examples have not been decoded.

    rows       text: id (unique), domain, and where the source has them label, split, together and meta.*
    locations  for each row, its file's path, or its table and row number
    items      starts a pass over the rows' examples, in the form that their kind's `read` takes
    files      every file that is read
    layout     how the source was understood, in words
    columns    what the source calls its columns
    fields     what it calls the columns that a model reads
    unreadable what is wrong with each malformed line, by its place
    left_out   the ids of the rows that cannot be used, by the reason
    roles      the source's own column for each of label, domain, split, together, path, text and pair that it has
    questions  what the user should be asked, where the first of several readings was taken
    """

    rows: pd.DataFrame
    locations: list[str]
    items: Callable[[], Iterator[Any]]
    files: list[Path]
    layout: str
    notes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    fields: tuple[str, ...] = ()
    unreadable: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    questions: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def of_files(cls, rows: pd.DataFrame, paths: list[Path], layout: str) -> "Examples":
        return cls(rows, [str(path) for path in paths], lambda: iter(paths), list(paths), layout)

    def only(self, kept: Sequence[bool]) -> "Examples":
        """The examples for which `kept` is true."""
        return replace(
            self,
            rows=self.rows[list(kept)].reset_index(drop=True),
            locations=list(compress(self.locations, kept)),
            items=lambda: compress(self.items(), kept),
            notes=list(self.notes),
        )


def refuse_many_rows(count: int, source: Path) -> None:
    if count > MAX_ROWS:
        raise CausalShiftError(f"{source} holds more than the limit of {MAX_ROWS:,} examples. Use a sample of it.")


def target_names(rows: pd.DataFrame) -> list[str]:
    """Of a numeric target, or of several labels. Classes have none."""
    return [name.removeprefix(TARGET) for name in rows if name.startswith(TARGET)]


def refuse_many_names(rows: pd.DataFrame, source: Path) -> None:
    for role, plural, most in (("label", "classes", MAX_CLASSES), ("domain", "domains", MAX_DOMAINS)):
        if role == "label" and target_names(rows):
            continue
        if role in rows and (count := len(set(map(fold, rows[role].unique().tolist())))) > most:
            raise CausalShiftError(
                f"{source} has {count:,} {plural}, and the limit is {most:,}. If the wrong column or folder was read "
                f"as the {role}, set data.columns.{role} or data.levels."
                + (" To audit a numeric target, give `--task regression`." if role == "label" else "")
            )


def unlabelled(locations: list[str], items: Callable[[], Iterator[Any]]) -> Examples:
    return Examples(pd.DataFrame({"id": locations}, dtype=object), locations, items, [], "inputs")


def joined(several: Iterable[Examples]) -> Examples:
    """One unlabelled list of them all, whose ids are their locations."""
    parts = list(several)
    places = [place for part in parts for place in part.locations]
    whole = unlabelled(places, lambda: (item for part in parts for item in part.items()))
    for part in parts:
        whole.files += part.files
        whole.notes += part.notes
        whole.unreadable |= part.unreadable
    return whole
