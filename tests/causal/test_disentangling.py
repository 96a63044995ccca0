import math

import pytest
import torch

from causalshift.causal.disentangling import Autoencoder, MixturePrior


def density(value, mean, spread):
    return math.exp(-0.5 * ((value - mean) / spread) ** 2) / (spread * math.sqrt(2 * math.pi))


def test_the_prior_by_hand():
    prior = MixturePrior(torch.tensor([[0.0], [2.0]]), domains=2).requires_grad_(False)
    prior.of_domain[1], prior.log_shares[1, 1, :, 0] = 0.5, torch.tensor([1.0, 1, 2]).log()
    parts = zip((0.25, 0.25, 0.5), (-0.8, 0, 0.8), strict=True)
    expected = sum(share * density(3, 2.5 + centre, math.exp(-0.3)) for share, centre in parts)
    assert prior(torch.tensor([[3.0]]), torch.tensor([1]), torch.tensor([1])).exp().item() == pytest.approx(expected)


def planted(count):
    """Two factors with two states each, whose shares follow the class and the domain, mixed into six components."""
    labels, domains = torch.randint(2, (2, count))
    states = torch.stack([torch.rand(count) < 0.2 + 0.6 * each for each in (labels, domains)], 1)
    factors = 2.0 * states - 1 + 0.3 * torch.randn(count, 2)
    return factors, torch.cat([factors, torch.zeros(count, 4)], 1) + 0.1 * torch.randn(count, 6), labels, domains


def test_the_elbo_rises_on_new_rows_and_undoes_a_wrong_rotation():
    torch.manual_seed(0)
    _, *given = planted(2000)
    factors, *later = planted(2000)
    start = torch.eye(6)[:2] @ torch.block_diag(torch.tensor([[0.94, 0.34], [-0.34, 0.94]]), torch.eye(4))
    model = Autoencoder(given[0], start, *given[1:])

    def figures():
        with torch.no_grad():
            return model.elbo(*later), torch.corrcoef(torch.stack([model.means(later[0])[:, 0], factors[:, 1]]))[0, 1]

    assert torch.equal(model.means(later[0]), later[0] @ start.T)
    before = figures()
    model.fit(*given, 400)
    after = figures()
    assert after[0] > before[0] + 0.5 and before[1] > 0.3 and abs(after[1]) < 0.15
