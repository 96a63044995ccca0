"""A bias that the user names, such as word overlap, as a candidate."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.detect.candidate import Candidate
from causalshift.keys import digest

# No row weighs more in the score than one that a bias gives so small a share of an even chance.
RAREST = 0.1


@dataclass(frozen=True)
class NamedBias:
    """The class [n] that a bias points to, its model's log-probabilities [n, K], and what the bias stage measured."""

    cues: np.ndarray
    opinion: np.ndarray
    summary: dict[str, Any]

    @property
    def digest(self) -> str:
        return digest(self.summary, hashlib.sha256(self.cues.tobytes() + self.opinion.tobytes()).hexdigest())


def bias_candidate(data: Dataset, bias: NamedBias) -> Candidate:
    """In the score a row weighs 1 / P(its class | the bias), since a bias also speaks by how sure it is."""
    labels = data.labels
    chance = np.exp(bias.opinion[np.arange(len(labels)), labels].astype(float))
    weights = 1 / chance.clip(RAREST * np.bincount(labels)[labels] / len(labels))
    weights /= np.bincount(labels, weights)[labels]
    attribute = Attribute(bias.cues, len(data.classes), points_to_class=True)
    values = tuple(f"a bias towards {name!r}" for name in data.classes)
    name, about = bias.summary["name"], "a bias that you named"
    return Candidate(name, "bias", about, attribute, values, "metadata", True, clarity=-chance, weights=weights)
