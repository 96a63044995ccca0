"""Examples that are the rows of a table: numbers, categories and gaps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples, Table
from causalshift.data.names import encodable, fold, tidy
from causalshift.data.readers.columns import column_key, interpret
from causalshift.data.readers.numerals import MISSING, decimal_mark, identifies_rows, parse
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some

MOST_COLUMNS, MOST_CELLS = 500, 50_000_000
# A column holds numbers if so much of what is filled in is one, and prose if its cells have so many words.
NUMERIC, PROSE = 0.9, 8


def frame_table(frame: pd.DataFrame, name: str) -> Table:
    """A data frame as a file's table would be read."""
    cells = frame.astype(object).where(frame.notna(), "").astype(str).rename(columns=lambda each: tidy(str(each)))
    if twice := cells.columns[cells.columns.map(str.casefold).duplicated()].tolist():
        raise CausalShiftError(f"{name} has two columns called {twice[0]!r}. Rename one.")
    return Table(Path(name), cells.set_axis([f"row {number}" for number in range(1, len(cells) + 1)]))


def read_records(table: Table, options: DataOptions, labelled: bool, inputs: Sequence[str]) -> Examples:
    """Each row's cells under `inputs`, or else in all columns that have no other role. They are metadata too."""
    if table.cells.empty:
        raise CausalShiftError(f"{table.source} has no rows.")
    if table.cells.shape[1] > MOST_COLUMNS or table.cells.size > MOST_CELLS:
        raise CausalShiftError(
            f"{table.source} has the shape {list(table.cells.shape)}, past the limit of {MOST_COLUMNS} columns or "
            f"{MOST_CELLS:,} cells. Use a sample, or give columns of numbers as embeddings."
        )
    rows, reading = interpret(table, options, inputs=True) if labelled else (table.cells.add_prefix(META), "")
    others = [name.removeprefix(META) for name in rows if name.startswith(META)]
    unused = _look_up(options.unused, list(table.cells), table, "data.unused names")
    names = _look_up(inputs, others, table, "the model reads") or [name for name in others if name not in unused]
    plain, kept = _plain({name: rows[META + name] for name in names}, table), []
    for name, cells in plain.items():
        rows[META + name] = cells
        if inputs or _is_input(name, cells, table):
            kept.append(name)
    if not kept:
        raise CausalShiftError(f"{table.source} has no column to learn from. It has {some(table.cells, 30)}.")
    columns = (plain[name].map({cell: fold(cell) for cell in plain[name].unique()}).tolist() for name in kept)
    records, ids = list(zip(*columns, strict=True)), [table.named(place) for place in rows.index]
    layout = ", ".join(filter(None, (f"a table with {counted(len(kept), 'input column')}", reading)))
    listed = Examples(rows.assign(id=ids).reset_index(drop=True), ids, lambda: iter(records), [], layout, table.notes)
    return replace(listed, columns=list(table.cells), fields=tuple(kept))


def _look_up(wanted: Sequence[str], names: list[str], table: Table, who: str) -> list[str]:
    known = {column_key(name): name for name in names}
    for name in (name for name in wanted if column_key(name) not in known):
        raise CausalShiftError(
            f"{table.source} has no column {name!r}, which {who}.{suggest(name, names)} It has {some(names, 30)}."
        )
    return [name if name in names else known[column_key(name)] for name in wanted]


def _plain(columns: dict[str, pd.Series], table: Table) -> dict[str, pd.Series]:
    """With one spelling for each number, and a gap as an empty cell."""
    distinct = {name: cells.drop_duplicates() for name, cells in columns.items()}
    mark, plain = decimal_mark(distinct, table.source, ",", "Save the numbers without a thousands separator."), {}
    for name, cells in distinct.items():
        texts = cells.map(lambda cell: tidy(encodable(cell)))
        numbers, words = parse(texts, mark)[0], texts.mask(texts.str.lower().isin(MISSING), "")
        spelt = [f"{number:.15g}" if np.isfinite(number) else word for number, word in zip(numbers, words, strict=True)]
        plain[name] = columns[name].map(dict(zip(cells, spelt, strict=True)))
    return plain


def numbers_in(cells: Sequence[str] | pd.Series) -> np.ndarray:
    """Of plain cells, with NaN for a gap or a word."""
    values = pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce").to_numpy(float)
    return np.where(np.abs(values) < 1e100, values, np.nan)


def _is_input(name: str, cells: pd.Series, table: Table) -> bool:
    values, filled = numbers_in(cells), (cells != "").to_numpy()
    odd = filled & np.isnan(values)
    if odd.sum() > (1 - NUMERIC) * filled.sum():
        if cells[filled].str.count(" ").mean() >= PROSE and cells.nunique() > len(cells) / 2:
            raise CausalShiftError(
                f"{table.source} holds prose in {name!r}. To classify that, name it with data.columns.text, or "
                "--column text=NAME. To learn from the other columns, list it under data.unused."
            )
    elif odd.any():
        table.notes.append(
            f"The column {name!r} holds numbers, and {counted(odd.sum(), 'other cell')}, read as gaps: the first is "
            f"{cells[odd].iloc[0]!r} at {cells.index[odd][0]}."
        )
    elif filled.all() and len(cells) > 2 and identifies_rows(name, values):
        table.notes.append(f"The column {name!r} only numbers the rows, so no model reads it.")
        return False
    return True
