"""From a detector that has run to its `Detection`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from causalshift.core.attribute import MIN_GROUP
from causalshift.detect import describing
from causalshift.detect.candidate import Candidate
from causalshift.detect.columns import metadata_columns
from causalshift.detect.detector import Detector
from causalshift.detect.finding import PARTED, Cue, Detection, Finding, Tested
from causalshift.detect.reasons import Doubt, link_of
from causalshift.detect.reliance import Reliance
from causalshift.detect.thresholds import MIN_SAMPLES, Thresholds
from causalshift.stats.association import explained
from causalshift.words import some

MAX_RELIED = 10
# A column lends a latent cue its name when it settles so much of it.
RESEMBLANCE = 0.4


def cue_columns(cue: Cue, candidate: Candidate, conflicting: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    clarity = -candidate.attribute.typicality(labels) if candidate.clarity is None else candidate.clarity
    return {cue.key("cue"): candidate.attribute.codes, cue.key("contradicts"): conflicting, cue.key("value"): clarity}


def smallest_gap(groups: np.ndarray, thresholds: Thresholds) -> float:
    """The gap that would show four times in five, were one example in twenty to contradict a cue.

    It takes the largest variance that right and wrong answers can have.
    """
    conflicting = 0.05 * len(np.unique(groups))
    if conflicting < MIN_GROUP:
        return 1.0
    error = 0.5 / np.sqrt(0.95 * conflicting)
    needed = max(thresholds.min_gap, -ndtri(thresholds.alpha / thresholds.tests) * error)
    return float(min(needed + ndtri(0.8) * error, 1))


@dataclass(frozen=True, eq=False)
class Recorder:
    detector: Detector

    @property
    def correct(self) -> np.ndarray:
        return self.detector.data.target.classes_of(self.detector.answers) == self.detector.data.labels

    def detection(self) -> Detection:
        detector, data = self.detector, self.detector.data
        findings = list(map(self._finding, detector.doubts))
        relied = self._relied_on()[:MAX_RELIED]
        relies_on = [Cue(**self._fields(each, detector.reliance[each])) for each in relied]
        cut_along = detector.repaired or self._suspects_to_cut()
        table = {"prediction": detector.answers}
        listed = [(each.candidate, each.reliance) for each in detector.doubts]
        listed += [(each, detector.reliance[each]) for each in relied]
        unused = [each for each in detector.unlisted() if each in (*detector.cleared, *self._not_followed)]
        ignored = [Cue(**self._fields(each, detector.reliance[each])) for each in unused]
        listed += [(each, detector.reliance[each]) for each in unused]
        for cue, (candidate, reliance) in zip([*findings, *relies_on, *ignored], listed, strict=True):
            table |= cue_columns(cue, candidate, reliance.conflicting, data.labels)
        untested = None if any(each.outcome != "none" for each in findings) else self._why_untested()
        missed = smallest_gap(data.groups, detector.test.thresholds) if self._makes_mistakes() else 1.0
        return Detection(
            table=pd.DataFrame(table, pd.RangeIndex(len(data))),
            findings=findings,
            relies_on=relies_on,
            ignored=ignored,
            tested=[self._tested(each) for each in detector.reliance],
            asked=detector.effects,
            testable=not untested,
            cut_along=[each.name for each in cut_along],
            trials=detector.trials.records(cut_along) if cut_along else [],
            overrides=detector.overrides,
            missed=(None if missed == 1 else missed * data.numbers.unit) if data.numbers else missed,
            notes=[*filter(None, [untested]), *self._notes()],
        )

    def _suspects_to_cut(self) -> list[Candidate]:
        """For the repaired model that is offered beside a suspicion: every such column, or else the first suspect."""
        suspects = [each.candidate for each in self.detector.doubts if each.outcome == "suspected" and each.repairable]
        return [each for each in suspects if each.attribute.span] or suspects[:1]

    def _makes_mistakes(self) -> bool:
        if numbers := self.detector.data.numbers:
            return int(numbers.changed(numbers.values, self.detector.answers).sum()) >= MIN_GROUP
        return int((~self.correct).sum()) >= MIN_GROUP

    def _why_untested(self) -> str | None:
        """Why having no finding is no answer."""
        detector, sizes = self.detector, np.sort(np.bincount(self.detector.data.labels))
        if len(sizes) < 2 or sizes[-2] < MIN_GROUP:
            return f"No two classes have {MIN_GROUP} examples each, which is too few to compare."
        # A table's own columns are judged by their link to the class too, which needs no mistakes.
        by_links = (detector.data.is_table or bool(detector.cleared)) and sizes[-2] >= MIN_SAMPLES
        if not (self._makes_mistakes() or (by_links and all(each.reason != "metadata" for each in detector.reliance))):
            who = "A trial model" if detector.predicted is None else "The model"
            return (
                f"{who} makes fewer than {MIN_GROUP} mistakes here. A shortcut that nothing contradicts cannot be told "
                "from the class itself."
            )
        asked = [each for each in detector.unlisted() if each.named and each.origin != "bias"]
        asked = [each for each in asked if each not in detector.cleared]
        if unmeasured := [
            each.name for each in asked if detector.reliance[each].tied and not detector.reliance[each].gap.measured
        ]:
            return f"Fewer than {MIN_GROUP} examples contradict the suspect {some(unmeasured)}, too few to test it."
        return None

    def _relied_on(self) -> list[Candidate]:
        """An inferred cue is made of a model's mistakes, so its gap says nothing. Each column is listed once.

        An input that marks a class with nothing against it comes last: any model would use it, though none can be
        shown to.
        """
        detector, data = self.detector, self.detector.data
        relied = [each for each in detector.unlisted() if detector.reliance[each].shown and each.origin != "inferred"]
        relied.sort(key=lambda each: -detector.reliance[each].strength)
        unmeasured = [
            each for each in detector.unlisted() if each.attribute.span and not detector.reliance[each].gap.measured
        ]
        unasked = [each for each in unmeasured if each not in relied and not detector.reliance[each].cleared]
        relied += [each for each in unasked if link_of(each, data.labels)]
        columns = {each.name for each in relied}
        return [each for each in relied if each.origin != "missing" or each.column not in columns]

    def _fields(self, candidate: Candidate, reliance: Reliance) -> dict[str, Any]:
        data = self.detector.data
        fields = describing.cue_fields(data, candidate, reliance, self.detector.answers)
        fields["note"] = self.detector.remarks.get(candidate, "")
        if candidate.latent and self._metadata:
            codes = candidate.attribute.codes
            likeness, name = max(
                (explained(codes, each.attribute.codes, data.labels), each.name) for each in self._metadata
            )
            fields["resembles"] = name if likeness >= RESEMBLANCE else None
        return fields

    @cached_property
    def _metadata(self) -> list[Candidate]:
        """It lends names even where it is not tested."""
        return list(metadata_columns(self.detector.data))

    def _finding(self, doubt: Doubt) -> Finding:
        detector, data, candidate = self.detector, self.detector.data, doubt.candidate
        conflicting, first = doubt.reliance.conflicting, detector.reliance[candidate]
        before, others = describing.accuracies(data, conflicting, detector.answers)
        repaired = detector.trials.predictions(detector.trials.best(detector.repaired))
        after = describing.accuracies(data, conflicting, repaired)[0] if detector.repaired else None
        # Its gap before any repair, where it had one: that is the model which the counts are of.
        reliance = first if first.shown and first.tied else doubt.reliance
        in_input = candidate.attribute.span or candidate.name in data.columns
        return Finding(
            **self._fields(candidate, reliance),
            outcome=doubt.outcome,
            reason=doubt.reason,
            ruling=detector.ruling(candidate),
            settles=doubt.giveaway.settles if doubt.giveaway else None,
            partners=list(doubt.giveaway.partners) if doubt.giveaway else [],
            before=before,
            after=after,
            others=others,
            gain=doubt.gain and doubt.gain[0] * data.target.unit,
            gain_error=doubt.gain and doubt.gain[1] * data.target.unit,
            grew=self._grew(doubt),
            separation=candidate.separation,
            remedy="column" if in_input else "repair" if doubt.repairable else "data",
            span=candidate.attribute.span,
            in_table=data.is_table,
        )

    def _grew(self, doubt: Doubt) -> bool:
        """A model that loses one shortcut can lean harder on the next."""
        detector, candidate = self.detector, doubt.candidate
        if detector.predicted is not None or not detector.repaired or candidate.origin == "inferred":
            return False
        after = detector.test(candidate, detector.trials.predictions(detector.trials.best(detector.repaired)))
        return (
            after.shown and after.gap.size - detector.reliance[candidate].gap.size >= detector.test.thresholds.min_gap
        )

    def _tested(self, candidate: Candidate) -> Tested:
        detector, reliance, reason = self.detector, self.detector.reliance[candidate], None
        outcome: str
        if doubt := next((each for each in detector.doubts if each.candidate is candidate), None):
            outcome, reason = "kept" if doubt.outcome == "none" else doubt.outcome, doubt.reason
        elif candidate in detector.twins:
            outcome = f"same as {detector.twins[candidate].name}"
        elif candidate.origin == "inferred":
            outcome = "only hard examples"
        elif reliance.cleared:
            outcome = "ignored when asked"
        elif reliance.shown:
            outcome = "relied on"
        elif candidate in detector.remarks:
            outcome = "restates the class"
        elif candidate.attribute.size < 2:
            outcome = "no values to compare"
        else:
            outcome = "no reliance shown" if reliance.gap.measured else "too few contradicting examples"
        return describing.tested_row(
            detector.data, candidate, reliance, detector.answers, outcome=outcome, reason=reason
        )

    def _notes(self) -> list[str]:
        detector, notes = self.detector, []
        if (learnt := self.correct.mean()) < 0.5 and detector.predicted is None:
            notes.append(f"The trial models got only {learnt:.0%} right, so this says little.")
        for each in self._not_followed:
            notes.append(
                f"The data holds a likely shortcut, {each.name} ({each.about}), and these predictions do not follow it."
            )
        known = {PARTED, *(each.name.casefold() for each in detector.reliance)}
        overrides = (*detector.overrides.keep, *detector.overrides.force)
        if unknown := [name for name in overrides if name.casefold() not in known]:
            notes.append(
                f"Nothing that was tested is called {some(unknown)}, so keeping or forcing it changes nothing."
            )
        return notes

    @cached_property
    def _not_followed(self) -> list[Candidate]:
        """The clearest cue that the probe leans on and a given model does not."""
        detector, own = self.detector, self.detector.by_probe
        if detector.predicted is None or detector.doubts:
            return []
        test = replace(detector.test, learnt_elsewhere=False)
        unshown = [each for each in detector.unlisted() if each.reason and not detector.reliance[each].shown]
        unshown = [each for each in unshown if each not in detector.cleared]
        judge, on_probe = replace(detector.judge, predicted=None), {each: test(each, own) for each in unshown}
        large = [each for each in unshown if test.thresholds.surely_large(on_probe[each].gap)]
        return [each for each in large if judge.ceiling(each, on_probe[each]) == "found"][:1]
