"""Find, for each example, the class that its shortcut points to.

A briefly trained model leans on whatever is easiest, so its predictions are a first guess at the cue. They miss the
examples that it got right in spite of the cue, and hard EM under the additive model finds those.
"""

from dataclasses import dataclass

import numpy as np

from causalshift.shortcuts.additive import additive_effects, whitening


@dataclass(frozen=True)
class Belief:
    """`agreement` is the prior that a cue matches its label, and `anchor` is the weight of the reference's opinion."""

    agreement: float
    anchor: float
    rounds: int


# For a cue that is easier than the class, which the reference has all but found. EM left free would drift off it.
TIGHT = Belief(agreement=0.95, anchor=3.0, rounds=8)
# For a cue that is fainter than the class, which shows in only some of the reference's mistakes.
LOOSE = Belief(agreement=0.8, anchor=0.0, rounds=30)


def infer_cues(
    views: np.ndarray, labels: np.ndarray, domains: np.ndarray, log_probabilities: np.ndarray, belief: Belief
) -> np.ndarray:
    """Class numbers [n], from compressed inputs [n, d], codes [n] and a reference's cross-fitted opinion [n, K]."""
    classes, places = log_probabilities.shape[1], int(domains.max()) + 1
    prior = belief.anchor * log_probabilities
    prior[np.arange(len(labels)), labels] += np.log(belief.agreement * (classes - 1) / (1 - belief.agreement))
    cues = log_probabilities.argmax(1)
    for _ in range(belief.rounds):
        if (cues == labels).all():
            break
        of_class, of_cue = additive_effects(views, labels, cues, domains, (classes, classes, places))
        white = whitening(views - of_class[labels] - of_cue[domains, cues])
        rest, centres = (views - of_class[labels]) @ white, of_cue @ white
        better = np.empty_like(cues)
        for place in range(places):
            inside = domains == place
            likelihood = rest[inside] @ centres[place].T - 0.5 * np.square(centres[place]).sum(1)
            better[inside] = (likelihood + prior[inside]).argmax(1)
        if (better == cues).all():
            break
        cues = better
    return cues
