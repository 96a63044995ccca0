"""What a model predicts: classes, a number or several labels. Each task reads its answers, and says what is searched.

One example's label or answer is a text: a class, a number, or a 0 or 1 for each label in turn.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.answers import SLACK, Answers, answer_columns, column_families, unpacked
from causalshift.core.column_names import names_an_id
from causalshift.core.dataset import Dataset
from causalshift.core.target import Numbers
from causalshift.data.examples import Table
from causalshift.data.forms import native
from causalshift.data.names import code, fold
from causalshift.data.readers.columns import column_key
from causalshift.data.readers.records import PREDICTION_KEYS
from causalshift.data.readers.targets import (
    TICKS,
    number_cells,
    read_numbers,
    tick_cells,
    ticks_of_cells,
    ticks_of_lists,
)
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import some


@dataclass(frozen=True)
class Said:
    """A model's `answers` to examples with those `labels`, and the `predictions` [n] that they stand for.

    The labels are indexed by their places in the listing. The model has its `own` names for the classes, and `how` says
    how its answers were read.
    """

    answers: Answers
    labels: pd.Series
    own: list[str]
    predictions: np.ndarray
    how: str

    @cached_property
    def meanings(self) -> dict[str, str]:
        """The prediction that each distinct answer stands for."""
        return dict(zip(self.answers.values, self.predictions, strict=True))


@dataclass(frozen=True)
class Task(ABC):
    """Of the targets, or the classes, in `names`. The user may have declared the `order` of a model's outputs."""

    names: tuple[str, ...]
    order: tuple[str, ...] = ()

    @property
    def classes(self) -> list[str]:
        """The names that an answer may be, sorted."""
        return []

    @property
    def other_columns(self) -> str:
        """In words, what a table of predictions may have in place of a column 'prediction'."""
        return f"one named after each of {some(self.names, 4)}"

    @abstractmethod
    def check(self, cells: pd.Series) -> None:
        """Refuse labels that can have no model."""

    @abstractmethod
    def searched(self, data: Dataset, cells: np.ndarray) -> list[Dataset]:
        """The data with the labels [n], once for each target."""

    @abstractmethod
    def split(self, cells: np.ndarray) -> list[np.ndarray]:
        """Predictions [n] as each target's: its classes by name, or numbers."""

    def unpacked(self, outputs: Any) -> Any:
        return unpacked(outputs)

    @abstractmethod
    def of_array(self, outputs: Any, who: str) -> Answers: ...

    @abstractmethod
    def columns(self, table: Table, label: str, known: Collection[str]) -> list[list[str]]:
        """Those that may hold the answers, the likeliest first. The data has a `label` column, and `known` others."""

    @abstractmethod
    def of_columns(self, table: Table, columns: Sequence[str]) -> Answers: ...

    def may_be_truth(self, theirs: pd.Series, truth: pd.Series) -> bool:
        """For a column whose values go one to one with the labels', as those of any two measurements do."""
        return not (theirs != truth).mean() > 0.5

    def check_width(self, width: int, own: list[str], who: str) -> None:  # noqa: B027
        """Of a model's first outputs, where a fault should not wait for the rest."""

    def said(self, answers: Answers, labels: pd.Series, own: list[str], who: str) -> Said:
        return Said(answers, labels, own, answers.values, answers.how)

    def beside(self, said: Said, answers: Answers, who: str) -> np.ndarray:
        """The predictions [n] that further answers of the same model stand for."""
        return answers.values


class Regression(Task):
    def searched(self, data: Dataset, cells: np.ndarray) -> list[Dataset]:
        numbers = Numbers(self.split(cells)[0])
        return [replace(data, labels=numbers.labels, classes=numbers.halves(self.names[0]), numbers=numbers)]

    def split(self, cells: np.ndarray) -> list[np.ndarray]:
        return [np.array([float(cell) for cell in cells])]

    def check(self, cells: pd.Series) -> None:
        if cells.nunique() < 2:
            raise CausalShiftError(f"The target {self.names[0]!r} is {cells.iloc[0]} in every row, so it has no model.")

    def of_array(self, outputs: Any, who: str) -> Answers:
        return Answers(number_cells(_numbers(outputs, 1, "one number for each example", who)[:, 0]), "numbers")

    def columns(self, table: Table, label: str, known: Collection[str]) -> list[list[str]]:
        return [each for each in answer_columns(table, (), self.names[0], known) if len(each) == 1]

    def of_columns(self, table: Table, columns: Sequence[str]) -> Answers:
        numbers = read_numbers(table.cells[columns[0]], table, gaps=True)
        return Answers(number_cells(numbers), f"numbers in {columns[0]!r}")


