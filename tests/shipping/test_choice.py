import numpy as np
import pandas as pd
import pytest

from causalshift import CausalShiftError
from causalshift.project.choice import choose

VERDICT = {"ship": "irm", "splits": [{"holdout": "Art", "ship": "erm"}, {"holdout": "NA", "ship": "irm"}]}
RESULTS = pd.DataFrame(
    [
        ("erm", "Art", 0, "val_accuracy", 0.5),
        ("erm", "Art", 1, "val_accuracy", 0.5),
        ("erm", "NA", 0, "val_accuracy", np.nan),
        ("irm", "Art", 0, "val_accuracy", 0.9),
        ("irm", "Art", 1, "val_accuracy", 0.1),
        ("irm", "NA", 0, "val_accuracy", 0.6),
        ("irm", "NA", 1, "val_accuracy", 0.7),
        ("tuned", "NA", 0, "oracle", 1.0),
    ],
    columns=["method", "holdout", "seed", "selection", "score"],
)


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ({}, ("irm", "NA", 1)),
        ({"holdout": "art"}, ("erm", "Art", 0)),
        ({"holdout": "Art", "method": "IRM"}, ("irm", "Art", 0)),
        ({"seed": 0}, ("irm", "Art", 0)),
        ({"method": "erm", "holdout": "NA"}, ("erm", "NA", 0)),
        ({"method": "tuned"}, ("tuned", "NA", 0)),
    ],
)
def test_the_choice_follows_the_verdict_and_the_score_whatever_the_test_figures(named, expected):
    for seed in range(5):
        accuracy, worst = np.random.default_rng(seed).random((2, len(RESULTS)))
        origin = choose(RESULTS.assign(accuracy=accuracy, worst_group=worst), VERDICT, **named)
        assert (origin.method, origin.holdout, origin.seed) == expected


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"method": "tune"}, "Did you mean 'tuned'"),
        ({"holdout": "photo"}, "'Art', 'NA'"),
        ({"method": "tuned", "holdout": "Art"}, "results for 'erm', 'irm'."),
        ({"seed": 7}, "run with 0, 1, and not with 7"),
    ],
)
def test_what_was_not_run_is_refused_with_what_was(named, message):
    with pytest.raises(CausalShiftError, match=message):
        choose(RESULTS, VERDICT, **named)
