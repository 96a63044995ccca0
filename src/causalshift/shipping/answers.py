"""What classifying gives: batches of answers, and the inputs that had none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from causalshift.inputs.kinds.base import Kind
from causalshift.words import counted, some, unreadable_list

MOST_NAMED = 50


@dataclass(frozen=True)
class Batch:
    """Readable inputs: their places in the list [n], probabilities [n, K] and the inputs as they were read."""

    places: np.ndarray
    probabilities: np.ndarray
    items: Sequence[Any]


@dataclass
class Faults:
    """Where the inputs are that could not be taken as they stood. An unreadable one has its reason too."""

    kind: Kind
    unreadable: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    too_long: list[str] = field(default_factory=list)

    def unreadable_text(self) -> str:
        return unreadable_list(self.unreadable, self.kind.unit, MOST_NAMED)

    def notes(self) -> list[str]:
        notes = []
        if self.empty:
            notes.append(f"No prediction for {counted(len(self.empty), 'row')} with an empty text: {some(self.empty)}.")
        if self.too_long:
            notes.append(
                f"Cut {counted(len(self.too_long), self.kind.single)} to the encoder's "
                f"{self.kind.record()['max_tokens']} tokens: {some(self.too_long)}."
            )
        return notes
