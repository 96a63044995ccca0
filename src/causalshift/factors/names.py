"""The words that tell the two ends of a cue apart. Half of the examples choose them, and the other half check them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

MOST_WORDS, MOST_CHECKED, LEAST_ERRORS = 5, 8, 2.7


@dataclass(frozen=True)
class Descriptions:
    """How far each of the `words` [V] holds for each example: `scores` [n, V], dense or sparse.

    A word needs a correlation of `least` with the ends. With `best`, it must also be among so many words that describe
    its end best, and score a `lead` higher there: any two sets of images differ a little in words that suit neither.
    """

    words: Sequence[str]
    scores: Any
    least: float
    best: int | None = None
    lead: float = 0.0


def matched(ends: np.ndarray, strata: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows at random, in pairs from the ends 0 and 1 of one stratum. Both arrays are [N]."""
    order, pairs = np.random.default_rng(0).permutation(len(ends)), []
    for stratum in np.unique(strata[ends == 1]):
        low, high = (order[((strata == stratum) & (ends == end))[order]] for end in (0, 1))
        pairs += [(turn, *pair) for turn, pair in enumerate(zip(low, high, strict=False))]
    return np.array([pair[1:] for pair in sorted(pairs)[: most // 2]], int).reshape(-1)


def choose_words(described: Descriptions) -> tuple[list[str], list[str]]:
    """For the ends 0 and 1, from examples in the order that `matched` gives. Both are empty when no name fits."""
    pairs = np.random.default_rng(0).permutation(described.scores.shape[0] // 2)
    low, high = (described.scores[2 * pairs + end] for end in (0, 1))
    half = len(pairs) // 2
    if half < 4 or not len(described.words):
        return [], []
    (lead, tie), (_, checked) = (_contrast(low[part], high[part]) for part in (slice(half), slice(half, None)))
    enough = max(described.least, LEAST_ERRORS / np.sqrt(2 * (len(pairs) - half)))
    found = []
    for sign, own in ((-1, low), (1, high)):
        fitting = np.argsort(-own[:half].mean(0), kind="stable")[: described.best]
        ranked = fitting[np.argsort(-sign * (lead if described.best else tie)[fitting], kind="stable")][:MOST_CHECKED]
        kept = [
            at
            for at in ranked
            if min(sign * tie[at], sign * checked[at]) >= enough and sign * lead[at] >= described.lead
        ]
        found.append([described.words[at] for at in kept[:MOST_WORDS]])
    return found[0], found[1]


def _contrast(low: Any, high: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each word, the difference of the ends' means, and its correlation with the end."""
    lead = high.mean(0) - low.mean(0)
    variance = ((low * low).mean(0) + (high * high).mean(0)) / 2 - ((high.mean(0) + low.mean(0)) / 2) ** 2
    return lead, lead / (2 * np.sqrt(variance.clip(1e-12)))
