"""One fit: a plan, a split's source data and a seed. The result depends on nothing else."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from causalshift.config.params import Params
from causalshift.config.training import INFERRED
from causalshift.data.store.prepared import META
from causalshift.execution.cache import work_path
from causalshift.inputs.source import Source, group_names, table_digest
from causalshift.keys import code_fingerprint, digest, file_digest
from causalshift.objectives.registry import BUILT_IN, objective_type
from causalshift.training.plan import Plan


@dataclass(frozen=True, eq=False)
class Treatment:
    """Changes to what a fit is shown. `key` must be a hash of all that they were made from.

    The tensors have a row for each source row: `sampling` [N] weighs the draw of training rows, and `offsets` [N, K]
    is added to the logits in the training loss. `edit(inputs, rows)` changes a batch and may use torch's random
    numbers, which are seeded for each step. `bias` [N, K] and `teacher()` [N, K] are handed to the objective.
    """

    key: str
    sampling: Tensor | None = None
    offsets: Tensor | None = None
    edit: Callable[[Tensor, Tensor], Tensor] | None = None
    bias: Tensor | None = None
    teacher: Callable[[], Tensor] | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    """`environments` is the environments stage's table for these rows, where `plan.train` needs it."""

    params: Params
    plan: Plan
    source: Source
    seed: int
    environments: pd.DataFrame | None = None
    treatment: Treatment | None = None

    @cached_property
    def groups(self) -> pd.Series:
        """Each source row's group under `train.groups`, by name."""
        rows = self.source.rows
        if self.environments is not None:
            rows = rows.assign(**{META + name: self.environments[name].to_numpy() for name in INFERRED})
        return group_names(rows, self.plan.train.groups)

    @cached_property
    def device(self) -> torch.device:
        return torch.device(self.params.run.device_type())

    @cached_property
    def key(self) -> str:
        names = [phase.objective.name for phase in self.plan.phases]
        plugged = any(objective_type(name) is not BUILT_IN.get(name) for name in names)
        return digest(
            code_fingerprint("causalshift.training.trainer"),
            [file_digest(Path(path)) for path in self.params.plugins] if plugged else None,
            self.plan.model_dump(mode="json"),
            self.source.spec(self.params.backbone, self.plan.network).trunk,
            self.source.key,
            self.seed,
            self.device.type,
            self.params.run.ranks,
            None if self.environments is None else table_digest(self.environments),
            self.treatment and self.treatment.key,
        )

    @property
    def folder(self) -> Path:
        """Where the finished fit lies in the work folder."""
        return work_path("fits", self.key)

    @property
    def previous(self) -> "Fit | None":
        """The fit that this one goes on from: the same, without its last phase."""
        count = len(self.plan.phases)
        return replace(self, plan=self.plan.first(count - 1)) if count > 1 else None
