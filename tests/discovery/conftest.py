import numpy as np
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def planted():
    """Values [rows, d] of a linear model with unit noises, from its weights."""

    def draw(weights, rows=1000, seed=0):
        noise = np.random.default_rng(seed).normal(size=(rows, len(weights)))
        return noise @ np.linalg.inv(np.eye(len(weights)) - weights)

    return draw


@pytest.fixture
def diamond():
    """3 → 1 → 0 and 3 → 2 → 0, with 4 alone."""
    weights = np.zeros((5, 5))
    weights[3, 1], weights[3, 2], weights[1, 0], weights[2, 0] = 1.5, -0.8, 1.0, 0.6
    return weights
