"""An audit's trial regressions, kept beside its embeddings. They are most of a second audit of the same examples."""

import hashlib
from pathlib import Path

import numpy as np

from causalshift.execution.cache import cached
from causalshift.execution.runtime import Runtime
from causalshift.keys import cache_key, digest, sealed
from causalshift.stats.linear import logistic


class KeptLogistic:
    """`logistic`, solved once for the same arguments."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.code = runtime, cache_key([__name__])

    def __call__(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        offsets: np.ndarray,
        l2: float,
        iterations: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        def solve(folder: Path) -> None:
            weight, bias = logistic(values, labels, weights, offsets, l2, iterations)
            np.savez(folder / "logistic.npz", weight=weight, bias=bias)

        arrays = [_hashed(each) for each in (values, labels, weights, offsets)]
        key = sealed(digest(self.code, arrays, float(l2), iterations))
        with np.load(cached(self.runtime.path("embeddings", key), solve) / "logistic.npz") as stored:
            return stored["weight"], stored["bias"]


def _hashed(array: np.ndarray) -> tuple[str, tuple[int, ...], str]:
    return array.dtype.str, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
