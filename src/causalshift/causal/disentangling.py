"""M2: an identifiable variational autoencoder (Khemakhem et al. 2020), which starts from the solution of ICA.

    q(z | u)    = N(W u + g(u), v)                       the encoder never sees the label
    p(u | z, y) = N(A z + h(z) + M[y], σ² I)
    p(z | y, d) = Π_j Σ_s π[d, y, j, s] N(z_j; c[j, s] + a[y, j] + b[d, j], r[j, s]²)

u are an input's principal components, y its class and d its domain. g and h are small networks that start at zero.
"""

import math

import torch
from torch import Tensor, nn

STATES, HIDDEN, BATCH = 3, 64, 256
# The prior is fitted alone for this part of the steps, or the encoder would move to suit a wrong one.
PRIOR_FIRST = 1 / 3
PRIOR_RATE, NETWORK_RATE = 0.05, 0.002
# The decoder's noise is at least this part of the components' variance, even where the factors explain all of it.
MIN_NOISE = 0.01


def bend(inputs: int, outputs: int) -> nn.Sequential:
    """What is added to a linear map. It starts at zero."""
    last = nn.Linear(HIDDEN, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.SiLU(), last)


def log_normal(deviations: Tensor, log_spread: Tensor) -> Tensor:
    return -0.5 * (deviations * (-log_spread).exp()).square() - log_spread - 0.5 * math.log(2 * math.pi)


class MixturePrior(nn.Module):
    """p(z | y, d), from the factors' `class_means` [K, m]."""

    def __init__(self, class_means: Tensor, domains: int) -> None:
        super().__init__()
        classes, factors = class_means.shape
        self.of_class = nn.Parameter(class_means.clone())
        self.of_domain = nn.Parameter(torch.zeros(domains, factors))
        self.centres = nn.Parameter(torch.linspace(-0.8, 0.8, STATES)[:, None].repeat(1, factors))
        self.log_spreads = nn.Parameter(torch.full((STATES, factors), -0.3))
        self.log_shares = nn.Parameter(torch.zeros(domains, classes, STATES, factors))

    def forward(self, factors: Tensor, labels: Tensor, domains: Tensor) -> Tensor:
        """The log-density [B] of factors [B, m]."""
        deviations = (factors - self.of_class[labels] - self.of_domain[domains])[:, None] - self.centres
        in_state = log_normal(deviations, self.log_spreads.clamp(min=-3))
        return (self.log_shares[domains, labels].log_softmax(1) + in_state).logsumexp(1).sum(1)


class Autoencoder(nn.Module):
    """From components [n, k] with a mean variance of 1, ICA's `unmixing` [m, k], and codes [n] from 0."""

    def __init__(self, components: Tensor, unmixing: Tensor, labels: Tensor, domains: Tensor) -> None:
        super().__init__()
        factors, members = components @ unmixing.T, nn.functional.one_hot(labels).float()
        count, design = len(unmixing), torch.cat([factors, members], 1).double()
        ridge = 1e-6 * torch.eye(design.shape[1])
        solved = torch.linalg.solve(design.T @ design + ridge, design.T @ components.double()).float()
        left = (components - design.float() @ solved).square().mean(0).sum() / max(components.shape[1] - count, 1)
        noise = left.clamp(min=MIN_NOISE)

        self.unmixing, self.encoder = nn.Parameter(unmixing.clone()), bend(components.shape[1], count)
        self.mixing, self.decoder = nn.Parameter(solved[:count].clone()), bend(count, components.shape[1])
        self.class_effects = nn.Parameter(solved[count:].clone())
        self.log_spreads = nn.Parameter(-0.5 * (1 + solved[:count].square().sum(1) / noise).log())
        self.log_noise = 0.5 * noise.log()
        self.prior = MixturePrior(members.T @ factors / members.sum(0).clamp(min=1)[:, None], int(domains.max()) + 1)

    def means(self, components: Tensor) -> Tensor:
        return components @ self.unmixing.T + self.encoder(components)

    def elbo(self, components: Tensor, labels: Tensor, domains: Tensor) -> Tensor:
        """E_q[log p(u | z, y) + log p(z | y, d)] + H(q) for an example, with one draw each."""
        means = self.means(components)
        factors = means + self.log_spreads.exp() * torch.randn_like(means)
        rebuilt = factors @ self.mixing + self.decoder(factors) + self.class_effects[labels]
        likelihood = log_normal(components - rebuilt, self.log_noise).sum(1)
        entropy = (self.log_spreads + 0.5 * math.log(2 * math.pi * math.e)).sum()
        return (likelihood + self.prior(factors, labels, domains)).mean() + entropy

    def fit(self, components: Tensor, labels: Tensor, domains: Tensor, steps: int) -> None:
        """It draws from torch's generator."""
        networks = [weight for name, weight in self.named_parameters() if not name.startswith("prior.")]
        optimizer = torch.optim.Adam(
            [{"params": each} for each in (list(self.prior.parameters()), networks)], fused=True
        )
        for step in range(steps):
            falling = min(2 * (1 - step / steps), 1)
            optimizer.param_groups[0]["lr"] = PRIOR_RATE * falling
            optimizer.param_groups[1]["lr"] = NETWORK_RATE * falling if step >= PRIOR_FIRST * steps else 0.0
            rows = torch.randint(len(labels), (BATCH,))
            optimizer.zero_grad()
            (-self.elbo(components[rows], labels[rows], domains[rows])).backward()
            optimizer.step()
