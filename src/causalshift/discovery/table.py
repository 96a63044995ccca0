"""Read a user's table into a matrix of finite numbers, or say which line and column is in the way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from causalshift.data.names import fold, tidy
from causalshift.data.readers.delimited import HEADER_WITHIN, read_delimited
from causalshift.data.readers.heading import find_numeric_heading
from causalshift.data.readers.numerals import decimal_mark, identifies_rows, parse
from causalshift.data.readers.parquet import opened, refuse_odd_columns
from causalshift.data.readers.text_files import read_text
from causalshift.discovery.options import FEWEST_ROWS, MOST_CELLS, MOST_COLUMNS
from causalshift.discovery.summaries import computed_summaries, named_summaries
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some

# Beyond these, squares of the values leave the range of float64.
LARGEST, SMALLEST_RANGE = 1e100, 1e-100
# What is left of a variance of 1 when one column is worked out from others, and then rounded.
EXACT = 1e-8


@dataclass(frozen=True)
class Reading:
    """The columns to use (all, if none is named) and to drop; "point", "comma" or None to tell from the cells."""

    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    decimal: str | None = None
    skip_incomplete: bool = False
    most_columns: int = max(MOST_COLUMNS.values())
    encoding: str | None = None


@dataclass
class Numbers:
    """values [n, d] under d names. `unused` are the file's other columns."""

    source: Path
    names: list[str]
    values: np.ndarray
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_file(path: Path) -> None:
    if not path.is_file():
        raise CausalShiftError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if path.suffix.lower() in (".xlsb", ".xls", ".ods", ".numbers"):
        raise CausalShiftError(f"{path} is a workbook. Save the sheet as .xlsx or CSV.")


def read_numbers(path: Path, reading: Reading | None = None) -> Numbers:
    reading = reading or Reading()
    check_file(path)
    with path.open("rb") as stream:
        parquet = stream.read(4) == b"PAR1" or path.suffix.lower() in (".parquet", ".pq")
    cells, separator, notes = _parquet_cells(path) if parquet else _delimited_cells(path, reading.encoding)
    every, cells = list(cells), _without(cells, named_summaries(cells), notes)
    wanted, dropped = (_look_up(names, every, path) for names in (reading.columns, reading.drop))
    cells = cells[[name for name in every if (name in wanted or not wanted) and name not in dropped]]
    decimal = reading.decimal or decimal_mark(
        dict(cells.select_dtypes(exclude="number").items()), path, separator, "Add --decimal point or --decimal comma."
    )

    columns: dict[str, np.ndarray] = {}
    left_out: dict[str, list[str]] = {}
    for name, column in cells.items():
        values = _numbers(column, decimal, path)
        if np.isnan(values).all():
            left_out.setdefault("with few or no numbers", []).append(name)
        elif not wanted and identifies_rows(name, values):
            left_out.setdefault("of row numbers or ids (--columns keeps one)", []).append(name)
        elif np.nanmax(values) - np.nanmin(values) < SMALLEST_RANGE:
            left_out.setdefault("with one value throughout", []).append(name)
        else:
            columns[name] = values
        if len(columns) > reading.most_columns:
            raise CausalShiftError(
                f"{path} has more than {reading.most_columns} columns of numbers, which is this model's limit. "
                "Choose some with --columns."
            )
    notes += [f"Left out {counted(len(names), 'column')} {why}: {some(names)}." for why, names in left_out.items()]
    if len(columns) < 2:
        raise CausalShiftError(" ".join([f"{path} needs at least two columns of numbers that vary.", *notes]))
    table = pd.DataFrame(columns, index=cells.index)
    table = _without(table, computed_summaries(table.to_numpy()), notes)
    table = _complete_rows(table, reading.skip_incomplete, path, notes)
    if len(constant := table.columns[table.max() - table.min() < SMALLEST_RANGE]):
        notes.append(f"Left out {counted(len(constant), 'column')} with one value in the other rows: {some(constant)}.")
        if (table := table.drop(columns=constant)).shape[1] < 2:
            raise CausalShiftError(" ".join([f"{path} needs at least two columns of numbers that vary.", *notes]))
    notes += _exact_ties(table)
    return Numbers(path, list(table), table.to_numpy(), [name for name in every if name not in table], notes)


def _delimited_cells(path: Path, encoding: str | None) -> tuple[pd.DataFrame, str, list[str]]:
    text = read_text(path, encoding, notes := list[str]())
    heading, width = find_numeric_heading(path, text)
    _refuse_many_cells(width * (max(text.count("\n"), text.count("\r")) - HEADER_WITHIN), path)
    table = read_delimited(path, text, heading)
    # NumPy's mark for a header. "# of visits" is a name.
    if (marked := re.fullmatch(r"# (\S+)", next(iter(table.cells), ""))) and marked[1] not in table.cells:
        table.cells = table.cells.rename(columns={marked[0]: marked[1]})
    return table.cells, heading.separator, notes + table.notes


