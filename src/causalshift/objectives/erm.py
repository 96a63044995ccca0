"""Empirical risk minimisation, plain and with importance weights."""

from torch import Tensor

from causalshift.objectives.base import Objective, Step


class ERM(Objective):
    """The mean cross-entropy."""

    def forward(self, step: Step) -> Tensor:
        return step.losses.mean()


class ImportanceWeighting(Objective):
    """Each example weighs 1 / (G × its group's share of the training set), so the mean weight is 1.

    It expects plain batches: balanced ones have made the same correction already.
    """

    compares_groups = weighs_groups = True

    def forward(self, step: Step) -> Tensor:
        sizes = self.group_sizes
        return (step.losses * sizes[sizes > 0].mean() / sizes[step.groups]).mean()
