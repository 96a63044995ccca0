"""Where a given model fails because of a cue. Half of the rows pick a slice, and the other half measure it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalshift.shortcuts.finding import Outcome
from causalshift.shortcuts.naming import Ends
from causalshift.shortcuts.suspects import Suspect
from causalshift.stats.score import SMALL_CELL, summed_squares

OUTCOMES: tuple[Outcome, ...] = ("found", "suspected", "none")
# The least gap in accuracy, and the least number of its standard errors.
BARS: dict[Outcome, tuple[float, float]] = {"found": (0.10, 4.5), "suspected": (0.07, 3.3)}
PICKED_GAP, PICKED_ERRORS, LEVELS, MOST_SLICES = 0.05, 2.5, 8, 5


@dataclass(frozen=True, eq=False)
class Slice:
    """The rows [N] that go `against` a suspect, on which accuracy is lower by a `gap`, with a standard `error`.

    `usual` and `rare` count the right answers and all answers at the two `ends`. No figure is of rows that picked.
    """

    suspect: Suspect
    outcome: Outcome
    against: np.ndarray
    gap: float
    error: float
    ends: Ends
    usual: tuple[int, int]
    rare: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Answers:
    """Which rows a model got `right`, their `labels`, and the codes that related rows share. All are [N]."""

    right: np.ndarray
    labels: np.ndarray
    units: np.ndarray

    def gap(self, against: np.ndarray, strata: np.ndarray, among: np.ndarray | bool = True) -> tuple[float, float]:
        """Accuracy on the rest of their strata less that on the rows `against`, and its standard error."""
        rows = np.broadcast_to(among, against.shape)
        inside, outside = (np.bincount(strata, rows & side, strata.max() + 1) for side in (against, ~against))
        # Mantel and Haenszel's weights, under which a stratum with one side empty counts for nothing.
        shares = inside * outside / (inside + outside).clip(1)
        if shares.sum() < SMALL_CELL / 2:
            return 0.0, 1.0
        weights = rows * (shares / shares.sum())[strata]
        weights *= np.where(against, -1 / inside.clip(1)[strata], 1 / outside.clip(1)[strata])
        means = np.bincount(strata, rows * self.right) / (inside + outside).clip(1)
        error = np.sqrt(summed_squares(weights * (self.right - means[strata]), self.units))
        return float(weights @ self.right), float(max(error, 1e-9))


def find_slices(
    answers: Answers, in_data: Mapping[Suspect, Outcome], others: Sequence[Suspect], doubt: np.ndarray | None
) -> list[Slice]:
    """The strongest first. A shortcut that the search found `in_data` counts if this model fails on it too.

    The model may have learnt `others` from data that is not here. It must then also fail on them more than on rows that
    are equally hard, by a trial model's `doubt` [N]. With no `doubt`, the answers are the trial model's own.
    """
    labels, slices = answers.labels, list[Slice]()
    picking = (np.random.default_rng(0).permutation(answers.units.max() + 1) % 2 == 0)[answers.units]
    for suspect, outcome in in_data.items():
        gap, error = answers.gap(suspect.contradicts, labels)
        outcome = outcome if doubt is None else max(outcome, _outcome(gap, error), key=OUTCOMES.index)
        slices.append(_slice(answers, suspect, outcome, suspect.contradicts, picking))
    if doubt is not None:
        ranks = pd.Series(doubt).groupby(labels).rank(pct=True).to_numpy()
        # Finest among the hardest rows, where the mistakes are.
        strata = LEVELS * labels + np.minimum(-np.log(1 - ranks + 1e-9) / 0.5, LEVELS - 1).astype(int)
        learnt = []
        for suspect in (each for each in others if not each.cues.inferred):
            if (against := _picked(answers, suspect.cues.codes, strata, picking)).any():
                outcomes = (_outcome(*answers.gap(against, each, ~picking)) for each in (strata, labels))
                outcome = max(outcomes, key=OUTCOMES.index)
                learnt.append(_slice(answers, suspect, outcome, against, picking))
        slices += sorted(learnt, key=lambda each: -each.gap / each.error)
    kept: list[Slice] = []
    for each in sorted(slices, key=lambda each: OUTCOMES.index(each.outcome)):
        if each.outcome != "none" and not any(_repeats(answers, each, other, in_data) for other in kept):
            kept.append(each)
    return kept[:MOST_SLICES]


def _outcome(gap: float, error: float) -> Outcome:
    return next((name for name, (least, errors) in BARS.items() if gap >= max(least, errors * error)), "none")


def _repeats(answers: Answers, one: Slice, stronger: Slice, in_data: Mapping[Suspect, Outcome]) -> bool:
    """Whether it says no more than a stronger one, as lipstick may beside sex. The search has ruled on its own."""
    if one.suspect.is_like(stronger.suspect):
        return True
    within = 2 * answers.labels + stronger.against
    return one.suspect not in in_data and answers.gap(one.against, within)[0] < one.gap / 2


def _picked(answers: Answers, codes: np.ndarray, strata: np.ndarray, picking: np.ndarray) -> np.ndarray:
    """The rows [N] in those pairs of class and state in which the `picking` rows are more often wrong than expected."""
    right = pd.Series(answers.right[picking], dtype=float)
    expected = right.groupby(strata[picking]).transform("mean")
    cells = pd.DataFrame({"missed": expected - right, "variance": expected * (1 - expected), "rows": 1.0})
    pairs = answers.labels * (codes.max() + 1) + codes
    cells = cells.groupby(pairs[picking]).sum()
    rest = 1 - cells["rows"] / np.bincount(answers.labels[picking])[cells.index // (codes.max() + 1)]
    least = np.maximum(PICKED_GAP * cells["rows"] * rest, PICKED_ERRORS * np.sqrt(cells["variance"] * rest))
    return np.isin(pairs, cells.index[(cells["missed"] > least + 1e-9) & (cells["rows"] >= SMALL_CELL)])


def _slice(answers: Answers, suspect: Suspect, outcome: Outcome, against: np.ndarray, picking: np.ndarray) -> Slice:
    labels, codes = answers.labels, suspect.cues.codes
    usable = set(labels[against & ~picking]) & set(labels[~against & ~picking]) or set(labels[against])

    def strength(label: int) -> float:
        gap, error = answers.gap(against, labels, picking & (labels == label))
        return gap - error

    ends = Ends.of(codes, against, labels, int(max(sorted(usable), key=strength)))
    own = ~picking & (labels == ends.label)
    usual, rare = (
        (int(answers.right[rows].sum()), int(rows.sum())) for rows in (own & (codes == ends.usual), own & against)
    )
    return Slice(suspect, outcome, against, *answers.gap(against, labels, ~picking), ends, usual, rare)
