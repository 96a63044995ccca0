"""Try the suspects in turn, each against a model that is already repaired for those found before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from causalshift.execution.jobs import run_jobs
from causalshift.execution.runtime import Runtime, one_thread
from causalshift.factors.suspects import accuracy_drop
from causalshift.inputs.source import Load, units
from causalshift.shortcuts import evidence_rule, probes
from causalshift.shortcuts.cues import without_cue
from causalshift.shortcuts.cut import CANDIDATES, FIRST_TRIED, NO_CUT, Cut, Trial, judge_cuts
from causalshift.shortcuts.diagnosis import TINY
from causalshift.shortcuts.evidence_rule import FOUND, SUSPECTED
from causalshift.shortcuts.finding import Outcome
from causalshift.shortcuts.options import Detecting
from causalshift.shortcuts.suspects import Suspect, inferred_from
from causalshift.shortcuts.treatments import Cues, domain_codes
from causalshift.stats.score import weighted_gain
from causalshift.training.fit import Fit

# Of suspects that the user did not name. Trying one on a network takes minutes.
MOST_TRIED, MOST_TRIED_LINEAR, MOST_FOUND = 3, 6, 3
SURER = 1.25
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Heard:
    """A suspect's outcome, and its best repair's gain with a standard error."""

    suspect: Suspect
    outcome: Outcome
    gain: float | None = None
    error: float | None = None


@dataclass(eq=False)
class Hearing:
    """`taken` are the suspects that are repaired so far, and `logits` [N, K] are those of the best repair."""

    search: Detecting
    load: Load
    runtime: Runtime
    heard: list[Heard] = field(default_factory=list)
    taken: list[Suspect] = field(default_factory=list)
    _probed: dict[tuple[tuple[Suspect, ...], Cut], np.ndarray] = field(default_factory=dict)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.load().labels.numpy()

    @cached_property
    def units(self) -> np.ndarray:
        return pd.factorize(units(self.load()))[0]

    @property
    def plain(self) -> np.ndarray:
        """The logits [N, K] of a class-balanced model with no repair."""
        return self._logits([], [NO_CUT])[NO_CUT]

    @property
    def unrepaired(self) -> np.ndarray:
        """Which rows [N] that model gets right."""
        return self.plain.argmax(1) == self.labels

    @property
    def logits(self) -> np.ndarray:
        cuts = self._logits(self.taken, CANDIDATES if self.taken else [NO_CUT])
        weights = self.weights(self.taken) if self.taken else np.ones(len(self.labels))
        return max(cuts.values(), key=lambda logits: weights @ (logits.argmax(1) == self.labels))

    @property
    def repaired(self) -> np.ndarray:
        return self.logits.argmax(1) == self.labels

    def weights(self, suspects: Sequence[Suspect], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The score over several cues is the mean of each one's."""
        return np.mean([suspect.weights(rows) for suspect in suspects], 0)

    def drop(self, suspect: Suspect, right: np.ndarray) -> tuple[float, float]:
        """How much less often the rows that contradict it are right, and that in standard errors.

        Related rows count as one.
        """
        if len(np.unique(self.units[suspect.contradicts])) < TINY:
            return 0.0, 0.0
        drop, strength = accuracy_drop(right, suspect.contradicts, np.unique(self.labels, return_inverse=True)[1])
        sizes = np.bincount(self.units[suspect.contradicts])
        return float(drop), float(strength * np.sqrt(sizes.sum() / np.square(sizes).sum()))

    def trials(self, suspects: Sequence[Suspect]) -> list[Trial]:
        """Of each cut, for these suspects together."""
        plain = self._logits([], [NO_CUT])
        right = {
            cut: each.argmax(1) == self.labels for cut, each in (plain | self._logits(suspects, CANDIDATES)).items()
        }
        # With the classes' shares put back, the balanced model stands in for ordinary training.
        prior = np.log(np.bincount(self.labels, minlength=plain[NO_CUT].shape[1]) + 1)
        ordinary = float(((plain[NO_CUT] + prior).argmax(1) == self.labels).mean())
        against = np.any([suspect.contradicts for suspect in suspects], 0)
        return judge_cuts(right, self.weights(suspects), against, ordinary, self.units)

    def hear(self, suspects: Sequence[Suspect]) -> None:
        """Of suspects that are alike, the earliest that could be found is heard. A repair can bring out another."""
        waiting, rulings = list(suspects), self.search.rulings
        left = MOST_TRIED_LINEAR if probes.is_linear(self.load()) else MOST_TRIED
        while suspect := self._next(waiting, left > 0 and len(self.taken) < MOST_FOUND):
            left -= not self._asked(suspect)
            self.heard.append(heard := self._try(suspect))
            waiting = [each for each in waiting if each is not suspect and not self._stands_for(heard, each)]
            if (ruling := rulings.on(suspect.name)) == "forced" or (heard.outcome == "found" and not ruling):
                self.taken.append(suspect)
                guess = self._next_inferred()
                waiting += [] if any(guess.is_like(each.suspect) for each in self.heard) else [guess]
        # Beside a found cue, a model's mistakes are either that cue again or those that every repair leaves.
        self.heard = [
            replace(each, outcome="none")
            if self.taken and (each.suspect.origin, each.outcome) == ("inferred", "suspected")
            else each
            for each in self.heard
        ]

    def _stands_for(self, heard: Heard, other: Suspect) -> bool:
        """A suspect that was dismissed does not take with it a like one on which a model fails far more surely."""
        if self._asked(other) or not other.is_like(heard.suspect):
            return False
        if heard.outcome != "none" or self.search.rulings.on(heard.suspect.name):
            return True
        own, theirs = (self.drop(each, self.repaired)[1] for each in (heard.suspect, other))
        return not (FOUND.admits(other, theirs) and theirs > SURER * own)

    def _asked(self, suspect: Suspect) -> bool:
        return bool(self.search.rulings.on(suspect.name)) or (suspect.named and suspect.origin == "column")

    def _next(self, waiting: Sequence[Suspect], room: bool) -> Suspect | None:
        if asked := [each for each in waiting if self._asked(each) and each.contradicts.any()]:
            return asked[0]
        right = self.repaired
        strengths = {each: self.drop(each, right)[1] for each in waiting if each.named or (room and each.tied)}
        strong = [each for each in strengths if SUSPECTED.admits(each, strengths[each])]
        if not strong:
            return None
        strongest = max(strong, key=lambda each: (each.origin != "bias", strengths[each]))
        alike = [each for each in strong if each is strongest or each.is_like(strongest)]
        return next((each for each in alike if FOUND.admits(each, strengths[each])), alike[0])

    def _try(self, suspect: Suspect) -> Heard:
        before, both, own = self.repaired.astype(float), [*self.taken, suspect], suspect.weights()
        weights, strength = self.weights(both), self.drop(suspect, before > 0)[1]
        beside_one = self.taken and suspect.origin == "inferred" and not self._asked(suspect)
        if beside_one and not FOUND.admits(suspect, strength):
            return Heard(suspect, "suspected")  # at best, and `hear` would dismiss it whatever its trials showed
        for cuts in (FIRST_TRIED, CANDIDATES):
            answers = [each.argmax(1) == self.labels for each in self._logits(both, cuts).values()]
            right = max(answers, key=lambda each: weights @ each)
            gain, error = weighted_gain(right - before, own, self.units)
            outcome = evidence_rule.outcome(suspect, strength, gain, error)
            if outcome == "none":
                break
        if outcome == "found" and self.taken and gain + self.weights(self.taken) @ (right - before) < FOUND.gain:
            outcome = "suspected"  # its repair would undo nearly as much of the others' as it gains
        if suspect.named and SUSPECTED.admits(suspect, strength):
            # The model does fail where the user expected it to. A bias has repairs of its own, among the methods.
            outcome = "found" if suspect.origin == "bias" or outcome == "found" else "suspected"
        return Heard(suspect, outcome, gain, error)

    def _next_inferred(self) -> Suspect:
        source = self.load()
        views = probes.views(source, self.search.environments.seed)
        for suspect in (each.suspect for each in self.heard if each.outcome == "found" or each.suspect in self.taken):
            views = without_cue(views, self.labels, suspect.cues.codes, domain_codes(source))
        guess = inferred_from(source, views, log_softmax(self.logits.astype(float), 1))
        return replace(guess, name=f"inferred-{len(self.taken) + 1}")

    def _logits(self, suspects: Sequence[Suspect], cuts: Sequence[Cut]) -> dict[Cut, np.ndarray]:
        search, load, runtime, key = self.search, self.load, self.runtime, tuple(suspects)
        # The swap adds to an input, which means nothing for tokens, and little for the photographs of a tuned backbone.
        cuts = [cut for cut in cuts if not (cut.swap and load().inputs.tuned)]

        def probed(cues: list[Cues], cut: Cut) -> np.ndarray:
            return probes.probe(Fit(search.plan, load(), search.environments.seed, runtime), cues, cut).numpy()

        jobs = [([each.cues for each in suspects], cut) for cut in cuts if (key, cut) not in self._probed]
        for (_, cut), logits in zip(jobs, run_probes(probed, jobs, load, runtime, "trial repairs"), strict=True):
            self._probed[key, cut] = logits
        return {cut: self._probed[key, cut] for cut in cuts}


def run_probes(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], load: Load, runtime: Runtime, title: str
) -> list[Result]:
    """Linear ones take less time than a worker needs to start."""
    if not probes.is_linear(load()):
        return run_jobs(function, jobs, runtime, title)
    with one_thread():
        return [function(*job) for job in jobs]
