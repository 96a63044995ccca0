"""Pair the arguments of a Python call by their pandas indexes, where they have them."""

from typing import Any

import pandas as pd

from causalshift.errors import CausalShiftError
from causalshift.words import counted

# Before the name of an index of X, which is kept among the rows as a key.
INDEX = "index."


class Pairing:
    """Puts one argument after another into the order of X, which has `count` rows.

    An index that merely counts from 0 is what pandas gives to any list. It is taken for ids only where it has more rows
    than X, and otherwise says nothing.
    """

    def __init__(self, inputs: Any, count: int) -> None:
        self.count, self.owner = count, "X"
        self.index = inputs.index if isinstance(inputs, pd.DataFrame | pd.Series) else None

    def __call__(self, values: Any, name: str, *, partly: bool = False) -> Any:
        """Those that are `partly` given get gaps in the other rows."""
        if not isinstance(values, pd.DataFrame | pd.Series):
            return values
        own, known = values.index, self.index
        if known is not None and own.equals(known):
            return values
        fewer = known is not None and len(own) < self.count and own.is_unique and own.isin(known).all()
        if partly and fewer and not _only_counts(own):
            return values.reindex(known)
        if known is None or _only_counts(known):
            if known is not None and own.is_unique and len(own) == self.count and own.isin(known).all():
                raise self._in_doubt(name)
            if len(own) == self.count and not _only_counts(own):
                self.index, self.owner = own, name
            return values
        covers = own.is_unique and known.isin(own).all()
        if _only_counts(own) and len(own) == self.count:
            if covers:
                raise self._in_doubt(name)
            return values
        if covers:
            return values.loc[known]
        if len(own) != self.count:
            return values
        raise CausalShiftError(
            f"The index of {name} differs from that of {self.owner}, and "
            + (f"lacks {counted(int((~known.isin(own)).sum()), 'row')} of it" if own.is_unique else "repeats itself")
            + f". If the rows are in the same order, pass {name}.set_axis({self.owner}.index)."
        )

    def _in_doubt(self, name: str) -> CausalShiftError:
        return CausalShiftError(
            f"The index of {name} has the same values as that of {self.owner} in another order, and one of them only "
            f"counts from 0. Pass {name}.loc[{self.owner}.index] to pair the rows by index, or "
            f"{name}.set_axis({self.owner}.index) if they are in the same order already."
        )


def _only_counts(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))
