"""Labels for some of the deployment's rows."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.indexes import Pairing
from causalshift.api.joining import data_columns, joined_rows, keyed_frame
from causalshift.api.predictions import opened
from causalshift.api.tasks import Multilabel, Task
from causalshift.config.data import Columns
from causalshift.core.column_names import names_an_id
from causalshift.data.examples import WARNING, Examples, Table
from causalshift.data.forms import as_list, native
from causalshift.data.names import code
from causalshift.data.readers.columns import column_key, find_column
from causalshift.data.readers.measures import numbers_in
from causalshift.data.readers.numerals import MISSING
from causalshift.data.readers.paths import existing
from causalshift.data.readers.records import frame_table
from causalshift.data.readers.targets import GAPS, read_numbers, read_ticks
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some

WHO, RANK = "deployment_labels", "label_rank"


def _opened(given: Any, listed: Examples, classes: Sequence[str]) -> tuple[Any, str]:
    """As a `Table` if its rows have keys, and with its name in messages."""
    who = os.fspath(given) if isinstance(given, str | os.PathLike) else WHO
    if isinstance(given, str | os.PathLike):
        given = opened(existing(who, "the deployment labels"), list(classes), len(listed))
    elif isinstance(given, Mapping):
        given = pd.Series(given, dtype=object)
    given = native(given)
    if isinstance(given, pd.Series) and not given.name:
        given = given.rename("label")
    if isinstance(given, pd.DataFrame) and (RANK in given or any(names_an_id(str(name)) for name in given)):
        given = frame_table(given, who)
    elif isinstance(given, pd.DataFrame | pd.Series) and keyed_frame(pd.DataFrame(given), listed) is not None:
        given = frame_table(keyed_frame(pd.DataFrame(given), listed), who)
    return given, who


def read_targets(given: Any, inputs: Any, listed: Examples, task: Task, texts: bool) -> np.ndarray:
    """[n, targets]: for each listed example its number, or a 0 or 1 for each label. A gap is NaN."""
    given, who = _opened(given, listed, ())
    several = isinstance(task, Multilabel)
    if isinstance(given, Table):
        for name in (name for name in task.names if several and column_key(name) not in map(column_key, given.cells)):
            raise CausalShiftError(f"{who} has no column {name!r}. It needs one of 0 and 1 for each label.")
        found = _of_table(given, listed, task.names, texts)
    else:
        parts = [_one_label(given, task, place, who) for place in range(len(task.names))] if several else [given]
        found = [_of_values(each, inputs, len(listed), who) for each in parts]
    read, columns = read_ticks if several else read_numbers, []
    for name, cells in zip(task.names, found, strict=True):
        cells = cells.mask(cells.map(code).isin(MISSING), "").rename(name).rename(lambda row: f"example {row + 1}")
        columns.append(read(cells, Table(Path(who), cells.to_frame()), gaps=True))
    return np.column_stack(columns)


def _one_label(given: Any, task: Task, place: int, who: str) -> pd.Series | np.ndarray:
    if isinstance(given, pd.DataFrame) and task.names[place] in given:
        return given[task.names[place]]
    known = [row for row in given if row is not None] if isinstance(given, list) else []
    if known and all(isinstance(one, str) for row in known for one in row):  # lists of labels
        return np.array([None if row is None else int(code(task.names[place]) in map(code, row)) for row in given])
    rows = [[None] * len(task.names) if row is None else row for row in given] if isinstance(given, list) else given
    if np.shape(rows := np.array(rows, object))[1:] != (len(task.names),):
        raise CausalShiftError(f"{who} needs a 0, a 1 or a gap for each example and each of {some(task.names, 4)}.")
    return rows[:, place]


def read_labels(
    given: Any, inputs: Any, listed: Examples, classes: Sequence[str], label_name: str, texts: bool
) -> np.ndarray:
    """For each listed example its class's place, -1 for a class that the labelled data lacks, or NaN."""
    given, who = _opened(given, listed, classes)
    if isinstance(given, Table):
        (values,) = _of_table(given, listed, [label_name], texts)
    else:
        values = _of_values(given, inputs, len(listed), who)

    places = {code(name): place for place, name in enumerate(classes)}
    places = {code(f"'{name}"): place for place, name in enumerate(classes)} | places  # as deployment.csv guards it
    spelt = values.map({each: code(each) for each in values.unique()})
    unknown = ~spelt.isin([*places, *GAPS])
    if unknown.any():
        names = values[unknown].unique().tolist()
        said = f"{who} has {some(names)}, which matches no class.{suggest(names[0], classes)}"
        if not spelt.isin(places).any() or suggest(names[0], classes):
            raise CausalShiftError(f"{said} The classes are {some(classes, 20)}.")
        listed.notes.append(f"{WARNING}{said} The model counts as wrong on {counted(int(unknown.sum()), 'such row')}.")
    elif not spelt.isin(places).any():
        listed.notes.append(f"{WARNING}{who} holds no label, so the forecast has none.")
    return np.where(unknown, -1, spelt.map(places).to_numpy(float))


