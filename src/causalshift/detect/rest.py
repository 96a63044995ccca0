"""Rows of a table that are alike in everything but one column.

Columns go together, so a model that ignores one still fails on the rows that contradict it. Comparing only rows on
which the other columns give the same evidence leaves the part that is the column's own.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from causalshift.detect.probe import LinearProbe
from causalshift.mitigate.mitigation import RANGES

# Each class is cut into so many levels of evidence, where each level has so many rows.
MAX_LEVELS, ROWS_A_LEVEL = 8, 25
# Columns that say nearly the same are left out together, or each would hide the other.
SAME_EVIDENCE = 0.7
# Columns that are compared with all others at a time.
BLOCK = 1024


def alike_rows(evidence: np.ndarray) -> np.ndarray:
    """For unit rows [d, m], which say the same as each, as packed bits [d, d / 8]. As floats they could take 17 GB."""
    blocks = (evidence[start : start + BLOCK] for start in range(0, len(evidence), BLOCK))
    return np.vstack([np.packbits(np.abs(block @ evidence.T) >= SAME_EVIDENCE, axis=1) for block in blocks])


class RestOfTable:
    def __init__(self, probe: LinearProbe, logits: np.ndarray) -> None:
        self.probe, self.data, self.logits = probe, probe.data, logits
        self._strata: dict[tuple[int, ...], np.ndarray] = {}
        self._spans = [span for span in self.data.spans.values() if span]

    @cached_property
    def _alike(self) -> dict[tuple[int, ...], np.ndarray]:
        spans, model = list(map(list, self._spans)), self.probe.plain[0][1]
        values = self.data.features[self.data.sample(2000)] - model.centre
        weight = model.weight[:50] - model.weight.mean(0)
        evidence = np.stack([(values[:, span] @ weight[:, span].T).ravel() for span in spans])
        evidence /= np.linalg.norm(evidence, axis=1, keepdims=True).clip(1e-12)
        return dict(zip(self._spans, alike_rows(evidence), strict=True))

    def _twins(self, span: tuple[int, ...]) -> list[int]:
        """For a column's span, its features and those of the columns whose evidence correlates with its own."""
        others = np.flatnonzero(np.unpackbits(self._alike[span])) if span in self._alike else ()
        return [feature for other in others for feature in self._spans[other]]

    def strata(self, span: tuple[int, ...]) -> np.ndarray:
        """Codes [n] of the class, and of how surely the other columns point to it."""
        if span not in self._strata:
            data, left_out, logits = self.data, sorted({*span, *self._twins(span)}), self.logits.copy()
            for rows, model in self.probe.plain:
                values = data.map(lambda features: features[:, left_out], rows)
                logits[rows] -= (values - model.centre[left_out]) @ model.weight[:, left_out].T
            sureness = log_softmax(logits.astype(float), 1)[np.arange(len(data)), data.labels]
            ranks = pd.Series(sureness).groupby(data.labels).rank(pct=True).to_numpy()
            levels = (np.bincount(data.labels) // ROWS_A_LEVEL).clip(1, MAX_LEVELS)[data.labels]
            within = data.numbers.ranges(RANGES) if data.numbers else data.labels
            self._strata[span] = MAX_LEVELS * within + np.ceil(ranks * levels).astype(int) - 1
        return self._strata[span]
