"""Find, for each example, the class that its shortcut points to.

A briefly trained model leans on whatever is easiest, so its predictions are a first guess at the cue. They miss the
examples that it got right in spite of the cue, and hard EM under the additive model finds those.
"""

import numpy as np

from causalshift.environments.additive import additive_effects, whitening

ROUNDS = 8
# Fixed, not estimated: left free it drifts down, and EM then cuts each class into styles.
AGREEMENT = 0.95
# How far the reference's opinion counts beside the additive model's.
ANCHOR = 3.0


def infer_cues(views: np.ndarray, labels: np.ndarray, domains: np.ndarray, log_probabilities: np.ndarray) -> np.ndarray:
    """Class numbers [n], from compressed inputs [n, d], codes [n] and a reference's cross-fitted opinion [n, K]."""
    classes, places = log_probabilities.shape[1], int(domains.max()) + 1
    prior = ANCHOR * log_probabilities
    prior[np.arange(len(labels)), labels] += np.log(AGREEMENT * (classes - 1) / (1 - AGREEMENT))
    cues = log_probabilities.argmax(1)
    for _ in range(ROUNDS):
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
