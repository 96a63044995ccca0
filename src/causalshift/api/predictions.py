"""Predictions that a user gives, as the answers for each listed example."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.answers import TRUTH_KEYS, Answers, names_a_chance
from causalshift.api.joining import IN_ORDER, data_columns, in_order, joined_rows
from causalshift.api.tasks import Task
from causalshift.config.data import Columns
from causalshift.core.column_names import names_an_id
from causalshift.data.examples import Examples, Table
from causalshift.data.names import code
from causalshift.data.readers.columns import USUAL, column_key
from causalshift.data.readers.measures import numbers_in
from causalshift.data.readers.paths import existing
from causalshift.data.readers.records import PREDICTION_KEYS, frame_table
from causalshift.data.readers.tables import open_table
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some


def read_predictions(given: Any, listed: Examples, task: Task, texts: bool, who: str) -> tuple[Answers, list[str]]:
    """With an empty answer for an example that has none, and the data's own columns that hold those answers."""
    if isinstance(given, str | os.PathLike):
        given = opened(existing(os.fspath(given), "the predictions"), task.classes, len(listed))
    elif isinstance(given := task.unpacked(given), pd.DataFrame):
        given = frame_table(given, who)
    if not isinstance(given, Table):
        answers = task.of_array(given, who)
        answers = answers.at(in_order(len(answers.values), listed, who), len(listed))
        return replace(answers, how=f"{answers.how}, {IN_ORDER}"), []
    if given.cells.empty:
        raise CausalShiftError(f"{given.source} has no rows.")
    return _of_table(given, listed, data_columns(listed, texts), task)


def opened(path: Path, classes: list[str], count: int) -> Table | np.ndarray:
    if path.suffix.lower() == ".npy":
        try:
            return np.load(path, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise CausalShiftError(
                f"{path} is not an array of numbers or texts. A pickled one is never opened."
            ) from error
    columns = Columns(label=PREDICTION_KEYS[0])
    table = open_table(path, columns, any_header=True)[0]
    names, cells = list(table.cells), table.cells
    is_answer = code(names[0]) in map(code, classes) or np.isfinite(numbers_in(names[:1])[0])
    if len(names) == 1 and is_answer and len(cells) == count - 1:
        return np.array([names[0], *cells[names[0]]], object)
    if names[0] != "column_1":
        return table
    if len(cells) == count + 1:  # a header of numbers, as pandas gives an array
        if len(names) == 2 and not cells.iloc[0, 0]:  # or a series, with its index
            table.cells = cells.iloc[1:].set_axis(["index", PREDICTION_KEYS[0]], axis=1)
            return table
        return open_table(path, columns)[0]
    scores = np.column_stack([numbers_in(cells[name]) for name in names])
    if len(names) > 1 and (scores % 1 > 0).any(0).all():
        return scores
    if len(names) == 2 and cells[names[0]].is_unique:
        table.cells = cells.set_axis(["id", PREDICTION_KEYS[0]], axis=1)
    return table


def _of_table(table: Table, listed: Examples, known: dict[str, pd.Series], task: Task) -> tuple[Answers, list[str]]:
    label = listed.roles.get("label", "label")
    options = task.columns(table, label, known)
    if not options:
        raise CausalShiftError(
            f"{table.source} has no column 'prediction', nor {task.other_columns}. It has "
            f"{some(table.cells, 30)}. Call the column of the model's answers 'prediction'."
        )
    every = {name for columns in options for name in columns}
    places, how = joined_rows(table, every, listed, known)
    truth = np.append(listed.rows["label"].map(code).to_numpy(), "")[places]

    def is_truth(columns: list[str]) -> bool:
        """Under the label's name stands either a submission, or the truth beside the predictions."""
        pairs = pd.DataFrame({"theirs": table.cells[columns[0]].map(code).to_numpy(), "truth": truth})[places >= 0]
        same = len(pairs.drop_duplicates()) == pairs["theirs"].nunique() == pairs["truth"].nunique()
        same = same and task.may_be_truth(pairs["theirs"], pairs["truth"])
        return len(columns) == 1 and column_key(columns[0]) in label_keys and same

    label_keys = set(map(column_key, (label, *USUAL["label"])))
    columns = next((each for each in options if not is_truth(each)), options[0])
    explained = {*map(column_key, (*known, *columns)), "confidence"}
    others = [name for name in table.cells if column_key(name) not in explained and not names_an_id(name)]
    if is_truth(columns) and len(others) > 1:
        raise CausalShiftError(
            f"{table.source} has the labels in {columns[0]!r}, and also {some(others)}. Call the column of the "
            "model's answers 'prediction'."
        )
    if how == IN_ORDER:
        _check_truth(table, columns, truth, listed)
    if len(spare := table.cells.index[places < 0]):
        how += f" ({counted(len(spare), 'row')} with no example, first {spare[0]})"
    answers = task.of_columns(table, columns).at(places, len(listed))
    outputs = {column_key(name) for name in table.cells if name in every or names_a_chance(name)}
    return replace(answers, how=f"{answers.how}, {how}"), [name for name in known if column_key(name) in outputs]


def _check_truth(table: Table, answers: list[str], truth: np.ndarray, listed: Examples) -> None:
    """Where the labels stand beside the predictions, they show whether the order is the data's."""
    keys = {*TRUTH_KEYS, "label", "target", column_key(listed.roles.get("label", "label"))}
    for name in (name for name in table.cells if column_key(name) in keys and name not in answers):
        theirs = table.cells[name].map(code).to_numpy()
        if set(theirs) <= set(truth) and (theirs != truth).mean() > 0.05:
            raise CausalShiftError(
                f"The labels in the column {name!r} of {table.source} are not the data's, first at "
                f"{table.cells.index[theirs != truth][0]}. Give both tables an id column, or put them in one order."
            )


def measured_rows(answers: Answers | None, rows: pd.DataFrame, who: str) -> tuple[np.ndarray, str]:
    """Which `rows` [n] a model is measured on, and those in words: the last part that it has any answers for.

    Without `answers`, the model can be asked about any row. Each row has its `place` among the answers.
    """
    answered = np.ones(len(rows), bool) if answers is None else answers.values[rows["place"].astype(int)] != ""
    chosen, words = np.ones(len(rows), bool), ""
    if "split" in rows and rows["split"].nunique() > 1:
        part = next((each for each in ("test", "val") if answered[rows["split"] == each].any()), "train")
        chosen = (rows["split"] == part).to_numpy()
        words = f"Only the {counted(int(chosen.sum()), 'row')} marked as {part}, of {len(rows):,}, are audited."
    if answers and len(lacking := rows["id"][chosen & ~answered]):
        raise CausalShiftError(
            f"{who} is missing a prediction for {counted(len(lacking), 'example')}: {some(lacking, 3)}. It was read "
            f"as {answers.how}."
        )
    return chosen, words
