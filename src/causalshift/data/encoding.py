"""From a table's cells to the numbers that a network reads. All that it needs is learnt from training rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import BaseModel

from causalshift.data.readers.records import NUMERIC, numbers_in

# A rarer category, like one that training never saw, has no feature of its own.
MOST_CATEGORIES, FEWEST_ROWS = 50, 5
# No number counts as further from the centre than so many spreads.
FURTHEST = 10


class Encoding(BaseModel, frozen=True):
    """One column's. With a `spread` it holds numbers, and a gap becomes the `centre`.

    Each of the `categories` is a feature that is 0 or 1. The empty one marks a gap.
    """

    centre: float = 0.0
    spread: float = 0.0
    categories: tuple[str, ...] = ()

    @classmethod
    def learnt(cls, cells: Sequence[str]) -> "Encoding":
        values, counts = numbers_in(cells), pd.Series(cells).value_counts().sort_index()
        known = values[np.isfinite(values)]
        if len(known) >= max(NUMERIC * (len(cells) - counts.get("", 0)), 1) and known.std():
            gaps = ("",) * (len(cells) - len(known) >= FEWEST_ROWS)
            return cls(centre=float(np.median(known)), spread=float(known.std()), categories=gaps)
        common = counts[(counts >= FEWEST_ROWS) & (counts < len(cells))].nlargest(MOST_CATEGORIES)
        return cls(categories=tuple(common.index))

    @property
    def width(self) -> int:
        return bool(self.spread) + len(self.categories)

    def __call__(self, cells: Sequence[str]) -> np.ndarray:
        """float32 [n, width]."""
        if not self.spread:
            places = pd.Index(self.categories, dtype=object).get_indexer(pd.Index(cells, dtype=object))
            return (places[:, None] == np.arange(self.width)).astype(np.float32)
        values = (numbers_in(cells) - self.centre) / self.spread
        features = np.nan_to_num(values).clip(-FURTHEST, FURTHEST), np.isnan(values)
        return np.stack(features[: self.width], 1).astype(np.float32)
