"""Test every candidate for reliance, then select the doubtful ones in turn, each beside those found before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from causalshift.config.shortcuts import Overrides, Ruling
from causalshift.detect import reasons
from causalshift.detect.asking import Askable, Asker
from causalshift.detect.candidate import Candidate
from causalshift.detect.finding import OUTCOMES, Effect
from causalshift.detect.giveaway import Giveaway
from causalshift.detect.groundwork import Groundwork
from causalshift.detect.latent import numbered
from causalshift.detect.reasons import Doubt, Judge
from causalshift.detect.reliance import Reliance, RelianceTest
from causalshift.detect.thresholds import Thresholds

# Of latent candidates, and of those whose link differs between domains. Each takes several fits to try.
MAX_LATENT_FOUND, MAX_SHIFTING_TRIED = 3, 5


@dataclass(eq=False)
class Detector:
    """`predicted` [n] are the answers of the model to judge, with -1 for a class that the data lacks. Without them
    the probe stands in. If the `model` can be called, it is asked about the candidates too.

    After `run`, `reliance` has every candidate's test and `doubts` the findings, the strongest first. `repaired` are
    those that a repair takes away, and `remarks` say why some other candidates are no finding.
    """

    ground: Groundwork
    overrides: Overrides
    predicted: np.ndarray | None = None
    model: Askable | None = None

    def __post_init__(self) -> None:
        self.data, self.trials = self.ground.data, self.ground.trials
        self.by_probe = self.trials.predictions(self.trials.plain)
        self.answers = self.by_probe if self.predicted is None else self.predicted
        self.effects: list[Effect] = []
        self.cleared: list[Candidate] = []
        self.reliance: dict[Candidate, Reliance] = {}
        self.doubts: list[Doubt] = []
        self.repaired: list[Candidate] = []
        self.remarks: dict[Candidate, str] = {}
        self.twins: dict[Candidate, Candidate] = {}

    @property
    def guess(self) -> Candidate:
        return self.ground.guess

    def run(self) -> None:
        data, ground, options = self.data, self.ground, self.ground.options
        named, settling = ground.named, ground.giveaways
        # A given model is tested twice on each: by the link in this data, and by one that it learnt elsewhere.
        tests = (len(named) + len(ground.factors) + data.has_latents) * (1 if self.predicted is None else 2)
        thresholds = Thresholds(options.alpha, options.min_gap / 100, max(tests, 1))
        self.test = RelianceTest(data, thresholds, self.predicted is not None, ground.rest)
        self.judge = Judge(data, self.trials, ground.domains, thresholds, self.predicted, ground.rest)

        candidates = [each for each in named if each.origin != "bias"]
        candidates += self._latent_candidates(ground.factors) if data.has_latents else []
        candidates += [each for each in named if each.origin == "bias"]
        self.reliance = {each: self.test(each, self.answers) for each in candidates}
        if self.model:
            self._ask(self.model, [each.candidate for each in settling])
            settling = [each for each in settling if each.candidate not in self.cleared]

        self._prefer_words(candidates)
        # A giveaway that has another reason, and that the model follows, may be found for that one.
        followed = [each for each in settling if each.candidate.reason and self.reliance[each.candidate].shown]
        self._add_giveaways([each for each in settling if each not in followed])
        self._force()
        self._select(candidates)
        self._add_giveaways([each for each in followed if each.candidate in self.unlisted()])
        for each in self.unlisted():
            if each not in self.cleared and (doubt := reasons.by_link(each, self.reliance[each], data.labels)):
                self._add(doubt)
        self._compare_domains()
        if self.repaired:  # beside a found cue, a model's mistakes are that cue again, or what every repair leaves
            self.doubts = [
                each for each in self.doubts if (each.candidate.origin, each.outcome) != ("inferred", "suspected")
            ]
        self.doubts.sort(key=lambda doubt: OUTCOMES.index(doubt.outcome))

    def _ask(self, model: Askable, giveaways: Sequence[Candidate]) -> None:
        """Those that are `cleared` would be doubtful, were it not that the model ignores them."""
        self.effects = Asker(self.data, model, self.answers)(self.reliance, giveaways)
        for each, unasked in self.reliance.items():
            self.reliance[each] = unasked.beside([effect for effect in self.effects if effect.name == each.name])
            linked = each.recorded and (unasked.shown or reasons.link_of(each, self.data.labels))
            if self.reliance[each].cleared and (each.named or each in giveaways or linked):
                self.cleared.append(each)

    def ruling(self, candidate: Candidate) -> Ruling | None:
        """Keeping a column keeps its code for "missing" too."""
        of_column = candidate.column and self.overrides.on(candidate.column) == "kept"
        return self.overrides.on(candidate.name) or ("kept" if of_column else None)

    def _latent_candidates(self, factors: list[Candidate]) -> list[Candidate]:
        """factor-1 is the one that the probe most surely relies on. The most distinct come first."""
        on_probe, own = replace(self.test, learnt_elsewhere=False), self.by_probe
        found = [self.guess, *numbered(sorted(factors, key=lambda each: -on_probe(each, own).gap.z))]
        # One factor cannot hold a cue with a value for each of many classes.
        many = len(self.data.classes) > 2
        return sorted(found, key=lambda each: (not (many and each is self.guess), -(each.separation or 0)))

    def unlisted(self) -> list[Candidate]:
        """Those that are no finding, nor the twin of one."""
        listed = {doubt.candidate for doubt in self.doubts}
        return [each for each in self.reliance if each not in listed and each not in self.twins]

    def _add(self, doubt: Doubt) -> None:
        candidate, ruling = doubt.candidate, self.ruling(doubt.candidate)
        if candidate in self.twins:
            return
        if ruling == "kept":
            doubt = replace(doubt, outcome="none")
        elif ruling == "forced":
            doubt = replace(doubt, outcome="found", reason="forced")
        self.doubts.append(doubt)
        if doubt.outcome == "found" and doubt.repairable:
            self.repaired.append(candidate)
        for other in self.unlisted():
            if self._stands_for(candidate, other):
                self.twins[other] = candidate

    def _stands_for(self, listed: Candidate, other: Candidate) -> bool:
        """Each input column has to be left out by itself, and what the user asks about is answered by itself."""
        if other.named or self.overrides.on(other.name):
            return False
        if other.attribute.span:
            return False
        if other.origin == "missing" and other.column == listed.name:
            return True
        if other.recorded and other.origin != listed.origin:
            return False
        return other.is_like(listed, self.data.labels)

    def _prefer_words(self, candidates: Sequence[Candidate]) -> None:
        """A latent cue that is one of a text's own words is that word, as a table's would be its column."""
        phrases = [each for each in candidates if each.phrase and self.reliance[each].shown]
        for each in (each for each in candidates if each.latent and not self.ruling(each)):
            if phrase := next((phrase for phrase in phrases if each.is_like(phrase, self.data.labels)), None):
                self.twins[each] = phrase

    def _add_giveaways(self, several: Sequence[Giveaway]) -> None:
        for each in sorted(several, key=lambda each: -each.settles):
            if doubt := reasons.by_giveaway(each, self.reliance[each.candidate], self.data):
                self._add(doubt)
            else:
                self.remarks[each.candidate] = "It restates the class, and is no input to the model."

    def _force(self) -> None:
        for each in self.unlisted():
            if self.ruling(each) == "forced":
                self._add(Doubt(each, self.reliance[each], "found", "forced"))

    def _select(self, waiting: list[Candidate]) -> None:
        """Forward selection. A repair can bring out another cue, in the probe's new mistakes."""
        tries, tests, beside = self.ground.probe.max_tried, dict(self.reliance), 0
        while True:
            while beside < len(self.repaired):
                beside, waiting = len(self.repaired), waiting + self._next_inferred()
                self._force()
                tests = self._tested_again([each for each in waiting if each.reason])
            room = tries > 0 and sum(each.latent for each in self.repaired) < MAX_LATENT_FOUND
            still_open = set(self.unlisted())
            waiting = [each for each in waiting if each in still_open]
            affordable = [each for each in waiting if room or not each.latent]
            if not (candidate := self._strongest(affordable, tests)):
                return
            waiting.remove(candidate)
            tries -= candidate.latent
            doubt = self.judge(candidate, tests[candidate], self.repaired)
            if doubt.outcome != "none":
                self._add(doubt)
            if doubt.outcome != "found" and candidate.reason == "metadata":
                self.remarks[candidate] = self._dismissal(candidate)

    def _dismissal(self, candidate: Candidate) -> str:
        if self.judge.tried_across_domains(candidate):
            return "A repair did not win with each domain left out in turn."
        return "It may only restate the class, or go with fair evidence of it."

    def _strongest(self, waiting: Sequence[Candidate], tests: dict[Candidate, Reliance]) -> Candidate | None:
        """The user's suspects go first. Of candidates that are alike, the most exact that could be found."""
        labels, most = self.data.labels, {each: self.judge.ceiling(each, tests[each]) for each in waiting}
        strong = [each for each in waiting if most[each] != "none"]
        if not strong:
            return None
        if asked := [each for each in strong if each.named and each.origin != "bias"]:
            return asked[0]
        # By how large the gap surely is, since z alone favours whatever divides the rows evenly.
        strongest = max(strong, key=lambda each: (each.origin != "bias", tests[each].gap.low))
        alike = [each for each in strong if each is strongest or each.is_like(strongest, labels)]
        return next((each for each in alike if most[each] == "found"), alike[0])

    def _tested_again(self, waiting: Sequence[Candidate]) -> dict[Candidate, Reliance]:
        """Among rows that the findings so far treat alike. A probe is repaired for those first."""
        answers = self.trials.predictions(self.trials.best(self.repaired)) if self.predicted is None else self.predicted
        doubts = [each for each in self.doubts if each.candidate in self.repaired]
        tests = {}
        for each in waiting:
            # A second copy of an input column, or a second suspect, is no less relied on for being like the first.
            apart = each.attribute.span or each.named
            tests[each] = self.test(
                each, answers, [] if apart else [doubt.reliance.conflicting for doubt in doubts[:8]]
            ).beside(self.reliance[each].effects)
            if each.named and self.reliance[each].shown:
                tests[each] = self.reliance[each]
        return self.reliance | tests

    def _next_inferred(self) -> list[Candidate]:
        if not self.data.has_latents or sum(each.latent for each in self.repaired) >= MAX_LATENT_FOUND:
            return []
        guess = self.ground.latents.inferred([self.trials.best(self.repaired)], self.repaired)
        if any(guess.is_like(each.candidate, self.data.labels) for each in self.doubts):
            return []
        guess = replace(guess, name=f"inferred-{len(self.repaired) + 1}")
        self.reliance[guess] = self.test(guess, self.answers)
        return [guess]

    def _compare_domains(self) -> None:
        """Fair evidence differs between sites too, so a link that differs is only noted, unless a repair wins."""
        domains, thresholds = self.ground.domains, self.test.thresholds
        if len(domains.largest) < 2:
            return
        relied = [each for each in self.reliance if self.reliance[each].shown and each.name != domains.name]
        chances = {each: domains.chance_of_one_link(each.attribute) for each in relied if each not in self.twins}
        shifting = sorted((each for each in chances if thresholds.significant(chances[each])), key=chances.__getitem__)
        for each in shifting:
            self.remarks.setdefault(each, f"Its link to the class differs with {domains.name!r}.")
        fair = [each for each in shifting if each in self.unlisted() and each.origin != "inferred"]
        tests = self._tested_again(fair) if self.repaired else self.reliance
        for each in [each for each in fair if tests[each].shown][:MAX_SHIFTING_TRIED]:
            doubt = Doubt(each, self.reliance[each], "found", "domains")
            if doubt.repairable and domains.repair_wins(each.attribute, thresholds):
                self._add(doubt)
