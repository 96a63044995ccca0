"""NOTEARS with one MLP a node (Zheng et al. 2020), by Adam on mini-batches.

    min ½ Σ_j mean (x_j - f_j(x))² + l1 |A|₁ + ½ l2 (|A|² + |o|²) + mu h(S),    S[k, j] = |A[k, j, :]|²

A and o are the first and the output layer of a sigmoid network on the columns as given. They are stored for tanh
units on rescaled columns, the same functions in units where one learning rate suits every column. The causal model's
`NodeMLPs` do not serve here: their output layers have unit norm, so they cannot fit a column of large variance.
"""

import numpy as np
import torch
from torch import Tensor

from causalshift.discovery.constraint import Dag, causal_order, cycle_prices, forward_edges

HIDDEN, BATCH, LEARNING_RATE = 10, 256, 0.03
MU_FIRST, MU_LAST, PRICES_EVERY = 0.1, 1e3, 10
STEPS_TO_ORDER, STEPS_TO_SELECT = 1500, 2000
# A ridge spreads a weight over correlated columns, so the fit that selects the parents has less of it.
L2_TO_ORDER, L2_TO_SELECT = 0.005, 0.002
ROWS_FOR_SLOPES = 10_000


def fit_mlp(values: np.ndarray, allowed: np.ndarray, threshold: float, l1: float, seed: int) -> Dag:
    """The DAG of centred values [n, d], with root-mean-square slopes for weights.

    One fit under h settles the order. A second, on the edges that agree with it, is free of h's pull towards zero.
    """
    generator = torch.Generator().manual_seed(seed)
    relaxed = Networks(values, allowed, generator)
    relaxed.fit(np.geomspace(MU_FIRST, MU_LAST, STEPS_TO_ORDER), l1, L2_TO_ORDER)
    order, dropped = causal_order(relaxed.slopes(), threshold)
    ordered = Networks(values, allowed & forward_edges(order), generator)
    ordered.fit(np.zeros(STEPS_TO_SELECT), l1, L2_TO_SELECT)
    slopes = ordered.slopes()
    return Dag(np.where(slopes > threshold, slopes, 0), dropped)


class Networks:
    """All d networks, with gradients written out: autograd's bookkeeping would cost as much as the arithmetic."""

    def __init__(self, values: np.ndarray, allowed: np.ndarray, generator: torch.Generator) -> None:
        table = torch.from_numpy(values).float()
        nodes = table.shape[1]
        self.generator = generator
        self.deviation = table.std(0)
        self.unit = self.deviation.sqrt()
        self.inputs, self.targets = table / self.unit, table / self.deviation
        self.mask = torch.from_numpy(allowed).float()[:, :, None]
        self.first = 0.01 * torch.randn(nodes, nodes, HIDDEN, generator=generator) * self.mask
        self.first_bias = 0.5 * torch.randn(nodes, HIDDEN, generator=generator)
        self.output = 0.3 * torch.randn(nodes, HIDDEN, generator=generator)
        self.output_bias = torch.zeros(nodes)
        # tanh(u) = 2 sigmoid(2u) - 1, so A = 2 first / unit and o = 2 output deviation.
        self.to_sigmoid = (2 / self.unit)[:, None, None]

    def fit(self, mus: np.ndarray, l1: float, l2: float) -> None:
        """A step for each mu. The learning rate falls through the second half."""
        parameters = [self.first, self.first_bias, self.output, self.output_bias]
        optimiser = torch.optim.Adam(parameters, LEARNING_RATE, betas=(0.9, 0.99), fused=True)
        prices = torch.zeros(self.mask.shape[:2])
        for step, mu in enumerate(mus.tolist()):
            if mu and step % PRICES_EVERY == 0:
                prices = cycle_prices((self.first * self.to_sigmoid).square().sum(2))
            rows = torch.randint(len(self.inputs), (BATCH,), generator=self.generator)
            for parameter, gradient in zip(parameters, self.gradients(rows, l1, l2, mu * prices), strict=True):
                parameter.grad = gradient
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - step / len(mus)) + 0.02)
            optimiser.step()

    def gradients(self, rows: Tensor, l1: float, l2: float, prices: Tensor) -> list[Tensor]:
        """Of the objective on these rows, with Σ prices ∘ S for mu h: by first, first_bias, output and output_bias."""
        inputs, variance = self.inputs[rows], self.deviation.square()[:, None]
        hidden = torch.addmm(self.first_bias.view(-1, 1), self.first.flatten(1).T, inputs.T).tanh_()
        hidden = hidden.view(-1, HIDDEN, len(rows))
        errors = torch.bmm(self.output[:, None], hidden)[:, 0] + self.output_bias[:, None] - self.targets[rows].T
        errors *= variance / len(rows)
        by_output = torch.bmm(hidden, errors[:, :, None])[:, :, 0] + 4 * l2 * variance * self.output
        by_sums = torch.ops.aten.tanh_backward(self.output[:, :, None] * errors[:, None], hidden)
        weights = self.first * self.to_sigmoid
        penalties = (l1 * weights.sign() + weights * (l2 + 2 * prices)[:, :, None]) * self.to_sigmoid
        by_first = torch.addmm(penalties.flatten(1), inputs.T, by_sums.flatten(0, 1).T).view_as(weights) * self.mask
        return [by_first, by_sums.sum(2), by_output, errors.sum(1)]

    def slopes(self) -> np.ndarray:
        """[k, j]: the root mean square of ∂f_j/∂x_k over the rows, which for a linear f_j is |W[k, j]|."""
        inputs = self.inputs[torch.randperm(len(self.inputs), generator=self.generator)[:ROWS_FOR_SLOPES]]
        columns = []
        for first, bias, output in zip(self.first.unbind(1), self.first_bias, self.output, strict=True):
            by_sums = (1 - torch.tanh(inputs @ first + bias).square()) * output
            columns.append((by_sums @ first.T).square().mean(0).sqrt())
        return (torch.stack(columns, 1) * self.deviation / self.unit[:, None]).double().numpy()
