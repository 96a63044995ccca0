"""Features of texts that need no encoder. With them the detector tests words, phrases and metadata."""

from collections.abc import Iterable

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from causalshift.data.store.arrays import Store

WIDTH = 1024


class WordCounts(Store):
    shape = (WIDTH,)

    def __init__(self, texts: Store) -> None:
        self._texts, self._counter = texts, HashingVectorizer(n_features=WIDTH, dtype=np.float32)

    def take(self, keys: Iterable[str]) -> np.ndarray:
        return self._counter.transform(" ".join(parts) for parts in self._texts.take(keys)).toarray()
