"""Last-layer retraining (DFR; Kirichenko et al. 2023): ERM, then a new head on group-balanced validation data."""

import torch
from pydantic import Field
from torch import Tensor, nn

from causalshift.config.base import Options
from causalshift.core.folds import cross_fit
from causalshift.objectives.erm import ERM


def balanced_head(features: Tensor, labels: Tensor, groups: Tensor, classes: int, l2: float) -> tuple[Tensor, Tensor]:
    """Logistic regression in which every group weighs the same, with l2 |W|² on standardised features [N, d].

    Returns the weight [K, d] and bias [K] for the features as they were given.
    """
    features = features.detach()
    weights = 1 / torch.bincount(groups)[groups]
    weights /= weights.sum()
    mean, std = features.mean(0), features.std(0, correction=0)
    std = std.clamp_min(0.1 * float(std.mean()) + 1e-8)
    standard = (features - mean) / std
    weight = features.new_zeros(classes, features.shape[1], requires_grad=True)
    bias = features.new_zeros(classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = weights @ nn.functional.cross_entropy(standard @ weight.T + bias, labels, reduction="none")
        value = value + l2 * weight.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    scaled = weight.detach() / std
    return scaled, bias.detach() - scaled @ mean


class DFROptions(Options):
    l2: float = Field(0.01, gt=0)
    folds: int = Field(5, ge=2, le=20)


class DFR(ERM):
    options: DFROptions
    compares_groups = weighs_groups = retrains_head = True

    def retrain(self, features: Tensor, labels: Tensor, groups: Tensor, classes: int) -> tuple[Tensor, Tensor, Tensor]:
        """The new head's weight and bias, and logits [N, K] from heads that did not see their own example.

        The head is fitted on the validation rows, so only cross-fitted logits can be compared with other methods'.
        """
        folds = groups.argsort(stable=True).argsort() % self.options.folds

        def judged(rest: Tensor) -> Tensor:
            weight, bias = balanced_head(features[rest], labels[rest], groups[rest], classes, self.options.l2)
            return features[~rest] @ weight.T + bias

        parts = [(torch.where(folds == fold)[0], folds != fold) for fold in folds.unique() if len(labels) > 1]
        logits = cross_fit(features.new_zeros(len(labels), classes), parts, judged)
        return *balanced_head(features, labels, groups, classes, self.options.l2), logits
