"""Candidates that no column names, from the features of images, texts or embeddings: factors and inferred cues."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from causalshift.core.attribute import MIN_GROUP, Attribute
from causalshift.core.dataset import Dataset
from causalshift.detect.candidate import Candidate
from causalshift.detect.inferred import infer_cues, separation, without_cue
from causalshift.factors.independent import (
    find_factors,
    principal_axes,
    within_classes,
)
from causalshift.factors.states import fit_states

# Which factors come out depends on how many are sought, so features are searched twice.
FACTORS, MORE_FACTORS = 32, 64
COMPONENTS, MAX_ROWS, ICA_ROUNDS = 64, 10_000, 25
ABOUT_FACTOR = "a pattern in the inputs that has distinct states, and that no column names"
ABOUT_INFERRED = "a look that misleads a model, worked out from its mistakes"


class Latents:
    """The features' principal components [n, at most 128], in which both kinds are sought."""

    def __init__(self, data: Dataset, seed: int) -> None:
        self.data, self.seed, self.rows = data, seed, data.sample(MAX_ROWS)
        centre, scale = data.standard
        width = data.features.shape[1]
        self.counts = (FACTORS, MORE_FACTORS) if width > 2 * FACTORS and not data.scaled else (FACTORS,)
        axes = principal_axes((data.features[self.rows] - centre) / scale, 2 * self.counts[-1], seed) / scale
        self.components = data.map(lambda features: (features - centre) @ axes.T)

    def factors(self) -> list[Candidate]:
        """Those with distinct states, which are read without the label. They are named once they are ranked."""
        found = [(gain, count, each) for count in self.counts for gain, each in self._distinct(count)]
        kept: list[tuple[int, Candidate]] = []
        for _, count, each in sorted(found, key=lambda found: -found[0]):
            if not any(count != other_count and each.is_like(other, self.data.labels) for other_count, other in kept):
                kept.append((count, each))
        return [each for _, each in kept]

    def _distinct(self, count: int) -> Iterator[tuple[float, Candidate]]:
        """Each after how much likelier its states are than a bell curve."""
        labels, rows, components = self.data.labels, self.rows, self.components[:, : 2 * count]
        known = np.unique(labels[rows], return_inverse=True)[1]
        factors = find_factors(components[rows], known, count, self.seed, ICA_ROUNDS)
        fitted = factors(components[rows]).T
        for place, states in enumerate(fit_states(fitted, known)):
            if not states.distinct(fitted[place], known):
                continue
            apart = states.separation(fitted[place], known)
            scores = (components - factors.centre) @ factors.axes[place].astype(components.dtype)
            size, ranks = len(states.centres), states.centres.argsort().argsort()
            attribute = Attribute(ranks[states.posterior(scores).argmax(1)], size)
            values = ("low", "high") if size == 2 else tuple(f"at level {rank + 1}" for rank in range(size))
            candidate = Candidate("", "factor", ABOUT_FACTOR, attribute, values, "separable", separation=apart)
            depth = _depth(scores, np.sort(states.centres), attribute.codes, attribute.conflicting(labels))
            yield states.gain, replace(candidate, scores=scores, clarity=_far_from_class(scores, labels), depth=depth)

    def inferred(self, references: Sequence[np.ndarray], known: Sequence[Candidate] = ()) -> Candidate:
        """The clearest cue behind the mistakes in some cross-fitted logits [n, K], other than those `known`."""
        data, views = self.data, self.components[:, :COMPONENTS]
        for each in known:
            views = without_cue(views, data.labels, each.attribute.codes, data.domains)
        guesses = [self._guess(views, log_softmax(logits.astype(float), 1)) for logits in references]
        best = max(
            guesses, key=lambda each: ((each.attribute.codes != data.labels).sum() >= MIN_GROUP, each.separation)
        )
        if len(data.classes) > 2:
            return best
        # The cue was worked out with the labels. Within classes, it has a direction that needs none.
        rest = within_classes(views[self.rows], data.labels[self.rows])
        cue = within_classes(best.attribute.codes[self.rows].astype(float), data.labels[self.rows])
        spread = rest.T @ rest
        axis = np.linalg.solve(
            spread + (0.01 * spread.trace() / len(spread) + 1e-9) * np.eye(len(spread)), rest.T @ cue
        )
        scores = views @ axis.astype(views.dtype)
        return replace(best, scores=scores / (scores.std() or 1), clarity=_far_from_class(scores, data.labels))

    def _guess(self, views: np.ndarray, log_probabilities: np.ndarray) -> Candidate:
        labels, domains, classes = self.data.labels, self.data.domains, self.data.classes
        codes = infer_cues(views, labels, domains, log_probabilities)
        return Candidate(
            "inferred",
            "inferred",
            ABOUT_INFERRED,
            Attribute(codes, len(classes), points_to_class=True),
            tuple(f"the look of class {name!r}" for name in classes),
            "separable",
            clarity=-log_probabilities[np.arange(len(labels)), labels],
            separation=separation(views, labels, domains, codes, len(classes)),
        )


def _far_from_class(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.abs(scores - pd.Series(scores).groupby(labels).transform("median").to_numpy())


def _depth(scores: np.ndarray, centres: np.ndarray, codes: np.ndarray, conflicting: np.ndarray) -> float:
    if len(centres) != 2 or not conflicting.any():
        return 1.0
    left, reached = centres[1 - codes], centres[codes]
    return float(np.median(((scores - left) / (reached - left))[conflicting]))


def numbered(factors: Sequence[Candidate]) -> list[Candidate]:
    """Named factor-1, factor-2 and so on, in the order given."""
    return [
        replace(each, name=f"factor-{rank}", values=tuple(f"factor-{rank} {value}" for value in each.values))
        for rank, each in enumerate(factors, 1)
    ]
