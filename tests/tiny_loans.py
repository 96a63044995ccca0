"""A small table, and a model that reads only its column `branch` and is right four times in five."""

import numpy as np
import pandas as pd

ROWS = 200
_rng = np.random.default_rng(1)
Y = _rng.permutation(ROWS) % 2
SAID = np.where(_rng.permutation(ROWS) % 5 == 0, 1 - Y, Y)
TABLE = pd.DataFrame({"score": (Y + _rng.normal(0, 0.7, ROWS)).round(3), "branch": np.array(["east", "west"])[SAID]})
NAMES = np.array(["no", "yes"])
CHANCE = np.abs(SAID - np.linspace(0.01, 0.4, ROWS)).round(4)
SCORES = np.c_[1 - CHANCE, CHANCE]


def accuracy(result):
    return (result.examples["label"] == result.examples["prediction"]).mean()


def read_rightly(result):
    return accuracy(result) == 0.8 and [*result.findings, *result.relies_on][0]["name"] == "branch"
