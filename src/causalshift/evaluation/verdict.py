"""Which method to ship, decided on source data alone. Test results are only reported beside the choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from causalshift.config.names import ABLATION, BALANCED, BASELINE, CAUSAL, INVARIANT, ORACLE
from causalshift.config.shortcuts import Overrides
from causalshift.detect.finding import outcome_of
from causalshift.evaluation.validated import Validated
from causalshift.shortcuts.stored import SplitDetection
from causalshift.stats.intervals import Lead, mean_lead, paired_lead

if TYPE_CHECKING:
    from causalshift.evaluation.scoring import Scored
    from causalshift.methods.method import Method

# One split's fits, by method.
Fits = Mapping[str, Sequence["Scored"]]
AnyFits = Mapping[str, Sequence[Validated]]


# With no shortcut to repair, the points of ordinary accuracy that a method may cost, unless the user sets a cap.
DEFAULT_CAP = 1


@dataclass(frozen=True)
class Choice:
    """`best` is the method to ship or, where that is ERM, its nearest rival. Its leads are over ERM, but for one over
    class-`balanced` ERM, and are None where either is missing or not tested yet. `top` has the highest score
    that the user's cap on the cost allows, and `too_costly` are the methods with a higher one.
    """

    ship: str
    best: str | None
    score: Lead | None = None
    val_accuracy: Lead | None = None
    test_accuracy: Lead | None = None
    in_distribution: Lead | None = None
    balanced: Lead | None = None
    top: str | None = None
    too_costly: tuple[str, ...] = ()


def choose(
    splits: Sequence[AnyFits],
    shortcut: bool,
    favourites: Sequence[str] = (),
    *,
    blind: bool = False,
    overrides: Overrides | None = None,
) -> Choice:
    """The best score wins, if its lead over the method that would otherwise ship is outside the noise.

    With no shortcut that is ERM, and a rival must be about as accurate. With one, it is the best of the `favourites`,
    whose repair won the trials on all source rows; without those, any lead wins. Where the score is `blind` to the
    repair, the last favourite ships whatever its score.

    A method can be shipped if it ran wherever the causal model did, and is neither an oracle nor an ablation row.
    """
    scores = {
        name: float(np.mean([fit.score for fits in splits for fit in fits[name]]))
        for name, first in splits[0].items()
        if all(len(fits.get(name, ())) == len(fits[CAUSAL]) for fits in splits)
        and name not in ABLATION
        and first[0].selection != ORACLE
    }
    costs = {name: -_lead(splits, name, BASELINE, "val").mean if BASELINE in scores else 0.0 for name in scores}
    cap = overrides or Overrides()
    if not shortcut and cap.max_cost is None:
        cap = Overrides(max_cost=DEFAULT_CAP)
    allowed = sorted((name for name in scores if cap.allow(costs[name])), key=lambda name: -scores[name])
    top, rivals = allowed[0], max(len(allowed) - 1, 1)
    usual = [name for name in (favourites if shortcut else [BASELINE]) if name in allowed]
    ship = top
    if usual:
        ship = max(usual, key=scores.__getitem__) if shortcut and not blind else usual[-1]
        if not (shortcut and blind) and _lead(splits, top, ship, "val", "weights", rivals).clear:
            ship = top
    too_costly = tuple(name for name in scores if name not in allowed and scores[name] > scores[ship])
    if BASELINE not in scores:
        return Choice(ship, None, top=top)
    best = ship if ship != BASELINE else max(scores.keys() - {BASELINE}, key=lambda name: (scores[name], name))
    lead = partial(_lead, splits, best, BASELINE)
    # Beside shifted test sets, those in distribution weigh nothing in the test accuracy.
    weights = [getattr(fits[best][0], "test_weights", None) for fits in splits]
    tested = weights[0] is not None
    measured = tested and all(np.any(each == 0) for each in weights)
    return Choice(
        ship,
        best,
        lead("val", "weights", rivals),
        lead("val"),
        lead("test", "test_weights") if tested else None,
        lead("test", "in_distribution") if measured else None,
        _lead(splits, best, BALANCED, "val", "weights", rivals) if BALANCED in scores and best != BALANCED else None,
        top,
        too_costly,
    )


def _lead(
    splits: Sequence[AnyFits], name: str, other: str, part: str, weights: str | None = None, rivals: int = 1
) -> Lead:
    """On the `val` or the `test` part, under the weights of that name."""

    def stacked(fits: Sequence[Validated], field: str) -> np.ndarray:
        return np.array([getattr(fit, field) for fit in fits], float)

    leads = []
    for fits in splits:
        differences = stacked(fits[name], f"{part}_correct") - stacked(fits[other], f"{part}_correct")
        units = getattr(fits[name][0], f"{part}_units")
        leads.append(paired_lead(differences, stacked(fits[name], weights) if weights else None, rivals, units))
    return mean_lead(leads)


def decide(splits: Sequence[AnyFits], detections: Sequence[SplitDetection], methods: Sequence["Method"]) -> Choice:
    """The score cannot tell whether a model still reads a column."""
    repaired = [each for detection in detections for each in detection.repaired]
    cuts = {each.name: list(map(each.cut, detections)) for each in methods}
    if cuts.get(INVARIANT) == cuts[CAUSAL]:  # the same fit under another name
        splits = [{name: fits for name, fits in each.items() if name != INVARIANT} for each in splits]
    return choose(
        splits,
        outcome_of(detections) == "found" and bool(repaired),
        [name for name, own in cuts.items() if any(cut.strength for cut in own)],
        blind=any(each.few_counterexamples for each in detections) or any(each.span for each in repaired),
        overrides=detections[0].overrides,
    )
