"""The second question: is there a reason to think that what the model relies on will not hold?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from causalshift.core.attribute import MIN_GROUP
from causalshift.core.dataset import Dataset
from causalshift.core.gap import Gap, accuracy_gap
from causalshift.core.values import holds_dates
from causalshift.detect import thresholds as bars
from causalshift.detect.candidate import Candidate, Reason
from causalshift.detect.columns import GAPS, names_a_label
from causalshift.detect.domains import Domains
from causalshift.detect.finding import OUTCOMES, Outcome
from causalshift.detect.giveaway import Giveaway
from causalshift.detect.learnable import excludes_classes, learnable_within
from causalshift.detect.reliance import Reliance
from causalshift.detect.rest import RestOfTable
from causalshift.detect.thresholds import Thresholds
from causalshift.detect.trials import Trials
from causalshift.mitigate.cut import ALL_CUTS, FIRST_TRIED, Cut
from causalshift.stats.association import Link, reach, strong_link
from causalshift.stats.metrics import Z
from causalshift.stats.score import weighted_gain


@dataclass(frozen=True, eq=False)
class Doubt:
    """A candidate with its reason. `gain` is its best repair's in the balanced score, with a standard error."""

    candidate: Candidate
    reliance: Reliance
    outcome: Outcome
    reason: Reason
    gain: tuple[float, float] | None = None
    giveaway: Giveaway | None = None

    @property
    def repairable(self) -> bool:
        """Weights and offsets need rows that contradict the cue. A table's column can be left out without any."""
        return bool(self.candidate.attribute.span) or self.reliance.conflicting.sum() >= MIN_GROUP


def link_of(candidate: Candidate, labels: np.ndarray) -> Link | None:
    marks = None if candidate.marks is None else np.array(candidate.marks)
    return strong_link(candidate.attribute.counts(labels), marks)


def by_giveaway(giveaway: Giveaway, reliance: Reliance, data: Dataset) -> Doubt | None:
    """A model cannot read metadata, so there a copy of the label, an id or a finer class is harmless."""
    candidate = giveaway.candidate
    if candidate.name in data.metadata and not (candidate.named or candidate.recorded):
        cells = data.metadata[candidate.name]
        finer = cells.nunique() > len(data.classes) + 1 and not holds_dates(cells)
        if finer or names_a_label(candidate.name) or candidate.name.casefold().endswith("id"):
            return None
    outcome: Outcome = "found" if giveaway.renamed and candidate.attribute.span else "suspected"
    return Doubt(candidate, reliance, outcome, "giveaway", giveaway=giveaway)


def by_link(candidate: Candidate, reliance: Reliance, labels: np.ndarray) -> Doubt | None:
    """For what the model was not shown to follow. It needs no contradicting example."""
    unmeasured = candidate.named and not reliance.gap.measured
    if (candidate.recorded or unmeasured) and link_of(candidate, labels):
        return Doubt(candidate, reliance, "suspected", "provenance" if candidate.recorded else "metadata")
    return None


