from math import log

import pytest
import torch

from causalshift.objectives.base import Step
from causalshift.objectives.registry import objective_options, objective_type

P, B, TEACHER = ([[0.5, 0.5], [0.25, 0.75]], [[0.9, 0.1], [0.5, 0.5]], [[0.5, 0.5], [0.1, 0.9]])


def loss(name, step=None, **options):
    p, bias, teacher = (torch.tensor(each).log() for each in (P, B, TEACHER))
    step = step or Step(p, p, torch.tensor([0, 1]), torch.zeros(2).long(), bias=bias, teacher=teacher)
    return objective_type(name)(objective_options(name, options), torch.tensor([2]))(step)


def test_the_losses_by_hand():
    assert loss("poe") == pytest.approx(-(log(0.9) + log(0.75)) / 2)
    assert loss("poe", strength=2) == pytest.approx(-(log(81 / 82) + log(0.75)) / 2)
    assert loss("reweight") == pytest.approx(-(0.1 * log(0.5) + 0.5 * log(0.75)) / 0.6)
    # The root of (0.1, 0.9) is in the ratio 1 to 3.
    assert loss("distil") == pytest.approx(-(log(0.5) + 0.25 * log(0.25) + 0.75 * log(0.75)) / 2)
    assert loss("poe", strength=0) == pytest.approx(loss("erm")) == loss("reweight", strength=0)


@pytest.mark.parametrize(("name", "robust"), [("erm", False), ("poe", True), ("reweight", True)])
def test_a_bias_model_takes_the_shortcut_off_the_main_one(name, robust):
    torch.manual_seed(0)
    labels = torch.randint(2, (2000,))
    inputs = (2.0 * labels[:, None] - 1) * (2.0 * (torch.rand(2000, 2) < torch.tensor([0.8, 0.9])) - 1)
    bias = (0.5 + 0.4 * inputs[:, 1:] * torch.tensor([-1, 1])).log()
    model = torch.nn.Linear(2, 2, bias=False)
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(100):
        optimizer.zero_grad()
        loss(name, Step(model(inputs), inputs, labels, labels * 0, bias=bias)).backward()
        optimizer.step()
    signal, shortcut = (model.weight[1] - model.weight[0]).tolist()
    assert (signal > 3 * abs(shortcut)) if robust else (shortcut > signal)
