"""Take shortcuts out of a user's inputs, where that is the best repair: a table's columns, and a text's phrases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.editing import cells_at, column_place, reworded, text_places, with_column, without_phrase
from causalshift.data.forms import in_form_of, native
from causalshift.detect.finding import Finding
from causalshift.errors import CausalShiftError
from causalshift.words import some


@dataclass(frozen=True)
class Removal:
    columns: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()

    @classmethod
    def of(cls, findings: Sequence[Finding]) -> "Removal":
        found = [each for each in findings if each.removable]
        # Several columns that were named together are joined by a plus.
        columns = [[each.column] if each.column else each.name.split("+") for each in found if each.remedy == "column"]
        phrases = [each.phrase for each in found if each.phrase]
        return cls(tuple(dict.fromkeys(name for names in columns for name in names)), tuple(dict.fromkeys(phrases)))

    @property
    def names(self) -> list[str]:
        return [*self.columns, *self.phrases]

    def __call__(self, given: Any, fillers: Mapping[str, Any] | None = None) -> Any:
        """A copy in the same form. Columns are dropped or, for a model that expects them, hold their `fillers`."""
        if not self.names:
            return given
        if self.phrases and isinstance(given, str):
            return self._without_phrases([given])[0]
        inputs = native(given)
        if self.phrases:
            if isinstance(inputs, pd.DataFrame) and inputs.shape[1] > 1 and not text_places(inputs):
                raise CausalShiftError("X has several columns, and none is called 'text'. Give the texts alone.")
            return in_form_of(given, reworded(inputs, self._without_phrases))
        places = {name: place for name in self.columns if (place := column_place(inputs, name)) is not None}
        if not places:
            raise CausalShiftError(
                f"X has no column {some(self.columns)}. Give it with the columns that were searched."
            )
        if fillers is None:
            kept = [place for place in range(np.shape(inputs)[1]) if place not in places.values()]
            frame = isinstance(inputs, pd.DataFrame)
            return in_form_of(given, inputs.iloc[:, kept] if frame else np.array(inputs)[:, kept])
        for name, filler in fillers.items():
            if name not in places:
                raise CausalShiftError(f"X has no column {name!r}, which it had in training.")
            inputs = with_column(inputs, places[name], filler[np.zeros(len(inputs), int)])
        return in_form_of(given, inputs)

    def fillers(self, inputs: Any) -> dict[str, Any]:
        """Each column's commonest cell, as an array of one."""
        found = {}
        for name in self.columns:
            if (place := column_place(inputs, name)) is not None:
                codes = pd.factorize(cells := cells_at(inputs, place))[0]
                found[name] = cells[[int(np.argmax(codes == np.bincount(codes[codes >= 0], minlength=1).argmax()))]]
        return found

    def _without_phrases(self, parts: Sequence[str]) -> list[str]:
        for phrase in self.phrases:
            parts = [without_phrase(each, phrase) for each in parts]
        return list(parts)