@dataclass(frozen=True, eq=False)
class Judge:
    """Of what the model is shown to rely on. `predicted` [n] are those of a model that the user gave."""

    data: Dataset
    trials: Trials
    domains: Domains
    thresholds: Thresholds
    predicted: np.ndarray | None
    rest: RestOfTable | None

    def ceiling(self, candidate: Candidate, reliance: Reliance) -> Outcome:
        """The most that a candidate can come to, by what is known before a repair is tried."""
        if not (candidate.reason and reliance.shown):
            return "none"
        if candidate.latent:
            return _stronger(self._in_data(candidate, reliance), self._elsewhere(candidate, reliance))
        return "found" if candidate.marks is None or link_of(candidate, self.data.labels) else "none"

    def __call__(self, candidate: Candidate, reliance: Reliance, repaired: Sequence[Candidate]) -> Doubt:
        """Beside those that are `repaired` already. The outcome is `none` where the reason does not hold."""
        assert candidate.reason is not None
        if candidate.latent:
            return self._separable(candidate, reliance, repaired)
        if candidate.reason == "metadata":
            outcome = self._metadata(candidate, reliance, repaired)
        else:  # a gap often means "does not apply", which is evidence
            outcome = "suspected" if candidate.about == GAPS else "found"
        gain = None if outcome == "none" else self._gain(candidate, repaired, ALL_CUTS)
        return Doubt(candidate, reliance, outcome, candidate.reason, gain)

    def _gain(self, candidate: Candidate, repaired: Sequence[Candidate], cuts: Sequence[Cut]) -> tuple[float, float]:
        """In its own balanced score, over the probe before this repair."""
        trials, weights = self.trials, candidate.balanced_weights(self.data.labels)
        before, after = trials.correct(trials.best(repaired)), trials.correct(trials.best([*repaired, candidate], cuts))
        return weighted_gain(after - before.astype(float), weights, self.data.groups)

    def _metadata(self, candidate: Candidate, reliance: Reliance, repaired: Sequence[Candidate]) -> Outcome:
        """The class must be learnable within its values, or it may only restate the class."""
        data, codes, conflicting = self.data, candidate.attribute.codes, reliance.conflicting
        if candidate.origin == "bias" or (candidate.named and reliance.proved):
            return "found"
        short: Outcome = "suspected" if candidate.named or reliance.gap.size >= bars.LARGE_GAP else "none"
        if self.tried_across_domains(candidate):
            return "found" if self.domains.repair_wins(candidate.attribute, self.thresholds) else short
        if data.is_table and not candidate.named and self._only_case_mix(candidate, reliance, repaired):
            return short
        if candidate.named or not excludes_classes(codes, data.labels, conflicting):
            scores = [self.trials.best([*repaired, candidate], FIRST_TRIED)]
            if self.predicted is not None:
                scores.append(data.target.classes_of(self.predicted)[:, None] == np.arange(len(data.classes)))
            area = max(learnable_within(each.astype(float), data.labels, codes, conflicting) for each in scores)
            if area >= (bars.MIN_NAMED_AUC if candidate.named else bars.MIN_AUC):
                return "found"
        return short

    def tried_across_domains(self, candidate: Candidate) -> bool:
        """Sites differ in fair evidence too. With enough of them, a repair can be tried on one that it never saw."""
        is_domain = candidate.name == self.data.domain_name and not candidate.named
        return is_domain and self.predicted is None and len(self.domains.largest) > 2

    def _only_case_mix(self, candidate: Candidate, reliance: Reliance, repaired: Sequence[Candidate]) -> bool:
        """A table's metadata may only go with its fair columns, as a clinic does with how ill its patients are.

        A repair then gains nothing, and a given model has no gap among rows that are alike in those columns.
        """
        if self.predicted is not None and self.rest:
            correct, data = self.data.target.score(self.predicted), self.data
            if self.thresholds.passes(accuracy_gap(correct, reliance.conflicting, self.rest.strata(()), data.groups)):
                return False
        return self._gain(candidate, repaired, ALL_CUTS)[0] < bars.MIN_GAIN / 2

    def _in_data(self, candidate: Candidate, reliance: Reliance) -> Outcome:
        """For a latent cue that goes with the class in this data."""
        labels = self.data.labels
        reaches = reach(candidate.attribute.counts(labels)) >= bars.MIN_REACH
        if not (reliance.tied and (reaches or link_of(candidate, labels))):
            return "none"
        if reliance.gap.size < bars.MIN_SEPARABLE_GAP and self._by_size(candidate, reliance.gap) == "none":
            return "none"
        return _weakest(self._distinct(candidate), "found" if reaches else "suspected")

    def _elsewhere(self, candidate: Candidate, reliance: Reliance) -> Outcome:
        """For a factor that a given model leans on far more than a probe does, which learnt only from this data."""
        if self.predicted is None or candidate.origin != "factor":
            return "none"
        data, correct = self.data, self.trials.correct(self.trials.plain)
        own = accuracy_gap(correct, reliance.conflicting, data.target.strata, data.groups)
        excess = Gap(reliance.gap.size - max(own.size, 0), reliance.gap.error)
        return _weakest(self._distinct(candidate), self._by_size(candidate, excess))

    def _distinct(self, candidate: Candidate) -> Outcome:
        """How far a latent cue's states bear a finding out.

        An object alone decides a picture's class, but any of a text's words may be evidence. So there, only a reader
        of the examples can turn a suspicion into a finding.
        """
        if candidate.origin == "inferred":
            apart = candidate.separation or 0
            if apart < bars.SUSPECTED_SEPARATION:
                return "none"
            clear = apart >= bars.FOUND_SEPARATION
        else:
            clear = candidate.depth >= bars.MIN_DEPTH
        return "found" if clear and not len(self.data.texts) else "suspected"

    def _by_size(self, candidate: Candidate, gap: Gap) -> Outcome:
        plain = (candidate.separation or 0) >= bars.PLAIN_SEPARATION
        if self.thresholds.surely_large(gap) or (plain and self.thresholds.passes(gap)):
            return "found"
        return "suspected" if gap.low >= bars.LARGE_GAP else "none"

    def _separable(self, candidate: Candidate, reliance: Reliance, repaired: Sequence[Candidate]) -> Doubt:
        """It has distinct states, and the class can be learnt without it: a repair gains, or a probe needs none."""
        doubt = Doubt(candidate, reliance, self._elsewhere(candidate, reliance), "separable")
        most = self._in_data(candidate, reliance)
        leftover = repaired and candidate.origin == "inferred" and most != "found"  # not worth its trials
        if most == "none" or leftover:
            return doubt
        needed = bars.MIN_GAIN * (bars.OF_NUMBERS if self.data.numbers else 1)
        for cuts in (FIRST_TRIED, ALL_CUTS):
            gain, error = self._gain(candidate, repaired, cuts)
            if gain < max(0.75 * needed, error):
                return replace(doubt, gain=(gain, error))
        # Many fair features pass the test of reliance, so either the gap or the gain must be beyond doubt.
        sure: Outcome = (
            "found"
            if self.thresholds.significant(Gap(gain, max(error, 1e-9)).p)
            else self._by_size(candidate, reliance.gap)
        )
        wins = gain >= Z * error and min(gain, self._net(gain, candidate, repaired)) >= needed
        in_data = _weakest(most, sure, "found" if wins else "suspected")
        return replace(doubt, outcome=_stronger(in_data, doubt.outcome), gain=(gain, error))

    def _net(self, gain: float, candidate: Candidate, repaired: Sequence[Candidate]) -> float:
        """A repair's gain, less what it takes from the scores of those before it."""
        if not repaired:
            return gain
        before, after = (self.trials.correct(self.trials.best(each)) for each in (repaired, [*repaired, candidate]))
        return gain + float(self.trials.weights(repaired) @ (after - before.astype(float)))


def _stronger(one: Outcome, other: Outcome) -> Outcome:
    return min(one, other, key=OUTCOMES.index)


def _weakest(*outcomes: Outcome) -> Outcome:
    return max(outcomes, key=OUTCOMES.index)
