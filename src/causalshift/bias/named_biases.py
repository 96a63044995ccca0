"""The biases that can be named: where each applies, and what a model of it may see. Nothing here imports torch."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from causalshift.config.bias import PRIOR
from causalshift.errors import CausalShiftError, suggest

if TYPE_CHECKING:
    from causalshift.inputs.kinds.base import Kind

MEAN_COLOUR, ONLY = "mean_colour", "_only"
NEGATIONS = ("no", "not", "never", "none", "nobody", "nothing", "nowhere", "neither", "nor", "without")
_WORD = re.compile(r"[^\W_]+")
_NOT = re.compile(r"n['’]t\b|(?<=\bcan)not\b")


@dataclass(frozen=True)
class Bias:
    """`sees` ends the words "a model that sees only". `feature` ends "examples where", for a bias that is present or
    absent. `field` is the one text of a pair that a model may read.
    """

    name: str
    sees: str
    feature: str | None = None
    field: int | None = None


def named_bias(name: str, kind: "Kind") -> Bias:
    known, fields = [Bias(PRIOR, "how common each class is")], kind.fields
    if kind.pictured:
        known.append(Bias(MEAN_COLOUR, "an image's mean colour"))
    if fields:
        last = repr(fields[-1])
        known.append(Bias("negation", f"the negations in {last}", f"{last} holds a negation"))
    if len(fields) == 2:
        first = repr(fields[0])
        known += [
            Bias("overlap", f"how far the words of {first} and {last} overlap", f"every word of {last} is in {first}"),
            Bias("subsequence", f"the runs of words that {first} and {last} share", f"{last} is a part of {first}"),
        ]
        for names in (("first", "second"), fields):
            known += [Bias(each + ONLY, repr(fields[field]), field=field) for field, each in enumerate(names)]
    for bias in known:
        if bias.name.casefold() == name.casefold():
            return bias
    data, listed = (kind.name, "single texts", "pairs of texts")[len(fields)], [bias.name for bias in known]
    raise CausalShiftError(
        f"params.yaml: the data is {data}, which have no bias {name!r}.{suggest(name, listed)} They have: "
        f"{', '.join(dict.fromkeys(listed))}."
    )


def words(text: str) -> list[str]:
    """Lower case and without punctuation, so that it does not matter how a text was tokenised. "n't" is "not"."""
    return _WORD.findall(_NOT.sub(" not", text.casefold()))


def longest_run(first: Sequence[str], second: Sequence[str]) -> int:
    """The most words that follow one another in both."""
    places: dict[str, list[int]] = {}
    for place, word in enumerate(first):
        places.setdefault(word, []).append(place)
    runs: dict[int, int] = {}
    longest = 0
    for word in second:
        runs = {place: runs.get(place - 1, 0) + 1 for place in places.get(word, ())}
        longest = max(longest, max(runs.values(), default=0))
    return longest


def measures(name: str, text: Sequence[str]) -> list[float]:
    """Whether a text has the bias's feature, as 0 or 1, and then the degrees of it that a small model may read too."""
    second = words(text[-1])
    if name == "negation":
        found = [word in second for word in NEGATIONS]
        return [float(each) for each in (any(found), *found)]
    first, count = words(text[0]), max(len(second), 1)
    run, pairs = longest_run(first, second), set(pairwise(first))
    in_order = [float(run == count), run / count, sum(pair in pairs for pair in pairwise(second)) / max(count - 1, 1)]
    if name == "subsequence":
        return in_order
    present = set(first)
    shared = sum(word in present for word in second)
    return [float(shared == count), shared / count, float(np.log1p(count - shared)), *in_order]


@dataclass(frozen=True, eq=False)
class Captured:
    """One bias in one split. The arrays have a row for each source row; `sets` marks the easy and challenge ones."""

    summary: dict[str, Any]
    cues: np.ndarray
    opinions: dict[str, np.ndarray]
    sets: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def opinion(self, model: str | None) -> np.ndarray:
        """Log-probabilities [N, K] of the named model, or of the chosen one."""
        return self.opinions[model or self.summary["chosen"]]
