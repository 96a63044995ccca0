"""Tell whether a fitted classifier is a logistic regression of its inputs, which an export can hold."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from causalshift.core.dataset import Dataset
from causalshift.data.forms import in_form_of
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.base import Kind
from causalshift.mitigate.linear import LinearModel

# The rows on which the two are compared, and how far their probabilities may differ.
CHECKED, TOLERANCE, MAX_WIDTH = 200, 1e-3, 4096


def as_linear(
    chances: Callable[[Any], np.ndarray], given: Any, inputs: Any, data: Dataset, kind: Kind
) -> LinearModel | None:
    """From its `chances` [n, K] in the form of X as it was `given`. Its `inputs` are an array, or a frame of numbers.

    The slopes are read off a step along each input, and then checked on other points.
    """
    centre, scale = data.standard
    if kind.reads_text or np.shape(inputs)[1] > MAX_WIDTH:
        return None
    width, origin, spread = len(centre), centre.astype(float), scale.astype(float)
    if not kind.bare_numbers:
        encodings = kind.model_dump()["encoding"]
        plain = isinstance(inputs, pd.DataFrame) and all(map(pd.api.types.is_numeric_dtype, inputs.dtypes))
        if not plain or len(encodings) != inputs.shape[1] or inputs.isna().any(axis=None):
            return None
        if not all(each["spread"] for each in encodings):
            return None
        # A table's features are its numbers, centred and scaled.
        origin, spread = (np.array([each[key] for each in encodings]) for key in ("centre", "spread"))
        centre, scale = np.zeros_like(centre), np.ones_like(scale)

    def at(steps: np.ndarray) -> np.ndarray:
        values = origin + steps * spread
        own = pd.DataFrame(values, columns=inputs.columns) if isinstance(inputs, pd.DataFrame) else values
        return np.asarray(chances(in_form_of(given, own)), float)

    points = np.random.default_rng(0).normal(size=(CHECKED, width)) * np.linspace(0.1, 2, CHECKED)[:, None]
    try:
        logits, expected = np.log(at(np.eye(width + 1, width)).clip(1e-300)), at(points)
    except CausalShiftError:
        return None
    logits -= logits.mean(1, keepdims=True)
    weight, bias = (logits[:-1] - logits[-1]).T, logits[-1]
    if not np.abs(softmax(points @ weight.T + bias, 1) - expected).max() <= TOLERANCE or not weight.any():
        return None
    return LinearModel(centre, (weight / scale).astype(np.float32), bias.astype(np.float32))
