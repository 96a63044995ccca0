"""The forecast for a numeric target: its mean error in deployment.

The check forecasts how often a prediction lies in the wrong half. In the source, rows that contradict a cue show how
much error goes with each such mistake.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causalshift.core.attribute import MIN_GROUP
from causalshift.core.target import Numbers
from causalshift.core.values import quantile_cuts
from causalshift.deployment.changes import ONE_SIDED
from causalshift.deployment.forecast import Forecast, Interval


class ErrorForecast(Interval):
    """The mean absolute `error` to expect, in the target's units."""

    error: float


@dataclass(frozen=True, eq=False)
class ErrorOutlook:
    """The `forecast`, and every row's `expected` error [n]."""

    forecast: ErrorForecast
    expected: np.ndarray


def forecast_error(
    target: Numbers,
    predicted: np.ndarray,
    levels: tuple[np.ndarray, np.ndarray],
    halves: Forecast,
    chances: np.ndarray,
    conflicting: Sequence[np.ndarray],
) -> ErrorOutlook:
    """From the model's predictions [n] for the source, and the rows there that contradict each changed cue.

    Errors often grow with the prediction, so rows are first matched by their `levels`: one model's predictions in the
    source and in deployment. `halves` and `chances` are of the deployment's predictions lying in the right half.
    """
    errors, right = np.abs(predicted - target.values), target.classes_of(predicted) == target.labels
    cuts = quantile_cuts(levels[0], int(np.clip(len(errors) // (5 * MIN_GROUP), 1, 10)))
    cuts = cuts[cuts < levels[0].max()]
    here, there = (np.searchsorted(cuts, each) for each in levels)
    usual_error, usual_right = (np.bincount(here, each)[there] / np.bincount(here)[there] for each in (errors, right))

    slopes = [_slope(errors, right, rows) for rows in conflicting] or [_slope(errors, right, ~right)]
    (slope, slope_error), accuracy = np.mean(slopes, 0), float(usual_right.mean())
    point = low = high = float(usual_error.mean())
    if halves.causes:
        point, low, high = (point + slope * (accuracy - each) for each in (halves.accuracy, halves.high, halves.low))
        # With no cue to blame, the rows that stay in the right half may be further off too.
        high += 0 if conflicting else target.unit * max(halves.accuracy - halves.low, 0)
    sampling = errors.std() * np.sqrt(1 / len(errors) + 1 / len(there))
    noise = ONE_SIDED * np.hypot(sampling, slope_error * (accuracy - halves.accuracy) if halves.causes else 0)
    expected = (usual_error + slope * (usual_right - chances)).clip(usual_error / 4)
    point = max(point, float(usual_error.mean()) / 4)
    forecast = ErrorForecast(
        error=point,
        low=max(min(low, point) - noise, 0),
        high=max(high, point) + noise,
        validation=errors.mean(),
        causes=halves.causes,
    )
    return ErrorOutlook(forecast, expected * point / max(expected.mean(), 1e-300))


def _slope(errors: np.ndarray, right: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """How much more error some rows have than the others, for each point less of accuracy, with a standard error."""
    if MIN_GROUP <= rows.sum() < len(rows) and (fall := right[~rows].mean() - right[rows].mean()) >= 0.1:
        slope = max((errors[rows].mean() - errors[~rows].mean()) / fall, 0)
        return float(slope), float((errors + slope * right)[rows].std() / np.sqrt(rows.sum()) / fall)
    return 2 * float(errors.mean()), float(errors.mean())


def with_errors(outlook: ErrorOutlook, strata: np.ndarray, errors: np.ndarray) -> ErrorForecast:
    """`errors` [n] are NaN for a row with no label. Each labelled row stands for its share of its stratum.

    The labels' estimate is pooled with the forecast by precision, unless they contradict it.
    """
    before, known = outlook.forecast, ~np.isnan(errors)
    count = int(known.sum())
    if known.all():
        mean = float(errors.mean())
        return before.model_copy(update={"error": mean, "low": mean, "high": mean, "labels": count})
    if count < MIN_GROUP:
        return before
    weights = np.bincount(strata)[strata[known]] / np.bincount(strata[known])[strata[known]]
    weights, expected = weights / weights.sum(), outlook.expected[known]
    ratio = weights @ errors[known] / max(weights @ expected, 1e-300)
    spread = np.sqrt(np.square(weights * (errors[known] - ratio * expected)).sum() * count / (count - 2))
    point, spread = ratio * outlook.expected.mean(), spread * np.sqrt(1 - count / len(errors))
    prior = max(before.high - before.error, before.error - before.low) / ONE_SIDED
    if abs(point - before.error) < 2 * np.hypot(prior, spread):
        share = prior**2 / (prior**2 + spread**2)
        point, spread = before.error + share * (point - before.error), spread * np.sqrt(share)
    # Errors are skewed, so a sample's mean is more often too low.
    low, high = point * np.exp(np.array([-1, 1.25]) * ONE_SIDED * spread / max(point, 1e-300))
    return before.model_copy(update={"error": float(point), "low": float(low), "high": float(high), "labels": count})
