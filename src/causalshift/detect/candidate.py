"""Something that a model might rely on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from causalshift.core.attribute import Attribute
from causalshift.detect.thresholds import ALIKE
from causalshift.stats.association import explained

Origin = Literal["column", "missing", "file", "phrase", "bias", "factor", "inferred", "parted"]
Reason = Literal["metadata", "provenance", "giveaway", "domains", "deployment", "separable", "forced"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """`about` says what it is, and `values` has the words for each code of its `attribute`.

    reason       why reliance on it would be doubtful; None for what is taken as fair evidence
    named        whether the user suspects it
    recorded     whether it tells how an example was recorded, which makes a strong link to a class doubtful by itself
    marks        where its reason is only a guess from a name or a number: the values of which one must go strongly
                 with a class to bear that out
    scores       its value [n] as a number, which no label enters; by default its codes
    clarity      [n], higher where a conflicting row more surely is one
    separation   for a factor or an inferred cue, how many spreads apart its values lie
    depth        for a factor, how far its conflicting rows lie from their class's state (0) towards the other (1)
    weights      its own weights [n] in the balanced score, where it also speaks by how sure it is
    column, phrase   where a page can mark it in an example
    """

    name: str
    origin: Origin
    about: str
    attribute: Attribute
    values: tuple[str, ...]
    reason: Reason | None = None
    named: bool = False
    recorded: bool = False
    marks: tuple[int, ...] | None = None
    scores: np.ndarray | None = None
    clarity: np.ndarray | None = None
    separation: float | None = None
    depth: float = 1.0
    weights: np.ndarray | None = None
    column: str | None = None
    phrase: str | None = None

    @property
    def latent(self) -> bool:
        """Whether it was estimated from the features, and so has no name of its own."""
        return self.origin in ("factor", "inferred")

    def balanced_weights(self, labels: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For some rows, adding up to 1: as if it said nothing of the class."""
        if self.weights is None:
            return self.attribute.balanced_weights(labels, rows)
        return self.weights[rows] / self.weights[rows].sum()

    def is_like(self, other: "Candidate", labels: np.ndarray) -> bool:
        own, theirs = self.attribute.codes, other.attribute.codes
        return max(explained(own, theirs, labels), explained(theirs, own, labels)) >= ALIKE
