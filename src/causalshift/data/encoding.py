"""From a table's cells to the numbers that a network reads. All that it needs is learnt from training rows."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np
import pandas as pd
from pydantic import BaseModel

from causalshift.data.readers.measures import (
    DURATION,
    FEWEST_ROWS,
    FITS,
    NUMBER,
    STOPWATCH,
    forms_of,
    is_date,
    measured,
    numbers_in,
)

MOST_CATEGORIES = 50
# No number counts as further from the centre than so many spreads.
FURTHEST = 10


class Encoding(BaseModel, frozen=True):
    """One column's. With a `spread` it holds numbers in some `form`, and a gap becomes the `centre`. The words that
    often stood for a gap in training are its `gaps`.

    Each of the `categories` is a feature that is 0 or 1. The empty one marks a gap. `numerals` says whether they were
    all numbers, or none was. With a `salt`, cells are stored as digests, so that an export holds no address or name.
    """

    centre: float = 0.0
    spread: float = 0.0
    form: str = NUMBER
    gaps: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    numerals: bool | None = None
    salt: str = ""

    @classmethod
    def learnt(cls, cells: Sequence[str], categorical: bool = False) -> "Encoding":
        counts = pd.Series(cells).value_counts().sort_index()
        common = counts[(counts >= FEWEST_ROWS) & (counts < len(cells))].nlargest(MOST_CATEGORIES).index.tolist()
        salt = hashlib.sha256(str(counts.to_dict()).encode()).hexdigest()[:16]
        for form in () if categorical else forms_of(cells)[:1]:
            values = measured(cells, form)
            if (known := values[np.isfinite(values)]).std():
                words = counts[np.isnan(measured(counts.index.tolist(), form)) & (counts >= FEWEST_ROWS)].index
                gaps = digests((word for word in words[:MOST_CATEGORIES] if word), salt)
                return cls(
                    centre=float(np.median(known)),
                    spread=float(known.std()),
                    form=form,
                    gaps=gaps,
                    categories=("",) * (len(cells) - len(known) >= FEWEST_ROWS),
                    salt=salt if gaps else "",
                )
        numbers = set(np.isfinite(numbers_in([cell for cell in counts.index if cell])).tolist())
        return cls(categories=digests(common, salt), numerals=numbers.pop() if len(numbers) == 1 else None, salt=salt)

    @property
    def width(self) -> int:
        return bool(self.spread) + len(self.categories)

    def __call__(self, cells: Sequence[str]) -> np.ndarray:
        """float32 [n, width]."""
        if not self.spread:
            return (self._places(cells, self.categories)[:, None] == np.arange(self.width)).astype(np.float32)
        values = (measured(cells, self.form) - self.centre) / self.spread
        features = np.nan_to_num(values).clip(-FURTHEST, FURTHEST), np.isnan(values)
        return np.stack(features[: self.width], 1).astype(np.float32)

    def _places(self, cells: Sequence[str], among: Sequence[str]) -> np.ndarray:
        codes, distinct = pd.factorize(pd.Series(cells, dtype=object))
        return pd.Index(among, dtype=object).get_indexer(pd.Index(digests(distinct, self.salt), dtype=object))[codes]

    @property
    def holds(self) -> str:
        """What the column held in training, in words."""
        if not self.spread:
            return "numbered categories" if self.numerals else "words"
        if is_date(self.form):
            return f"dates such as {date(2024, 12, 31).strftime(self.form if '%' in self.form else '%Y-%m-%d')}"
        return {NUMBER: "plain numbers", DURATION: "durations", STOPWATCH: "durations"}.get(self.form, "amounts")

    def misfits(self, cells: Sequence[str]) -> np.ndarray:
        """Which cells [n] are not of the kind that the column held in training. A new category is of its kind."""
        filled = np.array(cells, object) != ""
        if self.spread:
            return filled & np.isnan(measured(cells, self.form)) & (self._places(cells, self.gaps) < 0)
        if self.numerals is None or not self.width:
            return np.zeros(len(cells), bool)
        return filled & (np.isfinite(numbers_in(cells)) != self.numerals)

    def no_longer_fits(self, cells: Sequence[str]) -> bool:
        return bool(self.misfits(cells).sum() > (1 - FITS) * sum(cell != "" for cell in cells))

    def unknown(self, cells: Sequence[str]) -> np.ndarray:
        """Which cells [n] hold a category that has no feature."""
        if self.spread or not self.width:
            return np.zeros(len(cells), bool)
        return (np.array(cells, object) != "") & (self._places(cells, self.categories) < 0)


def digests(cells: Iterable[str], salt: str) -> tuple[str, ...]:
    return tuple(
        hashlib.sha256(f"{salt} {cell}".encode()).hexdigest()[:16] if salt and cell else cell for cell in cells
    )
