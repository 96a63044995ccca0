"""From findings to the weights with which a user's own model is trained."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causalshift.core.attribute import MIN_GROUP
from causalshift.core.dataset import Dataset
from causalshift.detect.finding import Cue, Detection, Finding
from causalshift.mitigate.weights import sample_weights


def weighable(detection: Detection) -> list[Finding]:
    """Weights need examples that contradict the cue."""
    return [each for each in detection.repaired if each.contradicting >= MIN_GROUP]


def contradiction_ranks(cue: Cue, table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """[n]: 0 for a row that agrees, and otherwise up to 1 for the clearest contradiction of its class."""
    clarity = table[cue.key("value")].where(table[cue.key("contradicts")])
    return clarity.groupby(labels).rank(pct=True).fillna(0).to_numpy()


def weights_for(data: Dataset, findings: Sequence[Finding], table: pd.DataFrame) -> np.ndarray:
    """[n] with mean 1. A factor's states overlap, so many rows that barely contradict it are misread common ones.

    The contradicting rows of a class therefore share their weight by rank.
    """
    weights = sample_weights(data, [each.attribute(table) for each in findings])
    for finding in (each for each in findings if each.origin == "factor"):
        ranks = contradiction_ranks(finding, table, data.labels)
        usual = pd.Series(ranks).where(ranks > 0).groupby(data.labels).transform("mean").to_numpy()
        weights = weights * np.where(ranks > 0, ranks / usual, 1)
    return weights / weights.mean()