@dataclass(frozen=True)
class Multilabel(Task):
    """Each label is searched as two classes."""

    def __post_init__(self) -> None:
        if self.order and sorted(map(code, self.order)) != sorted(map(code, self.names)):
            raise CausalShiftError(
                f"The model's classes, {some(self.order, 20)}, must be the labels: {some(self.names, 20)}."
            )

    def _ticks_by_label(self, cells: np.ndarray) -> list[tuple[tuple[str, str], np.ndarray]]:
        """Each label's two classes, and a 0 or 1 [n]."""
        digits = np.array(cells, f"U{len(self.names)}").view("U1").reshape(len(cells), -1)
        return [
            ((f"no {name}", name), (own == "1").astype(int)) for name, own in zip(self.names, digits.T, strict=True)
        ]

    def searched(self, data: Dataset, cells: np.ndarray) -> list[Dataset]:
        return [replace(data, labels=ticks, classes=classes) for classes, ticks in self._ticks_by_label(cells)]

    def split(self, cells: np.ndarray) -> list[np.ndarray]:
        return [np.array(classes, object)[ticks] for classes, ticks in self._ticks_by_label(cells)]

    def check(self, cells: pd.Series) -> None:
        if cells.nunique() < 2:
            raise CausalShiftError("Every example has the same labels, so they have no model.")

    def unpacked(self, outputs: Any) -> Any:
        outputs = native(getattr(outputs, "logits", outputs))
        outputs = outputs.tolist() if isinstance(outputs, pd.Series) else outputs
        if not (isinstance(outputs, list | tuple) and outputs):
            return unpacked(outputs)
        if getattr(outputs[0], "ndim", 0) == 2:  # scikit-learn's predict_proba, which is [n, 2] for each label
            return np.column_stack([each[:, -1] * (each.shape[1] > 1) for each in outputs])
        if not all(isinstance(each, list | tuple | set | frozenset) for each in outputs):
            return unpacked(outputs)
        if any(isinstance(one, Mapping) for each in outputs[:1] for one in each):  # a transformers pipeline's
            return pd.DataFrame([{one["label"]: one["score"] for one in each} for each in outputs])
        if all(isinstance(one, str) for each in outputs for one in each) or len(set(map(len, outputs))) > 1:
            ticks = self.in_order(ticks_of_lists(map(str, each) for each in outputs), "The model")
            return pd.DataFrame(ticks, columns=list(self.names))
        return unpacked(outputs)

    def in_order(self, ticks: pd.DataFrame, who: str) -> np.ndarray:
        known = list(map(fold, self.names))
        for name in (name for name in ticks if fold(name) not in known):
            raise CausalShiftError(
                f"{who} has the label {name!r}, which the data lacks.{suggest(name, self.names)} The labels are "
                f"{some(self.names, 20)}."
            )
        return ticks.rename(columns=fold).reindex(columns=known, fill_value=0).to_numpy(float)

    def of_array(self, outputs: Any, who: str) -> Answers:
        order = self.order or self.names
        scores = _numbers(outputs, len(order), f"a score or a 0 or 1 for each of {some(order, 4)}, in that order", who)
        places = [list(map(code, order)).index(code(name)) for name in self.names]
        return _of_scores(scores[:, places], f" in the order {some(order)}")

    def columns(self, table: Table, label: str, known: Collection[str]) -> list[list[str]]:
        """One of lists; or those named after the labels, `p(cat)` before `cat`; or numbered ones, in order."""
        families, named = column_families(table.cells, self.names), []
        for around in sorted(families, reverse=True):
            column_of = {stem: name for name, stem in families[around].items()}
            if all(code(name) in column_of for name in self.names):
                named.append([column_of[code(name)] for name in self.names])
        lists = [[name] for name in table.cells if column_key(name) in PREDICTION_KEYS]
        numbered = [name for name in table.cells if name not in known and not names_an_id(name)]
        in_order = len(numbered) == len(self.names) and all(name[-1].isdigit() for name in numbered)
        return [*lists, *named] or [numbered] * in_order

    def of_columns(self, table: Table, columns: Sequence[str]) -> Answers:
        where = f" in {some(columns, 3)}"
        if len(columns) < len(self.names):
            ticks = self.in_order(ticks_of_cells(table.cells[columns[0]]), str(table.source))
            return Answers(tick_cells(ticks), f"lists of labels{where}")
        cells = table.cells[list(columns)].map(lambda cell: str(TICKS.get(fold(cell), cell)))
        return _of_scores(np.column_stack([read_numbers(cells[name], table, gaps=True) for name in cells]), where)


def _numbers(outputs: Any, width: int, wanted: str, who: str) -> np.ndarray:
    try:
        values = np.asarray(native(outputs), float)
    except (ValueError, TypeError) as error:
        raise CausalShiftError(f"{who} must give {wanted}: {error}") from error
    if values.shape[1:] != (width,) and (values.ndim, width) != (1, 1):
        raise CausalShiftError(f"{who} gives the shape {list(values.shape)}, and must give {wanted}.")
    return np.where(np.isfinite(values), values, np.nan).reshape(len(values), width)


def _of_scores(scores: np.ndarray, where: str) -> Answers:
    known = scores[~np.isnan(scores)]
    if np.isin(known, (0, 1)).all():
        cut, how = 0.5, f"a 0 or 1 for each label{where}"
    elif known.min() >= -SLACK and known.max() <= 1 + SLACK:
        cut, how = 0.5, f"each label's probability{where}, cut at 0.5"
    elif known.min() < 0:
        cut, how = 0.0, f"each label's logit{where}, cut at 0"
    else:
        raise CausalShiftError(
            f"The labels' scores{where} go from {known.min():g} to {known.max():g}, and nothing says where a label "
            "starts. Give a 0 or 1, or a probability, for each."
        )
    return Answers(tick_cells(np.where(np.isnan(scores), np.nan, scores > cut)), how)
