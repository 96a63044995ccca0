"""The small bias models, and how any bias model is calibrated, judged and chosen. Nothing here imports torch."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from causalshift.bias.named_biases import words

MOST_NGRAMS = 200_000
# Each step of an MLP updates all of its first layer, so it reads the commonest columns only.
MLP_COLUMNS, MLP_WIDTH, MLP_BATCH, MLP_STEPS = 10_000, 32, 256, 300
LEAST_PROBABILITY = 1e-6


def ngrams(texts: Sequence[str]) -> Any:
    """Sparse [n, d]: which words and pairs of words each text holds, of those in two texts or more, commonest first."""
    counter = CountVectorizer(tokenizer=words, token_pattern=None, ngram_range=(1, 2), binary=True, dtype=np.float32)
    try:
        found = counter.fit_transform(texts)
    except ValueError:  # no text holds a word
        return sparse.csr_matrix((len(texts), 1), dtype=np.float32)
    counts = found.getnnz(axis=0)
    return found[:, np.argsort(-counts, kind="stable")[: np.clip((counts > 1).sum(), 1, MOST_NGRAMS)]]


def log_prior(labels: np.ndarray, classes: int) -> np.ndarray:
    """[K], with one imagined example a class."""
    return log_softmax(np.log(np.bincount(labels, minlength=classes) + 1))


def small_opinion(model: str, seen: Any, labels: np.ndarray, judged: Any, classes: int, seed: int) -> np.ndarray:
    """Log-probabilities [m, K] of the rows `judged` [m, d], from `logistic` or `mlp` trained on `seen` [n, d]."""
    if len(np.unique(labels)) < 2:
        return np.tile(log_prior(labels, classes), (judged.shape[0], 1))
    few = not sparse.issparse(seen)
    if model == "logistic":
        # There are more n-grams than examples, and only a handful of measures.
        fitted = LogisticRegression(C=100.0 if few else 0.5, max_iter=200)
    else:
        seen, judged, batch = seen[:, :MLP_COLUMNS], judged[:, :MLP_COLUMNS], min(MLP_BATCH, len(labels))
        epochs, rate = -(-MLP_STEPS * batch // len(labels)), 0.03 if few else 0.003
        fitted = MLPClassifier(
            (MLP_WIDTH,), alpha=0.01, batch_size=batch, learning_rate_init=rate, max_iter=epochs, random_state=seed
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        fitted.fit(seen, labels)
    probabilities = np.zeros((judged.shape[0], classes))
    probabilities[:, fitted.classes_] = fitted.predict_proba(judged)
    return np.log(probabilities.clip(LEAST_PROBABILITY))


def calibrated(logits: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """log softmax(a logits + c) [N, K], with the a >= 0 and c [K] under which the labels of `rows` are likeliest.

    Those logits must be cross-fitted. Each label is softened by one imagined example, which keeps a finite.
    """
    classes, seen = logits.shape[1], log_softmax(logits[rows].astype(float), 1)
    targets = np.full(seen.shape, 1 / (classes * (len(rows) + 1)))
    targets[np.arange(len(rows)), labels[rows]] += len(rows) / (len(rows) + 1)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        opinion = log_softmax(values[0] * seen + values[1:], 1)
        slope = (np.exp(opinion) - targets) / len(rows)
        return -(targets * opinion).sum() / len(rows), np.r_[(slope * seen).sum(), slope.sum(0)]

    best = minimize(loss, np.r_[1.0, np.zeros(classes)], jac=True, bounds=[(0, None), *[(None, None)] * classes]).x
    return log_softmax(best[0] * logits + best[1:], 1).astype(np.float32)


def usual_label(present: np.ndarray, labels: np.ndarray, classes: int) -> int | None:
    """The class whose share rises most where a feature is present [n]. None if it never is."""
    if not present.any():
        return None
    shares = [np.bincount(some, minlength=classes) / len(some) for some in (labels[present], labels)]
    return int((shares[0] - shares[1]).argmax())


def judge(opinion: np.ndarray, labels: np.ndarray, easy: np.ndarray, challenge: np.ndarray) -> dict[str, float | None]:
    """Accuracy on all rows, on each set and as the mean over classes, and the log loss. An empty set has None."""
    right = opinion.argmax(1) == labels
    return {
        "accuracy": float(right.mean()),
        "balanced": float(np.mean([right[labels == label].mean() for label in np.unique(labels)])),
        "easy": float(right[easy].mean()) if easy.any() else None,
        "challenge": float(right[challenge].mean()) if challenge.any() else None,
        "log_loss": -float(opinion[np.arange(len(labels)), labels].mean()),
    }


def choices(models: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """`purest` is furthest ahead on the easy set of where it is on the challenge set, and `challenge` is best on the
    latter. Between equals, the lower log loss.
    """

    def best(easy: int, challenge: int) -> str:
        values = {
            name: (easy * (each["easy"] or 0) + challenge * (each["challenge"] or 0), -each["log_loss"])
            for name, each in models.items()
        }
        return max(values, key=values.__getitem__)

    return {"purest": best(1, -1), "challenge": best(0, 1)}
