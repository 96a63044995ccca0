"""Trial repairs: what a probe does once some candidates are cut. Each is fitted once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causalshift.core.dataset import Dataset
from causalshift.detect.candidate import Candidate
from causalshift.detect.probe import Probe
from causalshift.mitigate.cut import ALL_CUTS, LEAVE_OUT, NO_CUT, Cut, Trial, judge_cuts


class Trials:
    def __init__(self, data: Dataset, probe: Probe) -> None:
        self.data, self.probe = data, probe
        self.plain = probe.logits([], [NO_CUT])[0]
        self._fitted: dict[tuple[tuple[Candidate, ...], Cut], np.ndarray] = {}

    def logits(self, repaired: Sequence[Candidate], cuts: Sequence[Cut] = ALL_CUTS) -> dict[Cut, np.ndarray]:
        """[n, K] under each of the cuts that apply."""
        if not (key := tuple(repaired)):
            return {NO_CUT: self.plain}
        if all(each.attribute.span for each in repaired):
            cuts = [LEAVE_OUT]
        cuts = [cut for cut in cuts if self.probe.can_swap or not cut.swap]
        missing = [cut for cut in cuts if (key, cut) not in self._fitted]
        for cut, logits in zip(missing, self.probe.logits([each.attribute for each in key], missing), strict=True):
            self._fitted[key, cut] = logits
        return {cut: self._fitted[key, cut] for cut in cuts}

    def weights(self, repaired: Sequence[Candidate]) -> np.ndarray:
        """The balanced score's [n]. Over several candidates it is the mean of each one's."""
        return np.mean([each.balanced_weights(self.data.labels) for each in repaired], 0)

    def best(self, repaired: Sequence[Candidate], cuts: Sequence[Cut] = ALL_CUTS) -> np.ndarray:
        """The logits [n, K] with the best balanced score."""
        if not repaired:
            return self.plain
        weights = self.weights(repaired)
        return max(self.logits(repaired, cuts).values(), key=lambda logits: weights @ self.correct(logits))

    def correct(self, logits: np.ndarray) -> np.ndarray:
        return self.data.target.score(self.predictions(logits))

    def predictions(self, logits: np.ndarray) -> np.ndarray:
        return self.data.target.predictions(logits)

    def records(self, repaired: Sequence[Candidate]) -> list[Trial]:
        """Of no cut and of each cut, for these candidates together."""
        labels, logits = self.data.labels, {NO_CUT: self.plain} | self.logits(repaired)
        # With the classes' shares put back, a balanced probe stands in for ordinary training.
        prior = np.log(np.bincount(labels, minlength=len(self.data.classes)) + 1)
        prior = np.zeros(2) if self.data.numbers else prior
        ordinary = float(self.correct(self.plain + prior).mean())
        conflicting = np.any([each.attribute.conflicting(labels) for each in repaired], 0)
        correct = {cut: self.correct(each) for cut, each in logits.items()}
        records = judge_cuts(correct, self.weights(repaired), conflicting, ordinary, self.data.groups)
        if LEAVE_OUT in logits:  # which is trained with the classes as they come
            accuracy = float(self.correct(logits[LEAVE_OUT] + prior).mean())
            records[-1] = replace(records[-1], accuracy=accuracy, cost=ordinary - accuracy)
        return records
