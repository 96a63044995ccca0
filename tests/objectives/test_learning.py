"""A linear model on two features: one right 80% of the time everywhere, and a shortcut that reverses at test."""

import pytest
import torch

from causalshift.objectives.base import Step
from causalshift.objectives.registry import objective_options, objective_type


def environment(shortcut_holds, size=1000):
    labels = torch.randint(2, (size,))
    agrees = torch.rand(size, 2) < torch.tensor([0.8, shortcut_holds])
    return (2.0 * labels[:, None] - 1) * (2.0 * agrees - 1), labels, agrees[:, 1].long()


def source(by_shortcut):
    """Two environments, grouped as such or by whether the shortcut holds."""
    inputs, labels, holds = map(torch.cat, zip(environment(0.97), environment(0.8), strict=True))
    return inputs, labels, holds if by_shortcut else torch.arange(2000) // 1000


def train(name, options, by_shortcut, batch_size=2000, steps=200):
    torch.manual_seed(0)
    inputs, labels, groups = source(by_shortcut)
    objective = objective_type(name)(objective_options(name, options), groups.bincount())
    model = torch.nn.Linear(2, 2, bias=False)
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    for step in range(steps):
        progress, rows = step / steps, torch.randperm(2000)[:batch_size]
        if objective.warming_up((step - 1) / steps) and not objective.warming_up(progress):
            optimizer.state.clear()
        batch = Step(model(inputs[rows]), inputs[rows], labels[rows], groups[rows], progress, batch_size == 2000)
        optimizer.zero_grad()
        (objective(batch) * objective.loss_scale(progress)).backward()
        optimizer.step()
    return model


def unseen_accuracy(model):
    inputs, labels, _ = environment(0.1)
    return (model(inputs).argmax(1) == labels).float().mean().item()


def test_erm_takes_the_shortcut():
    assert unseen_accuracy(train("erm", {}, by_shortcut=False)) < 0.2


@pytest.mark.parametrize(
    ("name", "options", "by_shortcut", "batch_size"),
    [
        ("irm", {"weight": 1000}, False, 2000),
        ("irm", {"weight": 1000}, False, 1000),
        ("vrex", {"weight": 1000}, False, 2000),
        ("groupdro", {"step_size": 0.1}, True, 128),
        ("importance", {}, True, 128),
    ],
)
def test_the_invariant_feature_is_learned(name, options, by_shortcut, batch_size):
    assert unseen_accuracy(train(name, options, by_shortcut, batch_size)) > 0.75


def test_dfrs_head_drops_the_shortcut():
    torch.manual_seed(0)
    inputs, labels, groups = source(by_shortcut=True)
    dfr = objective_type("dfr")(objective_options("dfr", {}), groups.bincount())
    weight, bias, _ = dfr.retrain(inputs, labels, groups, 2)
    assert unseen_accuracy(lambda features: features @ weight.T + bias) > 0.75
