import math

import pytest
import torch
from torch import tensor
from torch.distributions import Normal

from causalshift.causal import variational


def gaussian(means, variances):
    return tensor(means), tensor(variances).log()


def test_kl_sums_over_latents_and_averages_over_the_batch():
    q = gaussian([[1.0, 0.0], [0.0, 0.0]], [[1.0, 4.0], [2.0, 1.0]])
    p = gaussian([[0.0, 0.0], [3.0, 0.0]], [[1.0, 1.0], [2.0, 1.0]])
    first, second = 0.5 + 0.5 * (3 - math.log(4)), 9 / 4
    assert variational.kl_divergence(q, p).item() == pytest.approx((first + second) / 2)


def test_kl_agrees_with_torch_distributions():
    torch.manual_seed(0)
    q, p = (tuple(torch.randn(2, 7, 3)) for _ in range(2))
    expected = torch.distributions.kl_divergence(*(Normal(mean, (0.5 * log).exp()) for mean, log in (q, p)))
    torch.testing.assert_close(variational.kl_divergence(q, p), expected.sum(1).mean())


def test_a_product_of_gaussians_adds_precisions():
    mean, log_variance = variational.product(gaussian([[0.0]], [[1.0]]), gaussian([[4.0]], [[3.0]]))
    assert (mean.item(), log_variance.exp().item()) == pytest.approx((1.0, 0.75))


def test_the_elbo_is_half_the_squared_error_plus_the_weighted_kl():
    def decoder(sample):
        return torch.ones(len(sample), 2)

    q, prior = gaussian([[2.0], [2.0]], [[1.0], [1.0]]), gaussian([[0.0], [0.0]], [[1.0], [1.0]])
    value = variational.negative_elbo(decoder, tensor([[0.0, 3.0], [1.0, 2.0]]), q, prior, 0.1)
    assert value.item() == pytest.approx(0.5 * 384 * (5 + 1) / 4 + 0.1 * 2)


def test_the_reconstruction_weighs_the_same_at_any_width():
    q = gaussian([[0.0]], [[1.0]])
    values = [variational.negative_elbo(lambda _: 0, torch.ones(1, width), q, q, 1).item() for width in (128, 2048)]
    assert values == [192, 192]


def test_the_elbo_draws_with_the_posteriors_standard_deviation():
    torch.manual_seed(0)
    zeros = torch.zeros(20_000, 1)
    q = (zeros, zeros + math.log(9))
    assert variational.negative_elbo(torch.nn.Identity(), zeros, q, q, 1.0).item() == pytest.approx(384 * 4.5, rel=0.03)


def test_class_means_skip_absent_classes():
    means = variational.class_means(tensor([[1.0], [10.0], [3.0]]), tensor([5, 0, 5]))
    assert means.flatten().tolist() == [2, 10, 2]


@pytest.mark.parametrize("correlation", [0.0, 0.6, 1.0])
def test_total_correlation_depends_on_correlation_and_not_on_scale(correlation):
    first, other = tensor([1.0, 1, -1, -1, 0]), tensor([1.0, -1, 1, -1, 0])
    second = correlation * first + math.sqrt(1 - correlation**2) * other
    value = variational.total_correlation(torch.stack([3 * first, 50 * second], 1))
    chance = -0.5 * (1 - 2 * math.log(2))  # ψ(3 / 2) - ψ(2), for four degrees of freedom
    assert value.item() == pytest.approx(-0.5 * math.log(1.001**2 - correlation**2) - chance, abs=1e-3)


@pytest.mark.parametrize(("batch", "latents", "classes"), [(24, 16, 7), (64, 32, 10), (128, 32, 2), (4, 32, 4)])
def test_independent_latents_have_no_total_correlation_in_a_batch_of_any_size(batch, latents, classes):
    torch.manual_seed(0)
    labels, draws = torch.arange(batch) % classes, torch.randn(100, batch, latents)
    values = [variational.total_correlation(each - variational.class_means(each, labels), classes) for each in draws]
    assert abs(torch.stack(values).mean()) < 0.1


def test_total_correlation_of_a_batch_smaller_than_the_latents_survives_autocast():
    torch.manual_seed(0)
    residuals = torch.randn(8, 64)
    with torch.random.fork_rng(), torch.autocast("cpu", torch.bfloat16):
        value = variational.total_correlation(residuals)
    assert value.item() == pytest.approx(variational.total_correlation(residuals).item())


def test_sparsity_prefers_one_strong_latent_to_two_weak_ones():
    one = variational.label_sparsity(tensor([[4.0, 0.0], [-4.0, 0.0]]))
    two = variational.label_sparsity(math.sqrt(8) * tensor([[1.0, 1.0], [-1.0, -1.0]]))
    assert (one.item(), two.item()) == pytest.approx((2 + 1e-6**0.25, 2 * 8**0.25))
