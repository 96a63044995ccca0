"""Which links have changed. When two signals part, each seems to have left the other, so the narrower one is blamed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from causalshift.deployment.links import Kept, Links
from causalshift.deployment.reference import Watch
from causalshift.detect.finding import Transfer
from causalshift.detect.thresholds import HOLDS_FROM, LINK_KEPT
from causalshift.stats.association import cramers_v, cross_table
from causalshift.stats.metrics import Z

MAX_CHANGED, MAX_TRIED = 12, 3
# The z-score of a one-sided test at 5%.
ONE_SIDED = 1.645
# What can be said of all the links at once needs so many of them.
MIN_LINKS = 3
# Cramér's V from which two cues are one.
SAME = 0.8
TOO_FEW = "Too few rows there differ in it."
NOISY = "The rest of the input says too little of the class, for so many rows."
WITH_ALL = "It has parted from the rest of the input, and only labels can say which of the two is right."
DRIFTED = "The inputs have drifted so far that the rest of them is no yardstick."


@dataclass(frozen=True, eq=False)
class Changes:
    """A `Transfer` for each watch. `changed` has the part that is left of those that changed: the named ones first,
    and then the costliest.
    """

    transfers: list[Transfer]
    changed: dict[int, Kept]


def changes(links: Links, watches: Sequence[Watch], alpha: float, drifted: bool, harder: bool) -> Changes:
    """Forward selection: each changed cue is taken out of the score by which the others are judged.

    A cue is the narrower if it was doubted already, if it has become far commoner, or if the other links hold once it
    is taken out. Only a doubted cue is blamed where the inputs have `drifted` as a whole. Where the rows are known to
    be `harder`, luck has been ruled out once, and such a cue needs less evidence.
    """
    bar, everyone = -ndtri(alpha / max(len(watches), 1)), range(len(watches))
    moved, chosen = [cue for cue in everyone if links.has_moved(cue)], list[int]()
    # Words that have all become common would each vouch for the others.
    common = [cue for cue in moved if watches[cue].cue.phrase]
    tests = {cue: links.kept(cue, common) for cue in everyone}
    while len(chosen) < MAX_CHANGED:
        left, evidence = [cue for cue in everyone if cue not in chosen], {}
        for cue in left:
            if watches[cue].doubted:
                evidence[cue] = tests[cue].below(LINK_KEPT) + (bar - ONE_SIDED if harder else 0)
            elif not (watches[cue].cue.latent or drifted):
                evidence[cue] = tests[cue].below(LINK_KEPT)
        passed = [
            cue
            for cue in evidence
            if evidence[cue] >= bar and not any(_alike(links, watches, cue, one) for one in chosen)
        ]
        passed.sort(key=lambda cue: (cue in common, watches[cue].doubted, cue in moved, evidence[cue]), reverse=True)
        for cue in passed[:MAX_TRIED]:
            others = {other: links.kept(other, [*common, *chosen, cue]) for other in left if other != cue}
            if (
                watches[cue].doubted
                or cue in moved
                or tests[cue].below(LINK_KEPT * _usual(list(others.values()))) >= bar
            ):
                chosen.append(cue)
                tests |= others
                break
        else:
            break

    transfers = [_transfer(tests[cue], cue in chosen, bar, drifted) for cue in everyone]
    chosen.sort(key=lambda cue: (watches[cue].cue.latent, -_cost(links, cue, tests[cue])))
    return Changes(transfers, {cue: tests[cue] for cue in chosen})


def _alike(links: Links, watches: Sequence[Watch], one: int, other: int) -> bool:
    """Whether two cues are one: a column and its code for "missing", or two that go together in the deployment."""
    if watches[one].cue.column and watches[one].cue.column == watches[other].cue.column:
        return True
    # Each of a table's columns has to be left out by itself.
    return not watches[one].span and cramers_v(cross_table(links.codes[one] + 1, links.codes[other] + 1))[0] >= SAME


def _usual(tests: Sequence[Kept]) -> float:
    """The part that the links keep in general. If the whole input says less of the class, they all seem weaker."""
    measured = [each for each in tests if each.measured]
    if len(measured) < MIN_LINKS:
        return 1.0
    weights = np.array([1 / (each.error**2 + 0.1**2) for each in measured])
    mean = np.average(np.clip([each.part for each in measured], -1, 2), weights=weights)
    return float(np.clip(mean, 0, 1))


def _cost(links: Links, cue: int, kept: Kept) -> float:
    """How much of the probe's evidence is lost: the variance of the cue's effect on it, by the part that is gone."""
    effect = links.responses[:, : len(links.moments.means)] - links.rest([cue]).scores
    return float(np.square(effect).sum(1).mean() * min(1 - kept.part, 2))


def _transfer(kept: Kept, changed: bool, bar: float, drifted: bool) -> Transfer:
    if not kept.measured:
        return Transfer(status="unknown", why=TOO_FEW)
    told = Transfer(status="unknown", kept=kept.part, error=kept.spread, why=NOISY)
    if changed:
        return told.model_copy(update={"status": "changed", "why": ""})
    if kept.below(LINK_KEPT) >= bar or (drifted and abs(kept.part - 1) > HOLDS_FROM):
        return told.model_copy(update={"why": DRIFTED if drifted else WITH_ALL})
    if kept.part - Z * kept.error >= HOLDS_FROM:
        return told.model_copy(update={"status": "holds", "why": ""})
    return told
