"""The reason `giveaway`: one column or phrase all but settles the label, far beyond any other, as a leak does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.core.values import (
    MAX_LEVELS,
    MIN_ROWS,
    Column,
    class_borders,
    holds_dates,
    in_sorted_order,
    ranges,
)
from causalshift.detect.candidate import Candidate
from causalshift.detect.leaks import settled_by, summands
from causalshift.detect.thresholds import COPY, SETTLES, SETTLES_OUTRIGHT

# Any other column makes so many times the mistakes.
LEAD = 3


@dataclass(frozen=True, eq=False)
class Giveaway:
    """The `candidate` alone `settles` this share of a blind guess's mistakes.

    It is the label `renamed` if each class has one value of its own. Of a number, it may do so only with `partners`.
    """

    candidate: Candidate
    settles: float
    renamed: bool
    partners: tuple[str, ...] = ()


def giveaways(data: Dataset, candidates: Sequence[Candidate]) -> dict[Candidate, Giveaway]:
    """A measurement's candidate comes back cut where the classes part.

    A few inputs may leak together. Where half of them settle the label, the classes are just easy to tell apart.
    """
    measure = _of_numbers if data.numbers else _alone
    alone = {each: measure(data, each) for each in candidates if each.origin in ("column", "phrase")}
    inputs = [own for each, own in alone.items() if each.phrase or each.name in data.columns]
    rivals = [each for each in inputs if each.settles < SETTLES]
    if len(rivals) <= len(inputs) / 2:
        rivals = inputs

    def leads(own: Giveaway) -> bool:
        return all(other is own or 1 - other.settles >= LEAD * (1 - own.settles) for other in rivals)

    found = {
        each: own
        for each, own in alone.items()
        if own.settles >= SETTLES_OUTRIGHT or (own.settles >= SETTLES and leads(own))
    }
    if data.numbers and not any(each.attribute.span and own.settles >= SETTLES_OUTRIGHT for each, own in found.items()):
        parts, settles = summands(data)
        for each in (each for each in alone if each.name in parts):
            found[each] = Giveaway(each, settles, False, tuple(name for name in parts if name != each.name))
    return found


def _column_of(data: Dataset, candidate: Candidate) -> Column | None:
    is_one = candidate.origin == "column" and (candidate.name in data.columns or candidate.name in data.metadata)
    return data.column(candidate.name) if is_one else None


def _of_numbers(data: Dataset, candidate: Candidate) -> Giveaway:
    column = _column_of(data, candidate)
    numbers = column.numbers if column else None
    by_curve, by_line = settled_by(data, candidate.attribute.codes if numbers is None else numbers, numbers is not None)
    return Giveaway(candidate, max(by_curve, by_line), by_line >= COPY)


def _alone(data: Dataset, candidate: Candidate) -> Giveaway:
    labels, codes, by_name = data.labels, candidate.attribute.codes, False
    if column := _column_of(data, candidate):
        cells, numbers, spelt = column.cells, column.numbers, None
        many = cells.nunique() > max(MAX_LEVELS, len(data.classes))
        if numbers is None and many and (holds_dates(cells) or 2 * cells.nunique() > len(cells)):
            numbers, spelt = in_sorted_order(cells)  # such as ids whose first letter differs by class
        if numbers is not None and many:
            codes, words = ranges(candidate.name, numbers, class_borders(numbers, labels, len(data.classes) + 1), spelt)
            attribute = Attribute(codes, len(words), span=candidate.attribute.span)
            marks = candidate.marks and tuple(range(len(words)))
            candidate = replace(candidate, attribute=attribute, values=words, marks=marks)
        else:  # rare values too, which its candidate pools
            codes, by_name = pd.factorize(cells, use_na_sentinel=False)[0], True

    sizes = np.bincount(labels)
    counted = sizes >= MIN_ROWS
    if counted.sum() < 2:
        return Giveaway(candidate, 0.0, False)
    right = (_likeliest_class(codes, labels, data.groups) == labels) & counted[labels]
    recall, chance = (np.bincount(labels, right)[counted] / sizes[counted]).mean(), 1 / counted.sum()
    settles = float((recall - chance) / (1 - chance))
    one_each = len(np.unique(codes[right])) == counted.sum()
    return Giveaway(candidate, settles, by_name and bool(one_each) and settles >= SETTLES_OUTRIGHT)


def _likeliest_class(codes: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row [n], the class that has its value most often, or -1 if no unrelated row of that class has it."""
    classes = int(labels.max()) + 1
    cells, cell_of, sizes = np.unique(codes * classes + labels, return_inverse=True, return_counts=True)
    unrelated = np.bincount(np.unique(cell_of * (groups.max() + 1) + groups) // (groups.max() + 1))
    order = np.argsort(sizes / np.bincount(labels)[cells % classes], kind="stable")
    order, best = order[unrelated[order] > 1], np.full(codes.max() + 1, -1)
    best[cells[order] // classes] = cells[order] % classes  # the last one stands
    return best[codes]
