"""What training a method comes to. Nothing here imports torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from causalshift.training.fitted import Fitted


@dataclass(frozen=True)
class Chosen(Fitted):
    """A method's fit for one split and seed. `rules` holds each further rule's choice, or the oracle's candidates."""

    method: str
    holdout: str
    seed: int
    draw: int = 0
    rules: Mapping[str, Sequence[Fitted]] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Trained:
    """`tried` says, where there was a choice, what each candidate tried and scored.

    A stage that was switched off trains nothing: `passes_on` names the one whose fits it lists.
    """

    name: str
    selection: str
    fits: Sequence[Chosen]
    notes: Sequence[str] = ()
    tried: Sequence[dict[str, Any]] = ()
    passes_on: str | None = None

    def find(self, holdout: str, seed: int) -> Chosen | None:
        """None where the method was skipped, which `notes` explains."""
        return next((fit for fit in self.fits if (fit.holdout, fit.seed) == (holdout, seed)), None)
