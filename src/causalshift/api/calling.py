"""Call a user's model on edited copies of a sample of its inputs, within a budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from causalshift.api.editing import edited, taken
from causalshift.core.dataset import Dataset
from causalshift.detect.edits import Edit
from causalshift.errors import CausalShiftError

# With its first answer and the check that it repeats that, a model sees an example at most 20 times.
MAX_EDITS = 18
# The examples that it is asked about by default, and at most. Images take far longer.
SAMPLE, IMAGE_SAMPLE, MAX_SAMPLE = 1000, 300, 2000
# The share of its answers that may differ when it is asked again.
UNSTEADY = 0.01
NOT_ASKED = "The model's reliance was judged from its mistakes alone, since it could not be asked about edited inputs."


@dataclass(frozen=True, eq=False)
class Caller:
    """`answer` gives the predictions [n, targets] for so many inputs like these `inputs`, which are of one `kind`.

    Each searched row is at one of the `places` in them, and has its file among the `images`. What goes wrong is added
    to the `warnings`, since the rest of an audit stands without this.
    """

    answer: Callable[[Any, int], np.ndarray]
    inputs: Any
    places: np.ndarray
    kind: str
    images: Sequence[Any] = ()
    warnings: list[str] = field(default_factory=list)

    def repeats(self, rows: np.ndarray, predicted: np.ndarray, differ: Callable[..., np.ndarray]) -> bool:
        """Whether it answers some rows as it did, in another order. If not, a change says nothing of an edit."""
        rows = np.random.default_rng(0).permutation(rows)
        again = self._answered(lambda _: taken(self.inputs, self.places[rows]), len(rows), "a sample of its inputs")
        if again is not None and (share := differ(predicted[rows], again).mean()) > UNSTEADY:
            self.warnings.append(
                f"{NOT_ASKED} It changed {share:.0%} of its answers for the same inputs in another order. If it is "
                "random, fix its seed or switch dropout off."
            )
        return not self.warnings

    def __call__(self, edit: Edit) -> np.ndarray | None:
        def inputs(scratch: Path) -> Any:
            return edited(self.inputs, self.places, edit, self.images, scratch)

        return self._answered(inputs, len(edit.rows), f"the edit [{edit.words}]")

    def _answered(self, inputs: Callable[[Path], Any], count: int, what: str) -> np.ndarray | None:
        if self.warnings:
            return None
        with TemporaryDirectory() as scratch:
            try:
                own = inputs(Path(scratch))
                return None if own is None else self.answer(own, count)
            except CausalShiftError as error:
                self.warnings.append(f"{NOT_ASKED} On {what}: {error}")
                return None


@dataclass(frozen=True, eq=False)
class Asked:
    """A `caller` as the search of one `target` may use it."""

    caller: Caller
    target: int
    rows: np.ndarray
    max_edits: int

    @property
    def kind(self) -> str:
        return self.caller.kind

    def __call__(self, edit: Edit) -> np.ndarray | None:
        predicted = self.caller(edit)
        return None if predicted is None else predicted[:, self.target]


def askable(caller: Caller, searched: Sequence[Dataset], predicted: np.ndarray, rows: np.ndarray) -> list[Asked]:
    """For each target, or none if the model does not repeat its predictions [n, targets] for the sample's `rows`.

    The targets share the calls. Where each would get under two edits, it gets two of fewer rows.
    """

    def differ(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.array([data.target.changed(before[:, n], after[:, n]) for n, data in enumerate(searched)])

    if not caller.repeats(rows, predicted, differ):
        return []
    edits = max(MAX_EDITS // len(searched), 2)
    share, order = min(MAX_EDITS / (edits * len(searched)), 1), np.random.default_rng(0).permutation(rows)
    # Each takes the next stretch of the sample, so that no example is sent more often than another.
    size = int(share * len(rows))
    own = [np.sort(np.roll(order, -number * size)[:size]) for number in range(len(searched))]
    return [Asked(caller, number, each, edits) for number, each in enumerate(own)]
