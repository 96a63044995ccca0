"""M1 and M2 of Li et al. 2025: the latent embedding's ELBO, and variational disentangling.

Gaussians are diagonal and given as (mean, log variance), each [B, m].
"""

import torch
from torch import Tensor, nn

Gaussian = tuple[Tensor, Tensor]
# A reconstruction weighs as much as one of so many values, whatever its size. The default weights were set at this one.
REFERENCE_WIDTH = 384


def kl_divergence(q: Gaussian, p: Gaussian) -> Tensor:
    """KL(q ‖ p), summed over latents and averaged over the batch."""
    (mean_q, log_q), (mean_p, log_p) = q, p
    return 0.5 * (log_p - log_q + (log_q.exp() + (mean_q - mean_p) ** 2) / log_p.exp() - 1).sum(1).mean()


def product(first: Gaussian, second: Gaussian) -> Gaussian:
    """The normalised product of two Gaussians: precisions add, and weigh the means."""
    log_variance = -torch.logaddexp(-first[1], -second[1])
    return first[0] * (log_variance - first[1]).exp() + second[0] * (log_variance - second[1]).exp(), log_variance


def negative_elbo(decoder: nn.Module, target: Tensor, q: Gaussian, prior: Gaussian, kl_weight: float) -> Tensor:
    """0.5 × 384 mean((dec(z) - x)²) + kl_weight KL(q ‖ prior), with one draw z ~ q an example."""
    sample = q[0] + (0.5 * q[1]).exp() * torch.randn_like(q[0])
    error = 0.5 * REFERENCE_WIDTH * (decoder(sample) - target).square().mean()
    return error + kl_weight * kl_divergence(q, prior)


def class_means(latents: Tensor, labels: Tensor) -> Tensor:
    """Each example's class mean within the batch, [B, m]."""
    present, position, counts = labels.unique(return_inverse=True, return_counts=True)
    sums = latents.new_zeros(len(present), latents.shape[1]).index_add(0, position, latents)
    return (sums / counts[:, None])[position]


def negative_log_volume(centred: Tensor) -> Tensor:
    """-0.5 logdet(Cov + 1e-3 I) of centred values [B, m], which grows as they collapse onto fewer directions."""
    # Rounding can make a singular covariance indefinite, and its logdet NaN. Autocast leaves float64 alone.
    values = centred.double()
    ridge = 1e-3 * torch.eye(values.shape[1], dtype=values.dtype, device=values.device)
    return -0.5 * torch.logdet(values.T @ values / len(values) + ridge).float()


def total_correlation(residuals: Tensor, means: int = 1) -> Tensor:
    """L_TC = -0.5 logdet(Corr + 1e-3 I) of residuals [B, m] from so many `means`, less what chance gives.

    With ν = B - means, independent Gaussians have E logdet Corr = Σ_{i<m} ψ((ν - i) / 2) - ψ(ν / 2). A batch that is
    too small for all the latents would make Corr singular, so it judges ν / 2 of them, drawn at random.
    """
    freedom = len(residuals) - means
    if freedom < 4:
        return 0 * residuals.sum()
    if (count := freedom // 2) < residuals.shape[1]:
        residuals = residuals[:, torch.randperm(residuals.shape[1])[:count]]
    halves = (freedom - torch.arange(residuals.shape[1])) / 2
    chance = -0.5 * float((halves.digamma() - halves[0].digamma()).sum())
    return negative_log_volume(residuals / (residuals.square().mean(0) + 1e-6).sqrt()) - chance


def label_sparsity(means: Tensor) -> Tensor:
    """L_SP = Σ_j (mean over the batch of classmean_j² + 1e-6)^¼: least when few latents carry the label."""
    return (means.square().mean(0) + 1e-6).pow(0.25).sum()


class ClassPrior(nn.Module):
    """p(Z | y): a learned, factorised Gaussian for each class."""

    def __init__(self, classes: int, latents: int) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.zeros(classes, latents))
        self.log_variance = nn.Parameter(torch.zeros(classes, latents))

    def forward(self, labels: Tensor) -> Gaussian:
        return self.mean[labels], self.log_variance[labels].clamp(-6, 4)
