"""What a stored fit did on the validation rows, which is all that the choice of a method reads."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from causalshift.config.names import ORACLE
from causalshift.methods.method import selection_name
from causalshift.methods.study import Study
from causalshift.methods.trained import Chosen, Trained


@dataclass(frozen=True)
class Validated:
    """The arrays follow the validation rows. Related rows share a code in `val_units`."""

    method: str
    seed: int
    selection: str
    val_correct: np.ndarray
    weights: np.ndarray
    val_units: np.ndarray | None = field(default=None, kw_only=True)

    @property
    def score(self) -> float:
        return float(self.weights @ self.val_correct)


def fits_in(method: Trained, study: Study) -> list[tuple[Chosen, str]]:
    """A method's fits in one split, each with the name of what chose its checkpoint."""
    own = (fit for fit in method.fits if fit.holdout == study.split.name)
    return [(fit, selection_name(fit.rule(), oracle=method.selection == ORACLE)) for fit in own]


def validated(study: Study, fit: Chosen, selection: str) -> Validated:
    source = study.source()
    rows = source.val.numpy()
    correct = fit.validation()["predictions"] == source.labels.numpy()[rows]
    weights = study.detection(fit.seed).table["weight"].to_numpy()[rows]
    return Validated(fit.method, fit.seed, selection, correct, weights, val_units=pd.factorize(source.groups[rows])[0])
