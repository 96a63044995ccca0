import itertools
import math

import pytest
import torch
from torch import tensor

from causalshift.objectives.base import Step
from causalshift.objectives.coral import coral_penalty
from causalshift.objectives.dfr import balanced_head
from causalshift.objectives.irm import irm_penalty, scale_gradients
from causalshift.objectives.registry import objective_options, objective_type

LOG3 = math.log(3)


def build(name, sizes=(10, 10), **options):
    return objective_type(name)(objective_options(name, options), tensor(sizes))


def with_losses(losses, groups, latents=None, **fields):
    """A step whose examples have exactly these cross-entropies."""
    right = (-tensor(losses, dtype=torch.float32)).exp()
    logits, labels = torch.stack([right, 1 - right], 1).log(), torch.zeros(len(losses), dtype=torch.long)
    return Step(logits, logits if latents is None else latents, labels, tensor(groups), **fields)


def three_to_one(labels, groups, **fields):
    """Every example gives class 0 odds of 3: its scale gradient is -log(3) / 4 if that is right, else 3 log(3) / 4."""
    logits = tensor([[LOG3, 0.0]] * len(labels), requires_grad=True)
    return Step(logits, logits, tensor(labels), tensor(groups), **fields)


def penalty_of(step):
    return irm_penalty(step.logits, step.labels, step.groups, step.whole)


def test_erm_is_the_mean_over_examples():
    assert build("erm")(with_losses([1, 2, 6], [0, 0, 1])).item() == pytest.approx(3)


@pytest.mark.parametrize("sizes", [(30, 10), (30, 10, 0)])
def test_importance_weights_make_groups_count_equally(sizes):
    assert build("importance", sizes)(with_losses([1, 2, 3, 6], [0, 0, 0, 1])).item() == pytest.approx((2 + 6) / 2)


@pytest.mark.parametrize(("fraction", "expected"), [(1e-12, 4), (0.25, 4), (0.3, 3.5), (1, 2.5)])
def test_cvar_averages_the_worst_fraction_rounded_up(fraction, expected):
    assert build("cvar", fraction=fraction)(with_losses([1, 4, 2, 3], [0] * 4)).item() == pytest.approx(expected)


def test_cvar_takes_7_of_100_at_7_percent():
    assert build("cvar", fraction=0.07)(with_losses([2] * 7 + [1] * 93, [0] * 100)).item() == pytest.approx(2)


def test_the_scale_gradient_is_what_autograd_gives():
    torch.manual_seed(0)
    logits, labels, scale = torch.randn(6, 4), torch.randint(4, (6,)), torch.ones(6, 1, requires_grad=True)
    torch.nn.functional.cross_entropy(scale * logits, labels, reduction="sum").backward()
    torch.testing.assert_close(scale_gradients(logits, labels), scale.grad[:, 0])


def test_the_irm_penalty_of_a_whole_batch_squares_each_environments_mean():
    step = three_to_one([0, 1, 1], [0, 0, 2], whole=True)
    assert penalty_of(step).item() == pytest.approx(LOG3**2 * (1 / 16 + 9 / 16) / 2)


def test_the_irm_penalty_of_a_mini_batch_uses_pairs_and_leaves_out_a_lone_example():
    assert penalty_of(three_to_one([0, 1, 1], [0, 0, 2])).item() == pytest.approx(-3 / 16 * LOG3**2)


def test_the_mini_batch_penalty_is_the_mean_of_all_half_batch_products():
    torch.manual_seed(0)
    logits, labels = torch.randn(6, 3), torch.randint(3, (6,))
    gradients = scale_gradients(logits, labels)
    halves = torch.stack([gradients[list(half)].sum() for half in itertools.combinations(range(6), 3)])
    expected = (halves * (gradients.sum() - halves) / 9).mean()
    torch.testing.assert_close(irm_penalty(logits, labels, torch.zeros_like(labels), whole=False), expected)


