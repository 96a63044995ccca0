"""The task of one class an example. Its answers have to be matched to the labels, by name or by number."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.answers import Answers, answer_columns, of_array, of_columns
from causalshift.api.class_order import as_classes, check_width
from causalshift.api.tasks import Said, Task
from causalshift.core.dataset import Dataset
from causalshift.data.examples import Table
from causalshift.data.names import fold, respell, usual_spellings
from causalshift.errors import CausalShiftError
from causalshift.words import some


class Classification(Task):
    """`names` has all of the data's classes, since the audited rows may lack some."""

    @property
    def classes(self) -> list[str]:
        return sorted(self.names)

    @property
    def other_columns(self) -> str:
        return "one of scores for each class"

    def check(self, cells: pd.Series) -> None:
        classes = cells.drop_duplicates().map(fold).unique()
        if len(classes) < 2:
            raise CausalShiftError(f"The examples have one class, {some(classes)}. A classifier needs two or more.")
        if len(classes) > max(len(cells) / 2, 20):
            raise CausalShiftError(
                f"There are {len(classes):,} different labels for {len(cells):,} examples, so they do not look like "
                "classes."
            )

    def searched(self, data: Dataset, cells: np.ndarray) -> list[Dataset]:
        return [data]

    def split(self, cells: np.ndarray) -> list[np.ndarray]:
        return [cells]

    def of_array(self, outputs: Any, who: str) -> Answers:
        return of_array(outputs, self.classes, who)

    def columns(self, table: Table, label: str, known: Collection[str]) -> list[list[str]]:
        return answer_columns(table, self.classes, label, known)

    def of_columns(self, table: Table, columns: Sequence[str]) -> Answers:
        return of_columns(table, columns, self.classes)

    def may_be_truth(self, theirs: pd.Series, truth: pd.Series) -> bool:
        """The same classes may have other names there."""
        return True

    def check_width(self, width: int, own: list[str], who: str) -> None:
        check_width(width, self.classes, self.order, own, who)

    def said(self, answers: Answers, labels: pd.Series, own: list[str], who: str) -> Said:
        labels, names = self._spelt(labels)
        predicted, how = as_classes(answers, labels, names, self.order, own, who)
        how = answers.how if how == "by name" else f"{answers.how}, with the classes in {how}"
        return Said(answers, labels, own, predicted, how)

    def beside(self, said: Said, answers: Answers, who: str) -> np.ndarray:
        """What it `said` of labelled examples settles the order of its classes."""
        alike, distinct = (
            (answers.width, answers.names) == (said.answers.width, said.answers.names),
            set(answers.values),
        )
        if alike and distinct.issubset(said.meanings):
            return pd.Series(answers.values).map(said.meanings).to_numpy()
        labels, names = self._spelt(said.labels)
        if not alike or (not answers.width and distinct.isdisjoint(said.meanings)):
            return as_classes(answers, labels[:0], names, self.order, said.own, who)[0]
        both = replace(answers, values=np.concatenate([said.answers.values, answers.values]))
        return as_classes(both, labels, names, self.order, said.own, who)[0][len(labels) :]

    def _spelt(self, labels: pd.Series) -> tuple[pd.Series, list[str]]:
        """The labels and all classes, sorted, as the audited rows mostly spell them."""
        spellings = {fold(name): name for name in self.names} | usual_spellings(labels)
        return respell(labels, spellings), sorted(spellings.values())
