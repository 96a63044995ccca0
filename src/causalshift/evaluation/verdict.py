"""Which method to ship, decided on source data alone. Test results are only reported beside the choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from causalshift.config.names import ABLATION, BASELINE, CAUSAL, ORACLE
from causalshift.shortcuts.finding import Finding
from causalshift.stats.intervals import Lead, mean_lead, paired_lead

if TYPE_CHECKING:
    from causalshift.evaluation.scoring import Scored

# One split's fits, by method.
Fits = Mapping[str, Sequence["Scored"]]


@dataclass(frozen=True)
class Choice:
    """`best` has the highest score apart from ERM. Its leads over ERM are None where either is missing."""

    ship: str
    best: str | None
    score: Lead | None = None
    val_accuracy: Lead | None = None
    test_accuracy: Lead | None = None
    in_distribution: Lead | None = None


def choose(splits: Sequence[Fits], shortcut: bool, favourites: Sequence[str] = ()) -> Choice:
    """With a shortcut, the best score wins. Without one, ERM stays unless a lead over it is outside the noise.

    A method can be shipped if it ran wherever the causal model did, and is neither an oracle nor an ablation row.
    Of `favourites`, the last that can be is shipped whatever its score, for when the score rests on too few examples.
    """
    scores = {
        name: float(np.mean([fit.score for fits in splits for fit in fits[name]]))
        for name, first in splits[0].items()
        if all(len(fits.get(name, ())) == len(fits[CAUSAL]) for fits in splits)
        and name not in ABLATION
        and first[0].selection != ORACLE
    }
    rivals = [name for name in scores if name != BASELINE]
    favourite = next((name for name in reversed(favourites) if name in rivals), None)
    best = favourite or max(rivals, key=scores.__getitem__)
    if BASELINE not in scores:
        return Choice(best, None)

    def lead(correct: str, weights: str | None = None, rivals: int = 1) -> Lead:
        def stacked(fits: Sequence["Scored"], name: str) -> np.ndarray:
            return np.array([getattr(fit, name) for fit in fits], float)

        leads = []
        for fits in splits:
            differences = stacked(fits[best], correct) - stacked(fits[BASELINE], correct)
            leads.append(paired_lead(differences, stacked(fits[best], weights) if weights else None, rivals))
        return mean_lead(leads)

    score = lead("val_correct", "weights", len(rivals))
    ship = best if favourite or score.clear or (shortcut and score.mean > 0) else BASELINE
    # Beside shifted test sets, those in distribution weigh nothing in the test accuracy.
    measured = all((fits[best][0].test_weights == 0).any() for fits in splits)
    cost = lead("test_correct", "in_distribution") if measured else None
    return Choice(ship, best, score, lead("val_correct"), lead("test_correct", "test_weights"), cost)


def found_shortcut(findings: Sequence[Finding]) -> bool:
    """In at least half of the splits."""
    return 2 * sum(finding.shortcut for finding in findings) >= len(findings)


def decide(splits: Sequence[Fits], findings: Sequence[Finding], cutting: Sequence[str]) -> Choice:
    """Where too few examples contradict a shortcut for the score to rank models, a `cutting` method is shipped."""
    shortcut = found_shortcut(findings)
    few = shortcut and any(finding.few_counterexamples for finding in findings)
    return choose(splits, shortcut, cutting if few else ())
