"""Which method to ship, decided on source data alone. Test results are only reported beside the choice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from causalshift.config.params import ABLATION
from causalshift.evaluation.intervals import Lead, mean_lead, paired_lead
from causalshift.evaluation.scoring import Scored

BASELINE = "erm"
# One split's fits, by method.
Fits = Mapping[str, Sequence[Scored]]


@dataclass(frozen=True)
class Choice:
    """`best` has the highest score apart from ERM. Its leads over ERM are None where either is missing."""

    ship: str
    best: str | None
    score: Lead | None = None
    val_accuracy: Lead | None = None
    test_accuracy: Lead | None = None


def choose(splits: Sequence[Fits], shortcut: bool) -> Choice:
    """With a shortcut, the best score wins. Without one, ERM stays unless a lead over it is outside the noise.

    A method can be shipped if it ran wherever the causal model did, and is neither an oracle nor an ablation row.
    """
    scores = {
        name: float(np.mean([fit.score for fits in splits for fit in fits[name]]))
        for name, first in splits[0].items()
        if all(len(fits.get(name, ())) == len(fits["causal"]) for fits in splits)
        and name not in ABLATION
        and first[0].selection != "oracle"
    }
    rivals = [name for name in scores if name != BASELINE]
    best = max(rivals, key=scores.__getitem__)
    if BASELINE not in scores:
        return Choice(best, None)

    def lead(correct: Callable[[Scored], np.ndarray], weighted: bool = False) -> Lead:
        leads = []
        for fits in splits:
            ours, theirs = (np.array([correct(fit) for fit in fits[name]], float) for name in (best, BASELINE))
            weights = np.array([fit.weights for fit in fits[best]]) if weighted else None
            leads.append(paired_lead(ours - theirs, weights, len(rivals) if weighted else 1))
        return mean_lead(leads)

    score = lead(lambda fit: fit.val_correct, weighted=True)
    ship = best if score.clear or (shortcut and score.mean > 0) else BASELINE
    return Choice(ship, best, score, lead(lambda fit: fit.val_correct), lead(lambda fit: fit.test_correct))
