"""Find, for each example, the class that its shortcut points to.

A briefly trained model leans on whatever is easiest, so its predictions are a first guess at the cue. They miss the
examples that it got right in spite of the cue, and hard EM under the additive model finds those.
"""

import numpy as np

from causalshift.mitigate.additive import additive_effects, whitening

# The prior that a cue matches its label, and the weight of the reference's opinion. EM left free would drift off it.
AGREEMENT, ANCHOR, ROUNDS = 0.95, 3.0, 8
FOLDS = 5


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


def separation(views: np.ndarray, labels: np.ndarray, domains: np.ndarray, cues: np.ndarray, classes: int) -> float:
    """How many spreads the median contradicting example lies from its class's usual cue, towards its own.

    Any model's mistakes can be called a cue. Where they are only the tail of a bell curve this is two or three, and
    under a real cue it is more. The direction comes from other rows than those that it measures.
    """
    against, sizes = cues != labels, (classes, classes, int(domains.max()) + 1)
    fold_of, distances = np.lexsort((cues, against)).argsort() % FOLDS, []
    for fold in np.unique(fold_of[against]):
        rest, own = fold_of != fold, against & (fold_of == fold)
        of_class, of_cue = additive_effects(views[rest], labels[rest], cues[rest], domains[rest], sizes)
        white = whitening((views - of_class[labels] - of_cue[domains, cues])[rest])
        usual = of_cue[domains[own], labels[own]]
        towards = (of_cue[domains[own], cues[own]] - usual) @ white
        departures = (views[own] - of_class[labels[own]] - usual) @ white
        distances += list((departures * towards).sum(1) / (np.linalg.norm(towards, axis=1) + 1e-12))
    return float(np.median(distances)) if distances else 0.0


def without_cue(views: np.ndarray, labels: np.ndarray, cues: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """The views [n, d] less a cue's effect, so that a search in them finds another."""
    sizes = int(labels.max()) + 1, int(max(cues.max(), labels.max())) + 1, int(domains.max()) + 1
    return views - additive_effects(views, labels, cues, domains, sizes)[1][domains, cues]
