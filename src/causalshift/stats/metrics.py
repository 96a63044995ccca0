"""Scores of one model on one labelled set. Labels are class numbers; -1 is a class the model does not have."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

Z = 1.959964
CALIBRATION_BINS = 10


def spread(values: pd.Series, error: bool = False) -> str:
    """Percent, with the standard deviation, or the standard `error`, where there is more than one seed."""
    percent = 100 * values.dropna()
    if percent.empty:
        return "n/a"
    return f"{percent.mean():.1f}" + (f" ± {percent.sem() if error else percent.std():.1f}" if len(percent) > 1 else "")


def wilson_interval(correct: Any, n: Any) -> tuple[Any, Any]:
    """The 95% Wilson score interval of an accuracy, for numbers or arrays with n > 0."""
    centre = (correct + Z**2 / 2) / (n + Z**2)
    half = Z * np.sqrt(correct * (n - correct) / n + Z**2 / 4) / (n + Z**2)
    return np.clip(centre - half, 0, 1), np.clip(centre + half, 0, 1)


def group_table(correct: np.ndarray, groups: Any) -> pd.DataFrame:
    """group, n, correct, accuracy, low and high, for each group name [n] that occurs. An empty group has no row."""
    codes, names = pd.factorize(np.asarray(groups), sort=True)
    n, right = np.bincount(codes), np.bincount(codes, weights=correct).astype(int)
    low, high = wilson_interval(right, n)
    return pd.DataFrame({"group": names, "n": n, "correct": right, "accuracy": right / n, "low": low, "high": high})


def auroc(labels: np.ndarray, probabilities: np.ndarray) -> float | None:
    """The mean one-against-the-rest area under the ROC curve, over the classes that occur. None when only one does."""
    from sklearn.metrics import roc_auc_score  # a second to import

    occurring = [label for label in np.unique(labels[labels >= 0]) if (labels != label).any()]
    areas = [roc_auc_score(labels == label, probabilities[:, label]) for label in occurring]
    return float(np.mean(areas)) if areas else None


def reliability(correct: np.ndarray, confidence: np.ndarray) -> list[dict[str, float]]:
    """n, mean confidence and accuracy for each tenth of confidence that holds an example."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return [
        {
            "n": int(inside.sum()),
            "confidence": float(confidence[inside].mean()),
            "accuracy": float(correct[inside].mean()),
        }
        for inside in (bins == number for number in np.unique(bins))
    ]


def merge_classes(
    probabilities: np.ndarray, classes: Sequence[str], merge: Mapping[str, Sequence[str]]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """For a test set with coarser labels: each label's probability is the sum of its classes', before any argmax."""
    taken = {name for members in merge.values() for name in members}
    parts = {name: [name] for name in classes if name not in taken} | {
        name: list(members) for name, members in merge.items()
    }
    if not merge:
        return probabilities, tuple(classes)
    return np.stack([probabilities[:, np.isin(classes, members)].sum(1) for members in parts.values()], 1), tuple(parts)


def summarise(labels: Sequence[str], probabilities: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """Accuracy with its interval, balanced accuracy, AUROC, calibration and confusion, from names [n] and [n, K].

    A label that is none of `classes` counts as wrong. `ece` is Σ (n_bin / n) |accuracy - confidence|.
    `confusion` lists [label, prediction, count] for the cells that are not empty.
    """
    names = np.asarray(labels, dtype=object)
    numbers = pd.Index(classes).get_indexer(names)
    predicted = probabilities.argmax(1)
    correct = predicted == numbers
    bins = reliability(correct, probabilities.max(1))
    low, high = wilson_interval(correct.sum(), len(correct))
    cells = pd.DataFrame({"label": names, "prediction": np.asarray(classes, dtype=object)[predicted]}).value_counts()
    return {
        "n": len(correct),
        "accuracy": float(correct.mean()),
        "low": float(low),
        "high": float(high),
        "balanced_accuracy": float(group_table(correct, names)["accuracy"].mean()),
        "auroc": auroc(numbers, probabilities),
        "ece": sum(each["n"] * abs(each["accuracy"] - each["confidence"]) for each in bins) / len(correct),
        "reliability": bins,
        "confusion": [[*cell, int(count)] for cell, count in cells.sort_index().items()],
        "one_class": bool(len(np.unique(predicted)) == 1 and len(set(names)) > 1),
    }
