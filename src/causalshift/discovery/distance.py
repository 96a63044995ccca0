"""The structural Hamming distance (SHD) between two directed graphs."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Distance:
    """Pairs of nodes: joined only in the graph found, only in the known one, and in both but not the same way."""

    extra: int
    missing: int
    reversed: int

    @property
    def shd(self) -> int:
        return self.extra + self.missing + self.reversed


def distance(found: np.ndarray, known: np.ndarray) -> Distance:
    """For boolean masks [d, d]. Each pair of nodes counts at most once."""
    in_found, in_known, differing = (np.triu(mask | mask.T, 1) for mask in (found, known, found != known))
    return Distance(
        int((in_found & ~in_known).sum()),
        int((in_known & ~in_found).sum()),
        int((in_found & in_known & differing).sum()),
    )
