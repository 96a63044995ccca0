"""Labelled examples as the detector reads them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from causalshift.core.target import Classes, Numbers, Target
from causalshift.core.values import Column
from causalshift.stats.linear import floored, logistic

# The most rows that anything is fitted on, and the values in one batch of a pass over all rows.
MAX_FITTED_ROWS, BATCH_VALUES = 20_000, 2**22
# Narrower arrays are tables and wider ones are embeddings. Between the two, the columns decide.
MIN_EMBEDDING_WIDTH, MAX_TABLE_WIDTH = 32, 500


class Rows(Protocol):
    """An array [n, d], or something that reads such rows from disk when it is asked for them."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """Examples with no labels. `cells` has a table's input columns, or how each image was recorded.

    Copies share one of the `groups`.
    """

    features: Rows
    groups: np.ndarray
    cells: pd.DataFrame
    texts: Sequence[str] = ()

    def __len__(self) -> int:
        return self.features.shape[0]

    def map(self, function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray | None = None) -> np.ndarray:
        return in_batches(function, self.features, rows)


def in_batches(function: Callable[[np.ndarray], np.ndarray], features: Rows, rows: np.ndarray | None) -> np.ndarray:
    """Apply a function to all or some rows of the features, a batch at a time."""
    rows = np.arange(features.shape[0]) if rows is None else rows
    size = max(BATCH_VALUES // features.shape[1], 1)
    batches = (features[rows[start : start + size]] for start in range(0, max(len(rows), 1), size))
    return np.concatenate([function(batch) for batch in batches])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every array and frame has a row for each example.

    features     what a linear model reads. Unless they are `scaled` already, it standardises them
    labels       places in `classes`
    groups       codes that copies and related rows share, as in `GroupKFold`
    trains       the rows that a probe may be trained on; the others are only judged
    columns      a table's input columns, and in `spans` the features that each one fills
    metadata     columns that are no input. The one called `domain_name` holds the domains
    provenance   how each example was recorded, such as an image's size
    numbers      a numeric target, whose halves are then the classes
    weights      the user's own, which count in a linear fit and in no test
    word_counts  whether the features only count the texts' words
    """

    features: Rows
    labels: np.ndarray
    classes: tuple[str, ...]
    groups: np.ndarray
    trains: np.ndarray
    scaled: bool = False
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    spans: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    domain_name: str = "domain"
    provenance: pd.DataFrame = field(default_factory=pd.DataFrame)
    texts: Sequence[str] = ()
    numbers: Numbers | None = None
    weights: np.ndarray | None = None
    word_counts: bool = False
    # What solves its logistic regressions, which an audit may remember.
    logistic: Callable[..., tuple[np.ndarray, np.ndarray]] = field(default=logistic, repr=False)
    # A field, so that the copies for several labels share it.
    _parsed: dict[str, Column] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def target(self) -> Target:
        return self.numbers or Classes(self.labels)

    @property
    def has_latents(self) -> bool:
        """Whether the features can hold a cue that has no name. A factor of columns or words is only those."""
        return not (self.is_table or self.word_counts)

    @property
    def is_table(self) -> bool:
        return bool(self.spans)

    @cached_property
    def domains(self) -> np.ndarray:
        """Codes [n], which are all 0 without domains."""
        if self.domain_name not in self.metadata:
            return np.zeros(len(self), int)
        return pd.factorize(self.metadata[self.domain_name], sort=True)[0]

    def column(self, name: str) -> Column:
        """An input column or, failing that, one of the metadata."""
        if name not in self._parsed:
            self._parsed[name] = Column(name, self.columns[name] if name in self.columns else self.metadata[name])
        return self._parsed[name]

    @cached_property
    def _drawn(self) -> np.ndarray:
        order = np.random.default_rng(0).permutation(np.flatnonzero(self.trains))
        turns = pd.Series(order).groupby(self.labels[order]).cumcount().to_numpy()
        return order[np.argsort(turns, kind="stable")]

    def sample(self, most: int = MAX_FITTED_ROWS) -> np.ndarray:
        """Training rows in order, the same for every seed. Small classes are kept whole."""
        return np.sort(self._drawn[:most])

    @cached_property
    def standard(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and scale [d] that standardise the features."""
        rows = self.sample()
        values = self.features[rows]
        weights = None if self.weights is None else self.weights[rows].astype(values.dtype)
        centre = np.average(values, 0, weights)
        spread = np.ones_like(centre) if self.scaled else np.sqrt(np.average(np.square(values - centre), 0, weights))
        if self.is_table:  # its columns have units of their own, so a small spread is no sign of a dead column
            return centre, np.where(spread > 0, spread, 1)
        return centre, floored(spread)

    def map(self, function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray | None = None) -> np.ndarray:
        return in_batches(function, self.features, rows)

    @property
    def unlabelled(self) -> Unlabelled:
        return Unlabelled(self.features, self.groups, self.columns if self.is_table else self.provenance, self.texts)


def looks_like_table(values: np.ndarray) -> bool:
    """Whether an array [n, d] holds measurements and not embeddings.

    It does if it is narrow, if one column is a yes or no, if a tenth of them take few values, or if they have very
    different units.
    """
    width = values.shape[1]
    if not MIN_EMBEDDING_WIDTH <= width <= MAX_TABLE_WIDTH:
        return width < MIN_EMBEDDING_WIDTH
    some = np.sort(values[:: 1 + len(values) // 2000].astype(float), axis=0)
    distinct = 1 + (np.diff(some, axis=0) != 0).sum(0)
    varying = distinct > 1
    if not varying.any():
        return True
    few_values = distinct[varying] <= min(20, len(some) / 4)
    narrow, wide = np.quantile(some.std(0)[varying], [0.1, 0.9])
    yes_or_no = (distinct == 2) & (np.abs((some == some[0]).mean(0) - 0.5) <= 0.45)
    return bool(yes_or_no.any() or few_values.mean() >= 0.1 or wide > 30 * narrow)
