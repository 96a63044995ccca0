"""Which models and which examples the pictures show. No choice here looks at a prediction."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causalshift.config.names import CAUSAL, INVARIANT
from causalshift.keys import file_digest
from causalshift.methods.trained import Chosen


def repeats_causal(fit: Chosen, fits: Sequence[Chosen]) -> bool:
    """Whether this is `invariant` with nothing more to cut, which has the causal model's weights."""
    weights = [each.folder / "model.safetensors" for each in fits if each.method in (CAUSAL, INVARIANT)]
    return fit.method == INVARIANT and len(weights) == 2 and file_digest(weights[0]) == file_digest(weights[1])


def taking_turns(rows: pd.DataFrame, columns: Sequence[str], count: int) -> pd.DataFrame:
    """A seeded sample in which the values of the first column take turns, then those of the second, and so on."""
    rows = rows.iloc[np.random.default_rng(0).permutation(len(rows))]
    codes = [pd.factorize(rows[name])[0] for name in columns]
    used = [np.zeros(len(rows), int) for _ in columns]
    free = np.ones(len(rows), bool)
    for _ in range(min(count, len(rows))):
        candidates = np.flatnonzero(free)
        for code, times in zip(codes, used, strict=True):
            taken = times[code[candidates]]
            candidates = candidates[taken == taken.min()]
        free[candidates[0]] = False
        for code, times in zip(codes, used, strict=True):
            times[code[candidates[0]]] += 1
    return rows[~free]


def sample(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """A seeded sample of at most `count` rows, in random order."""
    return rows.iloc[np.random.default_rng(0).permutation(len(rows))[:count]]