def _parquet_cells(path: Path) -> tuple[pd.DataFrame, str, list[str]]:
    with opened(path) as file:
        _refuse_many_cells(file.metadata.num_rows * file.metadata.num_columns, path)
        refuse_odd_columns(file.schema_arrow, path, file.schema_arrow, path)
        stored = file.read()
    cells: dict[str, pd.Series] = {}
    for name, column in zip(map(tidy, stored.column_names), stored.columns, strict=True):
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
        if any(is_kind(column.type) for is_kind in kinds):
            cells[name] = column.cast(pa.float64(), safe=False).to_pandas()
        elif pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            cells[name] = column.to_pandas().fillna("").astype(str).str.strip()
        else:
            cells[name] = pd.Series(np.full(len(column), np.nan))
    return pd.DataFrame(cells).rename(index=lambda row: f"row {row + 1}"), "", []


def _refuse_many_cells(count: int, path: Path) -> None:
    if count > MOST_CELLS:
        raise CausalShiftError(f"{path} has more than the limit of {MOST_CELLS:,} cells. Use a sample of its rows.")


def _look_up(asked: Sequence[str], names: list[str], path: Path) -> set[str]:
    """The table's spellings of names given one by one, or with commas between."""
    spellings = {fold(name): name for name in names}
    parts = [part for given in asked for part in ([given] if fold(given) in spellings else given.split(","))]
    for part in parts:
        if fold(part) not in spellings:
            raise CausalShiftError(f"{path} has no column {part!r}.{suggest(part, names)} It has {some(names, 20)}.")
    return {spellings[fold(part)] for part in parts}


def _numbers(column: pd.Series, decimal: str, path: Path) -> np.ndarray:
    """NaN for a gap. A column that is mostly text is all gaps, and one with some text is refused."""
    if pd.api.types.is_numeric_dtype(column):
        values, wrong = column.to_numpy(), np.zeros(len(column), dtype=bool)
    else:
        values, wrong = parse(column, decimal)
    if wrong.sum() > np.isfinite(values).sum():
        return np.full(len(column), np.nan)
    if (wrong := wrong | (np.abs(values) > LARGEST)).any():
        row = int(wrong.argmax())
        fault = f"is not a number with a decimal {decimal}" if np.isnan(values[row]) else "is too large"
        others = f" The column has {counted(int(wrong.sum()), 'such cell')}." if wrong.sum() > 1 else ""
        raise CausalShiftError(
            f"{path}, {column.index[row]}, column {column.name!r}: {str(column.iloc[row])[:40]!r} {fault}.{others} "
            "Correct the cell, empty it, or leave the column out with --drop."
        )
    return values


def _without(table: pd.DataFrame, summaries: np.ndarray, notes: list[str]) -> pd.DataFrame:
    if summaries.any():
        places = table.index[summaries].tolist()
        shown = ", ".join(places[:5]) + (", ..." if len(places) > 5 else "")
        notes.append(f"Left out {counted(len(places), 'row')} of totals or other summaries ({shown}).")
    return table[~summaries]


def _exact_ties(table: pd.DataFrame) -> list[str]:
    """Without noise between them, nothing says which of some columns causes which."""
    sizes, axes = np.linalg.eigh(np.corrcoef(table.to_numpy().T / np.abs(table.to_numpy()).max(0)[:, None]))
    if not len(tied := table.columns[(np.abs(axes[:, sizes < EXACT]) > 0.01).any(1)]):
        return []
    return [
        f"The columns {some(tied)} are exact multiples or sums of each other, so edges among them say nothing of "
        "causes. Leave out the derived ones with --drop."
    ]


def _complete_rows(table: pd.DataFrame, skip: bool, path: Path, notes: list[str]) -> pd.DataFrame:
    gaps = table.isna()
    if len(empty := table.index[gaps.all(axis=1)]):
        notes.append(f"Left out {counted(len(empty), 'row')} without numbers, the first at {empty[0]}.")
        table, gaps = table.drop(empty), gaps.drop(empty)
    if len(incomplete := table.index[gaps.any(axis=1)]):
        first, share = incomplete[0], f"{len(incomplete):,} of {counted(len(table), 'row')}"
        if not skip:
            raise CausalShiftError(
                f"{path}, {first}, column {gaps.loc[first].idxmax()!r} has no value. There are gaps in {share}, most "
                f"in {gaps.sum().idxmax()!r}. Add --skip-incomplete to leave those rows out, or --drop a column."
            )
        notes.append(f"Left out {share} for their gaps, the first at {first}.")
        table = table.drop(incomplete)
    if len(table) < (fewest := max(FEWEST_ROWS, 2 * table.shape[1])):
        raise CausalShiftError(
            f"{path} has {counted(len(table), 'complete row')}, and {table.shape[1]} columns need at least {fewest}."
        )
    return table
