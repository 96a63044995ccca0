"""Which of the deployment's rows to label, and the forecast once some are."""

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit, softmax

from causalshift.deployment.changes import ONE_SIDED
from causalshift.deployment.forecast import STRATA, Forecast, Outlook

DRAWS, MAX_CLASSES, MAX_PREDICTED = 2000, 20, 4000
# The forecast may be wrong, so its spread is widened by each factor, and by each amount of logit, with each chance.
DOUBTS = ((1.25, 0.0, 0.7), (2.0, 1.0, 0.3))


def label_ranks(outlook: Outlook) -> np.ndarray:
    """[n], from 1. The strata take turns, so the first rows are a stratified sample however many are labelled."""
    strata, weights = outlook.strata, outlook.weights
    draws = np.random.default_rng(1).exponential(size=len(weights)) / weights
    turns = pd.Series(draws).groupby(strata).rank(method="first").to_numpy()
    doubt = np.bincount(strata, weights) / np.bincount(strata).clip(1)
    return np.lexsort((-doubt[strata], turns)).argsort() + 1


def with_labels(outlook: Outlook, predicted: np.ndarray, correct: np.ndarray) -> Forecast:
    """`correct` [n] is 1 or 0 for a labelled row, and NaN for the others.

    The labelled rows count as they are. For the rest, a Bayesian logistic regression corrects each row's chance. It
    reads all that `label_ranks` does, so rows that were chosen by rank or at random bias nothing.
    """
    forecast, known = outlook.forecast, ~np.isnan(correct)
    if not known.any():
        return forecast
    counted, others = float(correct[known].sum()), np.flatnonzero(~known)
    totals = np.full(DRAWS, counted)
    if len(others):
        design, spreads = _design(outlook, predicted)
        offsets, rng = logit(outlook.chances.clip(1e-4, 1 - 1e-4)), np.random.default_rng(2)
        some = others[np.argsort(offsets[others], kind="stable")][:: 1 + len(others) // MAX_PREDICTED]
        fits = [
            _fitted(design[known], offsets[known], correct[known], factor * spreads + more * _more(spreads))
            for factor, more, _ in DOUBTS
        ]
        chances = softmax([evidence + np.log(doubt[2]) for (_, _, evidence), doubt in zip(fits, DOUBTS, strict=True)])
        counts = rng.multinomial(DRAWS, chances)
        draws = np.vstack([rng.multivariate_normal(*fit[:2], count) for fit, count in zip(fits, counts, strict=True)])
        right = expit(offsets[some] + draws @ design[some].T)
        totals += len(others) * right.mean(1) + rng.normal(size=DRAWS) * np.sqrt(
            len(others) * (right * (1 - right)).mean(1)
        )
    low, middle, high = np.quantile(totals.clip(counted, counted + len(others)) / len(correct), [0.05, 0.5, 0.95])
    return forecast.model_copy(update={"accuracy": middle, "low": low, "high": high, "labels": int(known.sum())})


def _more(spreads: np.ndarray) -> np.ndarray:
    """The whole of an added doubt goes to the level, and a third to each other term."""
    return np.where(np.arange(len(spreads)) == 0, 1, 1 / 3)


def _design(outlook: Outlook, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[n, terms], with each term's prior spread: a level, a slope, the side, the stratum and the predicted class."""
    forecast, logits = outlook.forecast, logit(outlook.chances.clip(1e-4, 1 - 1e-4))
    ends = logit(np.clip([forecast.low, forecast.accuracy, forecast.high], 0.01, 0.995))
    level = max(float(np.diff(ends).max()) / ONE_SIDED, 0.1)
    classes = pd.Series(predicted).value_counts().index[:MAX_CLASSES].to_numpy()
    terms = [
        (np.ones((len(logits), 1)), level),
        (((logits - logits.mean()) / (logits.std() + 1e-9))[:, None], level / 2),
        (outlook.sides[:, None], 1.5),
        (outlook.strata[:, None] == np.arange(STRATA), level / 3),
        (predicted[:, None] == classes, level / 2),
    ]
    spreads = np.concatenate([np.full(columns.shape[1], spread) for columns, spread in terms])
    return np.hstack([columns for columns, _ in terms], dtype=np.float32), spreads


def _fitted(
    design: np.ndarray, offsets: np.ndarray, correct: np.ndarray, spreads: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Laplace's approximation: the mode, the covariance and the log evidence."""
    precision, mode = 1 / np.square(spreads), np.zeros(len(spreads))
    for _ in range(100):  # Newton's method, in steps that are short enough not to overshoot
        chances = expit(offsets + design @ mode)
        curvature = (design.T * (chances * (1 - chances))) @ design + np.diag(precision)
        step = np.linalg.solve(curvature, design.T @ (correct - chances) - precision * mode)
        mode += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-6:
            break
    fit = log_expit((2 * correct - 1) * (offsets + design @ mode)).sum() - 0.5 * precision @ np.square(mode)
    evidence = fit + 0.5 * (np.log(precision).sum() - np.linalg.slogdet(curvature)[1])
    return mode, np.linalg.inv(curvature), float(evidence)
