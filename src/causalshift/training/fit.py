"""One fit: a plan, a split's source data and a seed. The result depends on nothing else."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from causalshift.causal.causes import Cause
from causalshift.config.training import INFERRED
from causalshift.data.store.prepared import META
from causalshift.execution.runtime import Runtime
from causalshift.inputs.source import Source, group_names, table_digest
from causalshift.keys import cache_key
from causalshift.objectives.erm import ERM
from causalshift.objectives.registry import objective_key, objective_type
from causalshift.training.plan import Plan, erm_plan
from causalshift.training.precision import uses_bfloat16

# From a batch's inputs and their rows to other inputs.
Edit = Callable[[Tensor, Tensor], Tensor]
# From a finding's name and what its values add to an input [values, *shape], to the part that the graph allows.
Downstream = Callable[[str, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Treatment:
    """Changes to what a fit is shown. `key` must be a hash of all that they were made from.

    The tensors have a row for each source row: `sampling` [N] weighs the draw of training rows, and `offsets` [N, K]
    is added to the logits in the training loss. `edit(inputs, rows)` changes a batch and may use torch's random
    numbers, which are seeded for each step. `bias` [N, K] and `teacher()` [N, K] are handed to the objective.
    The model ends with no weight on the `removed` features.
    """

    key: str
    sampling: Tensor | None = None
    offsets: Tensor | None = None
    edit: Edit | None = None
    bias: Tensor | None = None
    teacher: Callable[[], Tensor] | None = None
    removed: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Intervention:
    """What M_CR does: the cut's `treatment`, and a counterfactual edit that changes only what is downstream."""

    treatment: Treatment
    edit_under: Callable[[Downstream], Edit | None]


@dataclass(frozen=True, eq=False)
class Shortcuts:
    """The detector's findings, as the `causes` in the causal model's graph, of which `key` is a hash."""

    key: str
    causes: Callable[[], list[Cause]]
    intervention: Intervention | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    """`environments` is a detection's table for these rows, where `plan.train` needs it.

    One that goes `straight` through leaves no folders for its earlier phases, and ends with the same weights.
    """

    plan: Plan
    source: Source
    seed: int
    runtime: Runtime
    environments: pd.DataFrame | None = None
    treatment: Treatment | None = None
    straight: bool = False
    shortcuts: Shortcuts | None = None

    @cached_property
    def groups(self) -> pd.Series:
        """Each source row's group under `train.groups`, by name."""
        rows = self.source.rows
        if self.environments is not None:
            rows = rows.assign(
                **{META + name: self.environments[name].to_numpy() for name in INFERRED if name in self.environments}
            )
        return group_names(rows, self.plan.train.groups)

    @cached_property
    def device(self) -> torch.device:
        return torch.device(self.runtime.device)

    @cached_property
    def bfloat16(self) -> bool:
        return uses_bfloat16(self.plan.train.precision, self.runtime, self.source.inputs.heavy)

    @cached_property
    def key(self) -> str:
        read = ["weight", *self.plan.train.groups]
        return cache_key(
            ["causalshift.training.trainer"],
            objective_key((phase.objective.name for phase in self.plan.phases), self.runtime.plugins),
            self.plan.model_dump(exclude={"train": {"precision"}}),
            (self.source.key, self.seed, self.device.type, self.bfloat16, self.runtime.run.ranks),
            None if self.environments is None else table_digest(self.environments.filter(read)),
            self.treatment and self.treatment.key,
            self.plan.marks_shortcuts and self.shortcuts and self.shortcuts.key,
            self.intervention and self.intervention.treatment.key,
        )

    @property
    def intervention(self) -> Intervention | None:
        """It starts when M_CR joins."""
        return self.shortcuts.intervention if self.shortcuts and self.plan.phases[-1].modules.intervenes else None

    @property
    def folder(self) -> Path:
        """Where the finished fit lies in the work folder."""
        return self.runtime.path("fits", self.key)

    @property
    def before_new_head(self) -> "Fit | None":
        """ERM's fit, if this one takes the very same steps and then only gets a new head."""
        plan, objective = self.plan, objective_type(self.plan.phases[0].objective.name)
        grouped = plan.train.batches != "plain" or plan.train.select not in ("accuracy", "score", "last")
        # A tuned backbone's state is not kept.
        if grouped or len(plan.phases) > 1 or plan.phases[0].modules.encoder or self.source.inputs.tuned:
            return None
        if not (plan.whole and objective.retrains_head and objective.forward is ERM.forward):
            return None
        plan = erm_plan(plan.network, plan.train, groups=("domain",)).model_copy(update={"swad": plan.swad})
        return replace(self, plan=plan, environments=self.environments if plan.train.needs_environments else None)

    @property
    def previous(self) -> "Fit | None":
        """The fit that this one goes on from: the same, without its last phase."""
        count = len(self.plan.phases)
        return replace(self, plan=self.plan.first(count - 1)) if count > 1 else None
