"""Which of a DAG's edges could point the other way in a graph that fits any linear Gaussian data just as well."""

import numpy as np


def open_edges(dag: np.ndarray, forbidden: np.ndarray | None = None) -> np.ndarray:
    """The mask [d, d] of those edges. The others meet head to head, or follow from such by Meek's four rules (1995).

    An edge whose reverse is `forbidden` is settled too.
    """
    joined = dag | dag.T
    apart = ~joined & ~np.eye(len(dag), dtype=bool)
    settled = dag & (apart @ dag if forbidden is None else apart @ dag | forbidden.T)
    while True:
        loose = joined & ~settled & ~settled.T
        following = settled.T @ apart | settled @ settled
        for source, target in np.argwhere(dag & loose & ~following):
            between = loose[source] & settled[:, target]
            chain = settled[loose[source] & apart[target]][:, joined[source] & settled[:, target]]
            following[source, target] = apart[between][:, between].any() or chain.any()
        if not (following & dag & loose).any():
            return dag & loose
        settled |= following & dag
