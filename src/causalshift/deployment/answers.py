"""How a model's answers stand to the probe's, which carries a forecast for the one over to the other."""

import numpy as np

from causalshift.deployment.arrays import Array, Record
from causalshift.deployment.margins import Margins

# Each cell's rate is drawn towards its bin's, and that towards the whole's, by so many imagined rows.
IMAGINED = 4


class Answers(Record):
    """A model's `accuracy` on so many `rows` that it was not trained on, and three rates for each cell.

    It `follows` the probe where that is right. Where that is wrong it `repeats` the mistake, or `mends` it.
    `offset` is what the rates miss of the accuracy on those same rows.
    """

    accuracy: float
    rows: int
    follows: Array
    repeats: Array
    mends: Array
    offset: float = 0.0

    @classmethod
    def of(
        cls, margins: Margins, cells: np.ndarray, labels: np.ndarray, predicted: np.ndarray, units: int
    ) -> "Answers":
        """The arrays are [n], and hold so many unrelated `units`."""
        bins = len(margins.middles)
        probe_right, agrees, correct = cells // bins == labels, cells // bins == predicted, predicted == labels

        def rate(happened: np.ndarray, among: np.ndarray, usual: float) -> np.ndarray:
            hits, counts = (
                np.bincount(cells[rows], minlength=margins.size).reshape(-1, bins) for rows in (happened & among, among)
            )
            whole = (hits.sum() + usual) / (counts.sum() + 1)
            by_bin = (hits.sum(0) + IMAGINED * whole) / (counts.sum(0) + IMAGINED)
            return ((hits + IMAGINED * by_bin) / (counts + IMAGINED)).ravel()

        rates = rate(agrees, probe_right, 1), rate(agrees, ~probe_right, 1), rate(correct, ~probe_right, 0)
        found = cls(accuracy=correct.mean(), rows=units, follows=rates[0], repeats=rates[1], mends=rates[2])
        right = margins.fit(np.bincount(margins.cells, margins.counts, margins.size)).right[0, cells]
        return found.model_copy(update={"offset": float(correct.mean() - found.chances(right, cells, agrees).mean())})

    def agreement(self, right: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The chance that it agrees with the probe on each row [n], from the chance that the probe is `right`."""
        return right * self.follows[cells] + (1 - right) * self.repeats[cells]

    def chances(self, right: np.ndarray, cells: np.ndarray, agrees: np.ndarray | None) -> np.ndarray:
        """That the model is right on each row [n], with or without knowing whether it `agrees` with the probe."""
        together, alone = right * self.follows[cells], (1 - right) * self.mends[cells]
        if agrees is None:
            return together + alone
        agreement = self.agreement(right, cells)
        apart = np.where(agreement < 1 - 1e-9, alone / (1 - agreement).clip(1e-9), 1 - right).clip(0, 1)
        return np.where(agrees, together / agreement.clip(1e-9), apart)
