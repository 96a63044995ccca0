"""The structural Hamming distance (SHD) between two directed graphs."""

from dataclasses import dataclass

import numpy as np

from causalshift.discovery.equivalence import open_edges


@dataclass(frozen=True)
class Distance:
    """Pairs of nodes: joined only in the graph found, only in the known one, and in both but not the same way."""

    extra: int
    missing: int
    reversed: int

    @property
    def shd(self) -> int:
        return self.extra + self.missing + self.reversed


def distance(found: np.ndarray, known: np.ndarray, undirected: np.ndarray | None = None) -> Distance:
    """For boolean masks [d, d]. Each pair of nodes counts at most once.

    An edge that was found `undirected` is right only where the known graph's direction could not be told either.
    """
    if undirected is not None:
        both_ways, untold = undirected | undirected.T, open_edges(known & ~known.T)
        found, known = found | both_ways, known | (both_ways & untold.T)
    in_found, in_known, differing = (np.triu(mask | mask.T, 1) for mask in (found, known, found != known))
    return Distance(
        int((in_found & ~in_known).sum()),
        int((in_known & ~in_found).sum()),
        int((in_found & in_known & differing).sum()),
    )