@pytest.mark.parametrize(("weight", "progress", "applied"), [(100, 0.2, 1), (100, 0.3, 100), (0.5, 0.2, 0.5)])
def test_irm_raises_its_weight_after_the_warm_up_and_divides_the_loss_by_it(weight, progress, applied):
    irm = build("irm", weight=weight, warmup=0.3)
    loss = irm(three_to_one([0, 1, 1], [0, 0, 1], whole=True, progress=progress))
    risk = ((math.log(4 / 3) + math.log(4)) / 2 + math.log(4)) / 2
    assert loss.item() == pytest.approx(risk + applied * LOG3**2 * 5 / 16)
    assert irm.loss_scale(progress) == 1 / max(applied, 1)
    assert irm.warming_up(progress) == (progress < 0.3)


def test_only_a_penalised_objective_restarts_the_optimizer():
    objectives = [build("irm"), build("vrex"), build("irm", reset_optimizer=False), build("groupdro")]
    assert [objective.restarts_optimizer() for objective in objectives] == [True, True, False, False]


def test_rescaling_makes_the_weight_the_ratio_of_the_two_gradients():
    def gradient(**options):
        step = three_to_one([0, 1, 1, 1, 0], [0, 0, 1, 1, 1], progress=0.9)
        return torch.autograd.grad(build("irm", **options)(step), step.logits)[0]

    risk = gradient(weight=0)
    assert ((gradient(weight=3, rescale=True) - risk).norm() / risk.norm()).item() == pytest.approx(3, rel=1e-4)


def test_rescaling_keeps_a_running_mean_and_waits_for_the_warm_up():
    irm, step = build("irm", rescale=True), three_to_one([0, 0], [0, 0])
    assert irm(step) == irm(step) == build("irm")(step)
    # The risk's gradient on every logit is ±1/8.
    assert irm.mean_squares[0].item() == pytest.approx((1 - 0.95**2) / 64)


def test_vrex_adds_the_variance_of_the_risks_that_are_present():
    step = with_losses([1, 3, 6], [0, 0, 2], progress=0.5)
    assert build("vrex", (5, 5, 5), weight=10)(step).item() == pytest.approx(4 + 10 * 4)


def test_coral_compares_means_and_covariances():
    # Means 1 and 4, variances 2 and 8; the third environment has one example and so no covariance.
    step = with_losses([1, 1, 2, 2, 6], [0, 0, 1, 1, 2], latents=tensor([[0.0], [2], [2], [6], [99]]))
    assert build("coral", (5, 5, 5), weight=0.5)(step).item() == pytest.approx(3 + 0.5 * (9 + 36))


