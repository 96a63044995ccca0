"""Probes: small models whose answer for each row comes from a fit that never saw it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.core.folds import cross_fit, fold_numbers
from causalshift.mitigate.cut import NO_CUT, Cut
from causalshift.mitigate.linear import LinearModel, fit_linear
from causalshift.mitigate.mitigation import Mitigation, mitigation_of

FOLDS = 4
# A glaring cue shows in a reference's first mistakes, and a faint one only in those that are left much later.
LONGER = (1, 3, 9)
# A linear reference is held back by so much L2, over the square of how much longer it learns.
REFERENCE_L2 = 3.0


class Probe(Protocol):
    """Every probe weighs the classes evenly. `max_tried` is how many latent candidates it can afford to repair."""

    @property
    def max_tried(self) -> int: ...

    @property
    def can_swap(self) -> bool: ...

    def logits(self, attributes: Sequence[Attribute], cuts: Sequence[Cut]) -> list[np.ndarray]:
        """[n, K] under each cut of these attributes."""

    def references(self, count: int) -> list[np.ndarray]:
        """Logits [n, K] of models that have learnt only what is easiest."""


class LinearProbe:
    """A logistic regression on the features, or for a numeric target a ridge regression."""

    max_tried, can_swap = 6, True

    def __init__(self, data: Dataset, seed: int) -> None:
        self.data, self.seed = data, seed
        self.fold_of = fold_numbers(data.groups, data.labels, data.trains, seed, FOLDS)

    @cached_property
    def plain(self) -> list[tuple[np.ndarray, LinearModel]]:
        """With no cut: each fold's rows, and the model that judges them."""
        return self._models([], NO_CUT)

    @cached_property
    def _plain_logits(self) -> np.ndarray:
        return self._judged(self.plain)

    def logits(self, attributes: Sequence[Attribute], cuts: Sequence[Cut]) -> list[np.ndarray]:
        return [self._judged(self._models(attributes, cut)) if attributes else self._plain_logits for cut in cuts]

    def references(self, count: int) -> list[np.ndarray]:
        return [self._judged(self._models([], NO_CUT, REFERENCE_L2 / longer**2)) for longer in LONGER[:count]]

    def _models(
        self, attributes: Sequence[Attribute], cut: Cut, l2: float | None = None
    ) -> list[tuple[np.ndarray, LinearModel]]:
        models = []
        for fold in np.unique(self.fold_of):
            trains = self.data.trains & (self.fold_of != fold)
            model = fit_linear(
                self.data, np.flatnonzero(trains), self._balanced(attributes, cut, trains), l2, self.seed
            )
            models.append((np.flatnonzero(self.fold_of == fold), model))
        return models

    def _balanced(self, attributes: Sequence[Attribute], cut: Cut, trains: np.ndarray) -> Mitigation:
        found = mitigation_of(self.data, attributes, cut, trains)
        if found.given is None:
            return replace(mitigation_of(self.data, [], NO_CUT, trains), removed=found.removed)
        return found

    def _judged(self, models: list[tuple[np.ndarray, LinearModel]]) -> np.ndarray:
        out = np.empty((len(self.data), len(self.data.classes)), np.float32)
        return cross_fit(out, ((rows, (model, rows)) for rows, model in models), lambda fold: self.data.map(*fold))
