"""What every objective must do, whatever the batch."""

import pytest
import torch
from safetensors.torch import load, save

from causalshift.objectives.base import Step
from causalshift.objectives.registry import BUILT_IN, objective_options, objective_type

SIZES = torch.tensor([500, 200, 3, 0])
CASES = [(name, {}) for name in BUILT_IN] + [
    ("irm", {"weight": 1e5}),
    ("irm", {"weight": 1e5, "rescale": True}),
    ("vrex", {"weight": 1e5}),
    ("coral", {"weight": 1e5}),
    ("groupdro", {"step_size": 1e5}),
    ("groupdro", {"adjustment": 2, "loss_memory": 0.9, "min_size": 10, "small_cap": 0.2, "small_smoothing": 0.1}),
]
BATCHES = {
    "a group of three": [0, 0, 0, 1, 1, 2, 2, 2],
    "one example of a group": [0, 0, 0, 0, 1, 1, 1, 2],
    "an absent group": [0, 0, 2, 2],
    "one group": [1, 1, 1, 1],
    "no two of a group": [0, 1, 2],
}

pytestmark = pytest.mark.parametrize(("name", "options"), CASES, ids=str)


def build(name, options):
    return objective_type(name)(objective_options(name, options), SIZES)


def draw(groups, dtype=torch.float32, scale=1.0, **fields):
    latents = (scale * torch.randn(len(groups), 5)).to(dtype).requires_grad_()
    fields |= {name: torch.randn(len(groups), 3).log_softmax(1) for name in ("bias", "teacher")}
    return latents, Step(latents[:, :3], latents, torch.randint(3, (len(groups),)), torch.tensor(groups), **fields)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_loss_gradients_and_state_stay_finite(name, options, dtype):
    torch.manual_seed(0)
    objective = build(name, options)
    for progress, whole, scale in [(0.9, False, 1), (0.0, False, 1), (0.9, True, 1), (0.9, False, 100), (0.9, True, 0)]:
        for case, groups in reversed(BATCHES.items()):
            latents, step = draw(groups, dtype, scale, progress=progress, whole=whole)
            loss = objective(step) * objective.loss_scale(progress)
            loss.backward()
            assert loss.shape == () and loss.dtype == torch.float32, case
            assert loss.isfinite() and latents.grad.isfinite().all(), case
            assert all(value.isfinite().all() and not value.requires_grad for value in objective.buffers()), case


def test_half_precision_logits_give_the_loss_of_their_float32_copy(name, options):
    torch.manual_seed(0)
    latents, step = draw(BATCHES["a group of three"], torch.bfloat16, progress=0.9)
    copy = Step(latents.float()[:, :3], latents.float(), step.labels, step.groups, 0.9, False, step.bias, step.teacher)
    assert build(name, options)(step) == build(name, options)(copy)


def test_the_order_of_a_batch_does_not_matter(name, options):
    torch.manual_seed(0)
    _, step = draw(BATCHES["a group of three"], progress=0.9)
    order = torch.randperm(8)
    shuffled = Step(
        step.logits[order],
        step.latents[order],
        step.labels[order],
        step.groups[order],
        0.9,
        False,
        step.bias[order],
        step.teacher[order],
    )
    torch.testing.assert_close(build(name, options)(shuffled), build(name, options)(step), rtol=1e-4, atol=0)


def test_saved_state_loads_into_a_new_object_and_goes_on_alike(name, options):
    torch.manual_seed(0)
    first, second = build(name, options), build(name, options)
    for groups in BATCHES.values():
        first(draw(groups, progress=0.5)[1])
    second.load_state_dict(load(save(first.state_dict())))
    for groups in BATCHES.values():
        _, step = draw(groups, progress=0.9)
        assert first(step) == second(step)
