import numpy as np
import pytest
import torch

from causalshift.config.search import SwadOptions
from causalshift.training.swad import Swad, swad_window

SHORT = SwadOptions(start_patience=2, stop_patience=2, tolerance=1.5)


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        # It starts at 2, so the limit is 1.5 × 2.5. One 4 is forgiven, and the two in a row end it.
        ([5, 2, 3, 4, 3, 4, 4, 1], (1, 5, True)),
        ([5, 2, 3, 3.75, 3.75], (1, 5, False)),
        ([5, 2, 3, 4], (1, 4, False)),
        ([5, 4, 3], (2, 3, False)),
        ([1], (0, 1, False)),
    ],
)
def test_the_window_by_hand(losses, expected):
    window = swad_window(losses, SHORT)
    assert (window.start, window.end, window.closed) == expected


@pytest.mark.parametrize("seed", range(40))
def test_the_running_average_is_the_mean_of_every_step_in_the_window(seed):
    rng = np.random.default_rng(seed)
    options = SwadOptions(start_patience=int(rng.integers(1, 5)), stop_patience=int(rng.integers(1, 4)), tolerance=1.1)
    losses = (rng.random(rng.integers(1, 14)) + 0.5).tolist()
    losses = sorted(losses, reverse=True) if seed % 8 == 0 else losses
    runs = [torch.tensor(rng.normal(size=(rng.integers(1, 4), 2, 3, 2, 2))).float() for _ in losses]
    swad = Swad(24, len(losses), options)
    for loss, run in zip(losses, runs, strict=True):
        for weight in run:
            swad.add_step([weight.contiguous(memory_format=torch.channels_last)])
        swad.add_check(loss)
    window, mean = swad_window(losses, options), torch.empty(2, 3, 2, 2, memory_format=torch.channels_last)
    inside = torch.cat(runs[window.start : window.end])
    assert swad.copy_into([mean]) == len(inside)
    torch.testing.assert_close(mean, inside.mean(0))
