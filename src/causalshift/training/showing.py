"""What a network is shown of a batch: its edits and augmentation, and M_CR's counterfactuals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from causalshift.training import augment
from causalshift.training.fit import Edit, Fit
from causalshift.training.style import restyled

# For this part of M_CR's steps the cut acts alone. A network that still reads the shortcut would meet the contrast by
# ignoring its input altogether.
CUT_ALONE = 0.25


@dataclass(frozen=True, eq=False)
class Showing:
    """`edit` is made to every example, and `counterfactual` to the copies that are contrasted with some."""

    fit: Fit
    edit: Edit | None
    counterfactual: Edit | None = None

    def __call__(self, rows: Tensor, inputs: Tensor) -> Tensor:
        return self._augmented(rows, self.edit(inputs, rows) if self.edit else inputs)

    def counterfactuals(
        self, step: int, rows: Tensor, inputs: Tensor, shown: Tensor, choose: Callable[[int], Tensor]
    ) -> tuple[Tensor, Tensor] | None:
        """Some places in the batch, and those examples as they would be in another domain or under other shortcuts."""
        if self._restyles:
            some = choose(len(rows))
            return some, restyled(shown, self._domains[rows], some)
        if self.counterfactual and step >= self._contrast_from:
            some = choose(len(rows))
            return some, self._augmented(rows[some], self.counterfactual(inputs[some], rows[some]))
        return None

    def _augmented(self, rows: Tensor, inputs: Tensor) -> Tensor:
        options = self.fit.plan.train
        inputs = augment.domainbed(inputs) if options.augment == "domainbed" else inputs
        if options.style:
            some = torch.randperm(len(rows))[: max(1, round(options.style * len(rows)))]
            inputs = inputs.index_put((some,), restyled(inputs, self._domains[rows], some))
        return inputs

    @cached_property
    def _domains(self) -> Tensor:
        return torch.from_numpy(self.fit.source.domains)

    @cached_property
    def _contrast_from(self) -> float:
        plan = self.fit.plan
        start = min(each.start for each in plan.phases if each.modules.counterfactual)
        return start + CUT_ALONE * (plan.train.steps - start)

    @cached_property
    def _restyles(self) -> bool:
        """Whether M_CR intervenes on the domain."""
        modules, source = self.fit.plan.phases[-1].modules, self.fit.source
        if not (modules.on_factors and modules.counterfactual and modules.counterfactual.style):
            return False
        return bool(source.inputs.tuned and source.inputs.kind.pictured and np.ptp(source.domains[source.train]))
