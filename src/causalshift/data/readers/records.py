"""Examples that are the rows of a table: numbers, categories and gaps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples, Table
from causalshift.data.names import encodable, fold, tidy
from causalshift.data.readers.columns import column_key, interpret, look_up
from causalshift.data.readers.measures import FEWEST_ROWS, FITS, NUMBER, forms_of, in_plain_words, is_date, measured
from causalshift.data.readers.numerals import MISSING, decimal_mark, identifies_rows, parse
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

MOST_COLUMNS, MOST_CELLS = 500, 50_000_000
# A column holds prose if its cells have so many words.
PROSE = 8
PREDICTION_KEYS = tuple(
    map(column_key, ("prediction", "predictions", "predicted", "pred", "y_pred", "predicted_label", "predicted_class"))
)


def frame_table(frame: pd.DataFrame, name: str) -> Table:
    """A data frame as a file's table would be read."""
    cells = frame.astype(object).where(frame.notna(), "").astype(str)
    cells.columns = [tidy(str(each)) for each in frame.columns]
    if twice := cells.columns[cells.columns.map(str.casefold).duplicated()].tolist():
        raise CausalShiftError(f"{name} has two columns called {twice[0]!r}. Rename one.")
    return Table(Path(name), cells.set_axis([f"row {number}" for number in range(1, len(cells) + 1)]))


def categorical_columns(frame: pd.DataFrame) -> tuple[str, ...]:
    """Those whose type says that they hold categories in no order, even if these are numbers."""
    types = frame.dtypes.items()
    return tuple(tidy(str(name)) for name, kind in types if isinstance(kind, pd.CategoricalDtype) and not kind.ordered)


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
    unused = look_up(options.unused, list(table.cells), table, "data.unused names")
    names = look_up(inputs, others, table, "the model reads") or [name for name in others if name not in unused]
    plain, kept = _plain({name: rows[META + name] for name in names}, table), []
    for name, cells in plain.items():
        rows[META + name], form = _typed(name, cells, table, strict=not inputs)
        if inputs or _is_input(name, cells, form, table):
            kept.append(name)
    if not kept:
        raise CausalShiftError(f"{table.source} has no column to learn from. It has {some(table.cells, 30)}.")
    columns = (plain[name].map({cell: fold(cell) for cell in plain[name].unique()}).tolist() for name in kept)
    records, ids = list(zip(*columns, strict=True)), [table.named(place) for place in rows.index]
    layout = ", ".join(filter(None, (f"a table with {counted(len(kept), 'input column')}", reading)))
    listed = Examples(rows.assign(id=ids).reset_index(drop=True), ids, lambda: iter(records), [], layout, table.notes)
    return replace(listed, columns=list(table.cells), fields=tuple(kept), roles=table.roles)


def _plain(columns: dict[str, pd.Series], table: Table) -> dict[str, pd.Series]:
    """With one spelling for each number, and a gap as an empty cell."""
    distinct = {name: cells.drop_duplicates() for name, cells in columns.items()}
    mark, plain = decimal_mark(distinct, table.source, ",", "Save the numbers without a thousands separator."), {}
    for name, cells in distinct.items():
        texts = cells.map(lambda cell: tidy(encodable(cell)))
        numbers, words = parse(texts, mark)[0], texts.mask(texts.str.lower().isin(MISSING), "")
        numbers = _with_other_signs(numbers, words, mark)
        numbers[texts.str.fullmatch(r"\d{16,}").to_numpy(bool)] = np.nan  # a float would round such a code
        spelt = [f"{number:.15g}" if np.isfinite(number) else word for number, word in zip(numbers, words, strict=True)]
        plain[name] = columns[name].map(dict(zip(cells, spelt, strict=True)))
    return plain


def _with_other_signs(numbers: np.ndarray, words: pd.Series, mark: str) -> np.ndarray:
    """Among numbers, (5) and 5- are how accounts write -5, and wide digits are digits. Elsewhere they are words."""
    odd = np.isnan(numbers) & (words != "").to_numpy()
    if not odd.any() or not np.isfinite(numbers).any():
        return numbers
    narrow = words[odd].str.normalize("NFKC").str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)
    more = numbers.copy()
    more[odd] = parse(narrow, mark)[0]
    return more if np.isfinite(more).sum() >= FITS * (words != "").sum() else numbers


def _typed(name: str, cells: pd.Series, table: Table, strict: bool) -> tuple[pd.Series, str | None]:
    """With amounts, dates and durations spelt as plain numbers or from the year on, and the column's form."""
    forms = forms_of(cells)
    if len(forms) > 1 and strict:
        raise CausalShiftError(
            f"{table.source}: in the column {name!r}, {cells[cells != ''].iloc[0]!r} could start with the day or with "
            "the month. Write its dates as 2024-12-31, or leave it out with --unused (data.unused)."
        )
    if len(forms) != 1 or forms[0] == NUMBER:
        return cells, forms[0] if forms else None
    values = measured(cells, forms[0])
    return cells.mask(np.isfinite(values), in_plain_words(values, forms[0])), forms[0]


def _is_input(name: str, cells: pd.Series, form: str | None, table: Table) -> bool:
    """If it is not, or not wholly, the table's notes say so."""
    filled = (cells != "").to_numpy()
    if column_key(name) in PREDICTION_KEYS:
        table.notes.append(f"The column {name!r} holds a model's predictions, so no model reads it.")
        return False
    if form is None:
        if cells[filled].str.count(" ").mean() >= PROSE and cells.nunique() > len(cells) / 2:
            raise CausalShiftError(
                f"{table.source} holds prose in {name!r}. To classify that, name it with data.columns.text, or "
                "--column text=NAME, or in Python call it 'text'. To learn from the other columns, list it under "
                "data.unused."
            )
        words = filled & np.isnan(measured(cells, NUMBER))
        if words.sum() < filled.sum() / 2 and cells[filled & ~words].nunique() > 10 * FEWEST_ROWS:
            table.notes.append(
                f"The column {name!r} is read as categories, since {counted(words.sum(), 'cell')} among its numbers "
                f"hold none: the first is {cells[words].iloc[0]!r} at {cells.index[words][0]}. Empty those to use it."
            )
        elif len(cells) >= 10 * FEWEST_ROWS and filled.any() and cells[filled].value_counts().max() < FEWEST_ROWS:
            table.notes.append(
                f"The column {name!r} holds no numbers, dates or values that recur, so models learn nothing from it: "
                f"one is {cells[filled].iloc[0]!r}."
            )
        return True
    values = measured(cells, form)
    if (odd := filled & np.isnan(values)).any():
        table.notes.append(
            f"The column {name!r} holds {'dates' if is_date(form) else 'numbers'}, and "
            f"{counted(odd.sum(), 'other cell')}, read as gaps: the first is {cells[odd].iloc[0]!r} at "
            f"{cells.index[odd][0]}."
        )
    elif form == NUMBER and filled.all() and len(cells) > 2 and identifies_rows(name, values):
        table.notes.append(f"The column {name!r} only numbers the rows, so no model reads it.")
        return False
    return True
