"""What a method trains, as plain data: a step budget cut into phases, each with its objective and modules."""

import math
from typing import Any

from causalshift.config.base import Options
from causalshift.config.causal import SEARCH_SHARE, ModuleOptions
from causalshift.config.search import SwadOptions
from causalshift.config.training import NetworkOptions, TrainOptions
from causalshift.objectives.registry import objective_type

# What a short fit changes in `train`.
PLAIN = {"checks": 1, "select": "last", "batches": "plain", "groups": ("domain",)}


class Span(Options):
    """The steps from `start` up to but not including `end`."""

    start: int
    end: int

    def progress(self, step: int) -> float:
        return (step - self.start) / (self.end - self.start)


class PlannedObjective(Span):
    name: str
    options: dict[str, Any]


class Phase(Span):
    """Steps under one loss. `graph_search` is the dag stage's span, from the phase in which the graph joins.

    One that is `cut_short` keeps its last checkpoint, whatever the rule.
    """

    objective: PlannedObjective
    modules: ModuleOptions = ModuleOptions()
    graph_search: Span | None = None
    cut_short: bool = False


class Plan(Options):
    """Two plans that begin with the same phases share that training.

    With `swad` an average is kept. `bias` names a bias and its model, or None for the chosen one. A fit that is
    `scores_only` stores its checks and no weights.
    """

    network: NetworkOptions
    train: TrainOptions
    phases: tuple[Phase, ...]
    swad: SwadOptions | None = None
    bias: tuple[str, str | None] | None = None
    scores_only: bool = False

    def first(self, phases: int | None) -> "Plan":
        return self.model_copy(update={"phases": self.phases[:phases]})

    def until(self, step: int) -> "Plan":
        """The same training, stopped after so many steps, which keeps its last checkpoint."""
        *earlier, last = (each for each in self.phases if each.start < step)
        return self.model_copy(update={"phases": (*earlier, last.model_copy(update={"end": step, "cut_short": True}))})

    def for_scores(self) -> "Plan":
        """The same training, of which only the accuracy at each check is wanted."""
        train = self.train.model_copy(update={"select": "last"})
        return self.model_copy(update={"train": train, "swad": None, "scores_only": True})

    def under_erm(self) -> "Plan":
        """Plain training of the same network."""
        return erm_plan(self.network, self.train).model_copy(update={"swad": self.swad})

    @property
    def whole(self) -> bool:
        """Whether it spends the whole budget."""
        return self.phases[-1].end == self.train.steps

    @property
    def final_loss_from(self) -> int:
        """The step from which the loss has all its terms."""
        last = self.phases[-1]
        return min(
            each.start for each in self.phases if (each.objective, each.modules) == (last.objective, last.modules)
        )

    def checks_after(self, step: int) -> bool:
        """Whether a check follows this step of the last phase.

        Earlier checkpoints cannot be chosen once a causal module joins, so all of `train.checks` are spread over
        the steps that are left. A graph over the latents joins when it freezes.
        """
        last, start = self.phases[-1], 0
        if last.modules.encoder:
            start = min(each.start for each in self.phases if each.modules == last.modules)
        if (search := last.graph_search) and not last.modules.on_factors:
            frozen = search.start + math.ceil(SEARCH_SHARE * (search.end - search.start))
            start = max(start, frozen) if step >= frozen else 0
        checks, left = self.train.checks, self.train.steps - start
        return (step + 1 - start) * checks // left > (step - start) * checks // left

    @property
    def marks_shortcuts(self) -> bool:
        """Whether it has a graph over factors, in which the detector's findings are marked."""
        modules = self.phases[-1].modules
        return modules.on_factors and modules.dag is not None

    @property
    def compares_groups(self) -> bool:
        return any(objective_type(phase.objective.name).compares_groups for phase in self.phases)


def erm_plan(network: NetworkOptions, train: TrainOptions, **changes: Any) -> Plan:
    """Plain training, with some `changes` to `train`."""
    train = train.model_copy(update=changes)
    erm = PlannedObjective(name="erm", options={}, start=0, end=train.steps)
    return Plan(network=network, train=train, phases=(Phase(start=0, end=erm.end, objective=erm),))
