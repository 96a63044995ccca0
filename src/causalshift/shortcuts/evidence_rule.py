"""How much evidence makes a suspect `found`, or `suspected`. benchmarks/alarms.py measures what these bars give."""

from dataclasses import dataclass

import numpy as np

from causalshift.shortcuts.finding import Outcome
from causalshift.shortcuts.suspects import Suspect


@dataclass(frozen=True)
class Bar:
    """What a repair must `gain` in the balanced score, and in how many standard `errors`. A model must also fail on
    the contradicting examples by some standard errors: `given` for a column or a bias, and `searched` for what was
    picked among many directions. A cue inferred from mistakes always gains, so its examples must lie spreads `apart`.
    A factor may be the class itself, contradicted by the examples in which that is unclear, so its own must lie `deep`.
    """

    gain: float
    errors: float
    given: float
    searched: float
    apart: float
    deep: float

    def admits(self, suspect: Suspect, strength: float) -> bool:
        """By all that is known before a repair is tried."""
        if suspect.depth < self.deep or (suspect.origin == "inferred" and (suspect.separation or 0) < self.apart):
            return False
        return strength >= (self.given if suspect.origin in ("column", "bias") else self.searched)


FOUND = Bar(gain=0.04, errors=2.0, given=4.0, searched=10.0, apart=5.0, deep=0.8)
SUSPECTED = Bar(gain=0.03, errors=1.3, given=4.0, searched=7.0, apart=3.7, deep=0.0)
# For `smallest_shown`: the share of rows that contradict the cue, and of those that its repair changes.
CONTRADICTING, CHANGED = 0.05, 0.3


def outcome(suspect: Suspect, strength: float, gain: float, error: float) -> Outcome:
    def passes(bar: Bar) -> bool:
        return bar.admits(suspect, strength) and gain >= max(bar.gain, bar.errors * error)

    return "found" if passes(FOUND) else "suspected" if passes(SUSPECTED) else "none"


def smallest_shown(labels: np.ndarray, units: np.ndarray) -> float:
    """The gain that would be `found` four times in five, for a cue that one example in twenty contradicts.

    Half of the score lies on those examples, class by class. Labels and units are codes [n].
    """
    counts = np.bincount(np.unique(np.stack([labels, units]), axis=1)[0])
    against = CONTRADICTING * counts[counts > 0]
    error = 0.5 * np.sqrt(CHANGED * (1 / against).sum()) / len(against)
    return float(min(max(FOUND.gain, FOUND.errors * error) + 0.84 * error, 0.5))
