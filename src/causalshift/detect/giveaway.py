"""The reason `giveaway`: one column or phrase all but settles the label, far beyond any other, as a leak does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.core.values import MAX_LEVELS, numbers_of, ranges
from causalshift.detect.candidate import Candidate
from causalshift.detect.thresholds import SETTLES, SETTLES_OUTRIGHT

# Any other column makes so many times the mistakes, unless it makes the very same ones.
LEAD = 3


@dataclass(frozen=True, eq=False)
class Giveaway:
    """The classes [n] that the `candidate` alone gives, and the share of a blind guess's mistakes that this `settles`.

    It is the label `renamed` if each class has one value of its own.
    """

    candidate: Candidate
    guesses: np.ndarray
    settles: float
    renamed: bool


def giveaways(data: Dataset, candidates: Sequence[Candidate]) -> dict[Candidate, Giveaway]:
    """A measurement's candidate comes back cut where the classes part."""
    alone = {each: _alone(data, each) for each in candidates if each.origin in ("column", "phrase")}
    inputs = [own for each, own in alone.items() if each.phrase or each.attribute.span]

    def leads(own: Giveaway, other: Giveaway) -> bool:
        mistakes = (own.guesses != data.labels) | (other.guesses != data.labels)
        same = 2 * (own.guesses != other.guesses).sum() <= mistakes.sum()
        return bool(same or 1 - other.settles >= LEAD * (1 - own.settles))

    return {
        each: own
        for each, own in alone.items()
        if own.settles >= SETTLES_OUTRIGHT or (own.settles >= SETTLES and all(leads(own, other) for other in inputs))
    }


def _alone(data: Dataset, candidate: Candidate) -> Giveaway:
    labels, codes, names = data.labels, candidate.attribute.codes, False
    frame = data.columns if candidate.name in data.columns else data.metadata
    if candidate.origin == "column" and candidate.name in frame:
        numbers = numbers_of(frame[candidate.name])
        if numbers is not None and len(np.unique(numbers)) > max(MAX_LEVELS, len(data.classes)):
            codes, words = ranges(candidate.name, numbers, _class_borders(data, numbers))
            attribute = Attribute(codes, len(words), span=candidate.attribute.span)
            candidate = replace(candidate, attribute=attribute, values=words)
        else:  # rare values too, which its candidate pools
            codes, names = pd.factorize(frame[candidate.name], use_na_sentinel=False)[0], True
    guesses = _likeliest_class(codes, labels, data.groups)
    sizes = np.bincount(labels)
    recall = (np.bincount(labels, guesses == labels)[sizes > 0] / sizes[sizes > 0]).mean()
    chance = 1 / (sizes > 0).sum()
    settles = float((recall - chance) / (1 - chance)) if chance < 1 else 0.0
    one_each = len(np.unique(codes[guesses == labels])) == (sizes > 0).sum()
    return Giveaway(candidate, guesses, settles, names and bool(one_each) and settles >= SETTLES_OUTRIGHT)


def _class_borders(data: Dataset, numbers: np.ndarray) -> np.ndarray:
    """Where a small decision tree cuts."""
    from sklearn.tree import DecisionTreeClassifier

    rows = data.sample(5000)
    rows = rows[~np.isnan(numbers[rows])]
    if not len(rows):
        return np.zeros(0)
    distinct, ranks = np.unique(numbers[rows], return_inverse=True)
    tree = DecisionTreeClassifier(
        max_leaf_nodes=len(data.classes) + 1, min_samples_leaf=5, class_weight="balanced", random_state=0
    )
    fitted = tree.fit(ranks[:, None], data.labels[rows]).tree_
    return distinct[np.sort(fitted.threshold[fitted.feature == 0]).astype(int)]


def _likeliest_class(codes: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row [n], the class that has its value most often, or -1 if no unrelated row of that class has it."""
    rows = pd.DataFrame({"value": codes, "label": labels, "group": groups})
    cells = rows.groupby(["value", "label"])["group"].agg(["size", "nunique"]).reset_index()
    cells["share"] = cells["size"] / np.bincount(labels)[cells["label"]]
    best = cells.sort_values("share", kind="stable").drop_duplicates("value", keep="last").query("nunique > 1")
    return best.set_index("value")["label"].reindex(codes, fill_value=-1).to_numpy()
