"""How to read a candidate's value off new examples. A rule holds no example, and no category in plain text."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.spatial.distance import pdist

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Unlabelled
from causalshift.core.values import MIN_ROWS, numbers_of
from causalshift.data.encoding import digests
from causalshift.deployment.arrays import Array, Record
from causalshift.detect.phrases import holding
from causalshift.factors.independent import within_classes

# A column whose values change more often along its numbers holds categories.
MAX_CUTS, MAX_LEVELS = 24, 200
# The features must show so much of a cue's variance within classes, or the cue cannot be followed in them.
MIN_EXPLAINED = 0.15
# How many spreads apart a cue's values lie.
BLURRED, SHARP = 4.0, 7.0


@dataclass(frozen=True, eq=False)
class Sample:
    """Some `rows` of the data, with their coordinates `z` [n, p] in the source's space."""

    data: Unlabelled
    rows: np.ndarray
    z: np.ndarray

    def column(self, name: str) -> pd.Series | None:
        return self.data.cells[name].iloc[self.rows] if name in self.data.cells else None

    @cached_property
    def texts(self) -> tuple[list[str], list[str]]:
        texts = [self.data.texts[row] for row in self.rows]
        return texts, [text.casefold() for text in texts]


class Phrase(Record):
    kind: Literal["phrase"] = "phrase"
    phrase: str

    def __call__(self, sample: Sample) -> np.ndarray | None:
        return holding(self.phrase, *sample.texts)


class Ranges(Record):
    """A number up to each of the `cuts` has that place's code, and one past them all the last. A gap has `gap`."""

    kind: Literal["ranges"] = "ranges"
    column: str
    cuts: list[float]
    codes: list[int]
    gap: int

    def __call__(self, sample: Sample) -> np.ndarray | None:
        if (cells := sample.column(self.column)) is None:
            return None
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float)
        return np.where(np.isfinite(numbers), np.array(self.codes)[np.searchsorted(self.cuts, numbers)], self.gap)


class Levels(Record):
    """The `codes` of the usual cells, by their salted digests. Any other cell has `otherwise`."""

    kind: Literal["levels"] = "levels"
    column: str
    salt: str
    codes: dict[str, int]
    otherwise: int

    def __call__(self, sample: Sample) -> np.ndarray | None:
        if (cells := sample.column(self.column)) is None:
            return None
        places, distinct = pd.factorize(cells.astype(str))
        return np.array([self.codes.get(each, self.otherwise) for each in digests(distinct, self.salt)])[places]


class Nearest(Record):
    """For what only the features show: the nearest of the values' `centres` [V, r], along some `axes` [p, r].

    `blur` is 0 where those lie far apart, and 1 where rows are often taken for the wrong value.
    """

    kind: Literal["nearest"] = "nearest"
    axes: Array
    centres: Array
    blur: float

    def __call__(self, sample: Sample) -> np.ndarray | None:
        return (sample.z @ self.axes @ self.centres.T - 0.5 * np.square(self.centres).sum(1)).argmax(1)


# Each gives codes [n], with -1 for a value that the source lacks, or None where the data lacks its column.
Rule = Annotated[Phrase | Ranges | Levels | Nearest, Field(discriminator="kind")]


def column_rule(name: str, cells: pd.Series, codes: np.ndarray) -> Ranges | Levels:
    """The rule that gives these cells their codes."""
    numbers = numbers_of(cells)
    if numbers is not None:
        known = np.isfinite(numbers)
        by_number = pd.Series(codes[known]).groupby(numbers[known]).first()
        changes = np.flatnonzero(np.diff(by_number.to_numpy()))
        if len(changes) <= MAX_CUTS:
            cuts = (by_number.index[changes] / 2 + by_number.index[changes + 1] / 2).tolist()
            own = by_number.iloc[[*changes, -1]].tolist()
            return Ranges(column=name, cuts=cuts, codes=own, gap=_commonest(codes[~known]))
    texts = cells.astype(str).to_numpy()
    counts = pd.Series(texts).value_counts().sort_index()
    usual = counts[counts >= MIN_ROWS].nlargest(MAX_LEVELS).index
    salt = hashlib.sha256(str(counts.to_dict()).encode()).hexdigest()[:16]
    own = pd.Series(codes).groupby(texts).first()[usual].tolist()
    otherwise = _commonest(codes[~pd.Series(texts).isin(usual).to_numpy()])
    return Levels(column=name, salt=salt, codes=dict(zip(digests(usual, salt), own, strict=True)), otherwise=otherwise)


def _commonest(codes: np.ndarray) -> int:
    return int(np.bincount(codes).argmax()) if len(codes) else -1


def feature_rule(z: np.ndarray, labels: np.ndarray, attribute: Attribute) -> Nearest | None:
    """By regression within classes, so that it reads the cue and not the class. None if the features do not show it."""
    values = np.eye(attribute.size)[attribute.codes]
    rest, cue = within_classes(z, labels), within_classes(values, labels)
    axes = np.linalg.solve(rest.T @ rest + 0.01 * len(z) * np.eye(z.shape[1]), rest.T @ cue)
    by_luck = z.shape[1] / len(z)
    if np.square(rest @ axes).sum() <= (MIN_EXPLAINED + by_luck) * np.square(cue).sum():
        return None
    scores, counts = z @ axes, values.sum(0)
    # A value that no row has lies out of reach.
    centres = np.where(counts[:, None] > 0, values.T @ scores / counts[:, None].clip(1), 1e6)
    variance = within_classes(scores, labels * attribute.size + attribute.codes).var(0).sum() / (attribute.size - 1)
    apart = np.sqrt(np.median(pdist(centres[counts > 0], "sqeuclidean")) / max(variance, 1e-12))
    return Nearest(axes=axes, centres=centres, blur=np.clip((SHARP - apart) / (SHARP - BLURRED), 0, 1))
