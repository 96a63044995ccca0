"""Which links have changed. When two signals part, each seems to have left the other, so the narrower one is blamed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from causalshift.deployment.links import Kept, Links
from causalshift.deployment.reference import Watch
from causalshift.detect.finding import Transfer
from causalshift.detect.thresholds import HOLDS_FROM, LINK_KEPT
from causalshift.stats.metrics import Z

MAX_CHANGED = 12
# The z-score of a one-sided test at 5%.
ONE_SIDED = 1.645
# What can be said of all the links at once needs so many of them.
MIN_LINKS = 3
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
    changed: dict[int, float]


def changes(links: Links, watches: Sequence[Watch], alpha: float, drifted: bool, harder: bool) -> Changes:
    """Forward selection: each changed cue is taken out of the score by which the others are judged.

    Only a cue that was doubted already is blamed where the inputs have `drifted` as a whole. Where the rows are known
    to be `harder`, luck has been ruled out once, and such a cue needs less evidence.
    """
    bar, everyone = -ndtri(alpha / max(len(watches), 1)), range(len(watches))
    moved, chosen = [cue for cue in everyone if links.has_moved(cue)], list[int]()
    # Words that have all become common would each vouch for the others.
    common = [cue for cue in moved if watches[cue].cue.phrase]
    tests = {cue: links.kept(cue, common) for cue in everyone}
    while len(chosen) < MAX_CHANGED:
        usual = _usual([tests[cue] for cue in everyone if cue not in chosen])
        evidence = {}
        for cue in (cue for cue in everyone if cue not in chosen):
            if watches[cue].doubted:
                evidence[cue] = tests[cue].below(LINK_KEPT) + (bar - ONE_SIDED if harder else 0)
            elif not (watches[cue].cue.latent or drifted):
                evidence[cue] = tests[cue].below(LINK_KEPT * (1 if cue in moved else usual))
        if not (passed := [cue for cue in evidence if evidence[cue] >= bar]):
            break
        chosen.append(max(passed, key=lambda cue: (watches[cue].doubted, evidence[cue])))
        tests |= {cue: links.kept(cue, [*common, *chosen]) for cue in everyone if cue not in chosen}

    transfers = [_transfer(tests[cue], cue in chosen, bar, drifted) for cue in everyone]
    chosen.sort(key=lambda cue: (watches[cue].cue.latent, -_cost(links, cue, tests[cue])))
    return Changes(transfers, {cue: float(np.clip(tests[cue].part, -1, 1)) for cue in chosen})


def _usual(tests: Sequence[Kept]) -> float:
    """The part that the links keep in general. If the whole input says less of the class, they all seem weaker."""
    parts = [each.part for each in tests if each.error < 1]
    return float(np.clip(np.median(parts), 0, 1)) if len(parts) >= MIN_LINKS else 1.0


def _cost(links: Links, cue: int, kept: Kept) -> float:
    """How much of the probe's evidence is lost: the variance of the cue's effect on it, by the part that is gone."""
    effect = links.responses[:, : len(links.moments.means)] - links.rest([cue]).scores
    return float(np.square(effect).sum(1).mean() * min(1 - kept.part, 2))


def _transfer(kept: Kept, changed: bool, bar: float, drifted: bool) -> Transfer:
    if not kept.measured:
        return Transfer(status="unknown", why=TOO_FEW)
    told = Transfer(status="unknown", kept=kept.part, error=kept.error, why=NOISY)
    if changed:
        return told.model_copy(update={"status": "changed", "why": ""})
    if kept.below(LINK_KEPT) >= bar or (drifted and abs(kept.part - 1) > HOLDS_FROM):
        return told.model_copy(update={"why": DRIFTED if drifted else WITH_ALL})
    if kept.part - Z * kept.error >= HOLDS_FROM:
        return told.model_copy(update={"status": "holds", "why": ""})
    return told
