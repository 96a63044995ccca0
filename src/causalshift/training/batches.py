"""Which rows make up a step. A batch follows from the seed and the step, so resuming needs no sampler state."""

import numpy as np
import torch
from torch import Tensor

from causalshift.config.training import TrainOptions


class Batches:
    """Positions among the n training rows, whose groups [n] are numbered from 0.

    Plain batches walk through one shuffle after another. Balanced ones deal their places to the groups in turn, and
    `per_group` ones take the batch size from each. With `weights` [n], rows are drawn in proportion to them.
    """

    def __init__(self, options: TrainOptions, groups: Tensor, seed: int, weights: Tensor | None = None) -> None:
        self.kind, self.seed, self.rows = options.batches, seed, len(groups)
        self.members = np.argsort(groups.numpy(), kind="stable")
        self.counts = np.bincount(groups.numpy())
        self.size = min(options.batch_size * (len(self.counts) if self.kind == "per_group" else 1), self.rows)
        self.bounds = None if weights is None else weights.double().cumsum(0).numpy()
        self._epoch, self._order = -1, self.members

    def __call__(self, step: int) -> Tensor:
        if self.kind == "full":
            return torch.arange(self.rows)
        places = step * self.size + np.arange(self.size)
        draws = np.random.default_rng([self.seed, 0, step]).random(self.size)
        if self.bounds is not None:
            rows = np.searchsorted(self.bounds, draws * self.bounds[-1], side="right")
        elif self.kind != "plain":
            groups = places % len(self.counts)
            first = np.cumsum(self.counts) - self.counts
            rows = self.members[first[groups] + (draws * self.counts[groups]).astype(int)]
        else:
            epochs = places // self.rows
            rows = np.concatenate(
                [self._shuffle(epoch)[places[epochs == epoch] % self.rows] for epoch in np.unique(epochs)]
            )
        return torch.from_numpy(rows)

    def _shuffle(self, epoch: int) -> np.ndarray:
        if epoch != self._epoch:
            self._epoch, self._order = epoch, np.random.default_rng([self.seed, 1, epoch]).permutation(self.rows)
        return self._order