def _of_values(given: Any, inputs: Any, count: int, who: str) -> pd.Series:
    if isinstance(given, pd.DataFrame) and given.shape[1] > 1 and "label" in given:
        given = given["label"]
    if isinstance(given, pd.Series | pd.DataFrame):
        index = inputs.index if isinstance(inputs, pd.Series | pd.DataFrame) else pd.RangeIndex(count)
        some_of_them = len(given) < count and given.index.is_unique and given.index.isin(index).all()
        given = given.astype(object).reindex(index) if some_of_them else Pairing(inputs, count)(given, who)
    if len(values := as_list(given, who)) != count:
        raise CausalShiftError(
            f"{who} has {counted(len(values), 'value')}, and the deployment data has {count:,} rows. Give one for each "
            "row, with a gap where there is none, or a table with an id."
        )
    return pd.Series(["" if pd.isna(each) else str(each) for each in values])


def _label_column(table: Table, label_name: str) -> str:
    cells = table.cells
    named = [name for name in cells if column_key(name) == column_key(label_name)]
    column = named[0] if named else find_column("label", cells, Columns())
    if column is None and cells.shape[1] > 2:
        raise CausalShiftError(f"{table.source} has no column 'label'. It has {some(cells, 30)}.")
    return column or cells.columns[-1]


def _of_table(table: Table, listed: Examples, label_names: Sequence[str], texts: bool) -> list[pd.Series]:
    cells = table.cells
    if cells.empty:
        raise CausalShiftError(f"{table.source} has no rows.")
    columns = [_label_column(table, name) for name in label_names]
    numbers = [numbers_in(cells[name]) for name in cells if column_key(name) == "row"]
    if numbers and np.isin(numbers[0], np.arange(1, len(listed) + 1)).all() and len(set(numbers[0])) == len(cells):
        places = numbers[0].astype(int) - 1
    else:
        places = _joined(table, columns, listed, texts)
    if (strays := (places < 0) & (cells[columns] != "").any(axis=1).to_numpy()).any():
        raise CausalShiftError(
            f"{table.source} labels {counted(int(strays.sum()), 'row')} that the deployment data lacks, first at "
            f"{cells.index[strays][0]}. Label the rows of the audit's deployment.csv, or give both tables an id."
        )
    known = cells[places >= 0].set_axis(places[places >= 0]).reindex(range(len(listed)), fill_value="")
    return [known[name] for name in columns]


def _joined(table: Table, columns: list[str], listed: Examples, texts: bool) -> np.ndarray:
    """A table that has ids or ranks may well have been sorted, so it is never taken in order."""
    has_keys = any(name == RANK or names_an_id(name) for name in table.cells if name not in columns)
    refusal = (
        f"The rows of {table.source} cannot be matched to the deployment data's, whose first id is "
        f"{listed.rows['id'].iloc[0]!r}. Keep the column id of deployment.csv, and give the data under the name that "
        "it had then."
    )
    return joined_rows(table, columns, listed, data_columns(listed, texts), refusal if has_keys else None)[0]