def test_coral_is_the_mean_over_pairs_of_environments():
    torch.manual_seed(0)
    parts = torch.randn(4, 5, 3)
    pairs = [
        (a.mean(0) - b.mean(0)).square().mean() + (a.T.cov() - b.T.cov()).square().mean()
        for a, b in itertools.combinations(parts, 2)
    ]
    torch.testing.assert_close(coral_penalty(parts.flatten(0, 1), torch.arange(20) // 5), torch.stack(pairs).mean())


def test_groupdro_multiplies_weights_by_the_exponential_of_the_risk():
    dro, step = build("groupdro", step_size=math.log(2)), with_losses([1, 1, 2], [0, 0, 1])
    assert dro(step).item() == pytest.approx(1 / 3 + 2 * 2 / 3)
    assert dro(step).item() == pytest.approx(1 / 5 + 2 * 4 / 5)


def test_groupdros_weights_are_outside_the_autograd_graph():
    step = three_to_one([0, 1], [0, 1])
    dro = build("groupdro", step_size=1)
    # exp(R) is 4/3 and 4.
    torch.testing.assert_close(torch.autograd.grad(dro(step), step.losses)[0], tensor([0.25, 0.75]))


@pytest.mark.parametrize(
    ("sizes", "options", "expected"),
    [
        ((100, 100, 4), {}, [1 / 8, 1 / 8, 6 / 8]),
        ((100, 100, 4), {"adjustment": 2.5 * math.log(3)}, [1 / 20, 1 / 20, 18 / 20]),
        ((100, 100, 4), {"min_size": 5, "small_cap": 0.2}, [0.4, 0.4, 0.2]),
        ((100, 100, 4), {"min_size": 4, "small_cap": 0.2}, [1 / 8, 1 / 8, 6 / 8]),
        ((100, 100, 4), {"min_size": 500, "small_cap": 0.2}, [1 / 8, 1 / 8, 6 / 8]),
        ((100, 100, 4), {"min_size": 5, "small_smoothing": 0.6}, [0.25, 0.25, 0.5]),
        ((100, 100, 4, 0), {"min_size": 5, "small_smoothing": 0.6}, [0.25, 0.25, 0.5, 0]),
        ((100, 100, 4, 0), {"adjustment": 2.5 * math.log(3)}, [1 / 20, 1 / 20, 18 / 20, 0]),
    ],
)
def test_groupdros_options_for_small_and_empty_groups(sizes, options, expected):
    dro = build("groupdro", sizes, step_size=1, **options)
    dro(with_losses([1, 1, 1 + math.log(6)], [0, 1, 2]))
    assert dro.weights.tolist() == pytest.approx(expected, abs=1e-6)


def test_groupdro_remembers_a_small_groups_risk_for_longer():
    dro = build("groupdro", (100, 4), step_size=1, loss_memory=0.5)
    dro(with_losses([1, 1], [0, 1]))
    loss = dro(with_losses([3, 3], [0, 1]))
    # The decays are 0.5 and 1 - 0.5 √(4 / 100). They steer the weights; the loss is the batch's own.
    assert dro.risks.tolist() == pytest.approx([2, 1.2])
    assert (dro.weights[0] / dro.weights[1]).item() == pytest.approx(math.exp(0.8))
    assert loss.item() == pytest.approx(3)


def test_an_absent_group_keeps_its_risk_and_does_not_hand_back_its_weight():
    dro = build("groupdro", step_size=math.log(2))
    dro(with_losses([1, 2], [0, 1]))
    assert dro(with_losses([1], [0])).item() == pytest.approx(2 * 1 / 5)
    assert dro.weights.tolist() == pytest.approx([1 / 5, 4 / 5])


def test_a_weight_that_fell_to_nothing_comes_back():
    dro = build("groupdro", step_size=100)
    dro(with_losses([1, 9], [0, 1]))
    dro(with_losses([9, 1], [0, 1]))
    assert dro.weights[0] > 0.99


def test_dfrs_head_weighs_groups_equally():
    # With nothing to read the head can only give the prior: 3/4 by groups, where by examples it is 10/11.
    labels, groups = tensor([0] * 9 + [0, 1]), tensor([0] * 9 + [1, 1])
    weight, bias = balanced_head(torch.full((11, 1), 5.0), labels, groups, 2, 0.01)
    assert (5 * weight[:, 0] + bias).softmax(0).tolist() == pytest.approx([0.75, 0.25], abs=1e-3)


def test_dfrs_head_meets_its_optimality_condition_in_the_features_own_units():
    # Standardised, x is ∓1. The loss in the margin d is log(1 + e^-d) + l2 d² / 2, least where σ(-d) = l2 d.
    features = tensor([[100.0], [120.0]])
    weight, bias = balanced_head(features, tensor([0, 1]), tensor([0, 1]), 2, 0.25 / LOG3)
    expected = tensor([[0.75, 0.25], [0.25, 0.75]])
    torch.testing.assert_close((features @ weight.T + bias).softmax(1), expected, atol=1e-3, rtol=0)


def test_dfrs_validation_logits_come_from_heads_that_did_not_see_the_example():
    torch.manual_seed(0)
    features, labels = torch.randn(60, 100), torch.arange(60) % 2
    weight, bias, logits = build("dfr").retrain(features, labels, labels, 2)
    assert ((features @ weight.T + bias).argmax(1) == labels).all()
    assert logits.all() and (logits.argmax(1) == labels).float().mean() < 0.7


@pytest.mark.parametrize("labels", [[0], [0, 1], [0, 0, 0, 2]])
def test_dfr_is_finite_with_tiny_groups_and_a_missing_class(labels):
    torch.manual_seed(0)
    with torch.no_grad():
        results = build("dfr").retrain(torch.randn(len(labels), 4), tensor(labels), tensor(labels), 3)
    assert all(result.isfinite().all() for result in results)
