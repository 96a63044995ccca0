"""EIIL (Creager et al. 2021): the environments under which a reference model's IRM penalty is largest."""

import torch
from torch import Tensor, nn

ENVIRONMENTS, HIDDEN, STEPS, MOST_ROWS = 3, 32, 300, 4000


def split_in_two(gradients: Tensor) -> Tensor:
    """0 or 1 for each scale gradient [n]. With a free logit an example, the optimum is the split by sign."""
    return (gradients > 0).long()


def soft_penalty(assignment: Tensor, gradients: Tensor) -> Tensor:
    """Σ_e (n_e / n) (the mean gradient in e)², for soft assignments [n, E]. Unweighted, tiny environments would win."""
    return ((gradients @ assignment).square() / (assignment.sum(0) + 1e-6)).sum() / len(gradients)


def split_by_mlp(features: Tensor, labels: Tensor, gradients: Tensor, learning_rate: float) -> Tensor:
    """Environments [n] from a two-layer MLP on features [n, d] and the label. It draws from torch's generator."""
    standard = (features - features.mean(0)) / (features.std(0, correction=0) + 1e-6)
    first, of_label = nn.Linear(features.shape[1], HIDDEN), nn.Embedding(int(labels.max()) + 1, HIDDEN)
    second = nn.Linear(HIDDEN, ENVIRONMENTS)

    def logits(rows: Tensor | slice) -> Tensor:
        return second((first(standard[rows]) + of_label(labels[rows])).relu())

    sample = torch.randperm(len(labels))[:MOST_ROWS]
    optimizer = torch.optim.Adam(nn.ModuleList([first, of_label, second]).parameters(), learning_rate)
    for _ in range(STEPS):
        optimizer.zero_grad()
        (-soft_penalty(logits(sample).softmax(1), gradients[sample])).backward()
        optimizer.step()
    return logits(slice(None)).argmax(1)
