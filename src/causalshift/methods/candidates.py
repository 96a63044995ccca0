"""A fit by name, the candidates of a method's search, and training many side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from causalshift.bias.debiasing import with_bias
from causalshift.config.params import Params
from causalshift.data.store.prepared import Split
from causalshift.execution.jobs import run_jobs
from causalshift.inputs.source import Source, load_source
from causalshift.methods.random_search import candidate_plans
from causalshift.stages.artifacts.biases import read_bias
from causalshift.stages.artifacts.environments import read_environments
from causalshift.training.fit import Fit
from causalshift.training.plan import Plan
from causalshift.training.trainer import train


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fit by name, small enough to send to a worker. With `left_out`, that source domain only validates."""

    params: Params
    plan: Plan
    split: Split
    seed: int
    method: str = "a fit"
    draw: int = 0
    tried: dict[str, Any] = field(default_factory=dict)
    left_out: str | None = None

    def __str__(self) -> str:
        more = f", draw {self.draw}" * bool(self.draw) + f", validated on {self.left_out}" * bool(self.left_out)
        return f"{self.method} (held out: {self.split.name}, seed {self.seed}{more})"

    def plain_fit(self) -> Fit:
        """The fit without what it reads from the stages beside the chain."""
        source = load_source(self.split)
        return Fit(self.params, self.plan, _without(source, self.left_out) if self.left_out else source, self.seed)

    def fit(self) -> Fit:
        environments = read_environments(self.split, self.seed) if self.plan.train.needs_environments else None
        fit = replace(self.plain_fit(), environments=environments)
        return with_bias(fit, read_bias(self.split, *self.plan.bias)) if self.plan.bias else fit

    @cached_property
    def folder(self) -> Path:
        return self.fit().folder

    def inner(self, domain: str) -> "Candidate":
        """The fit that tells how these settings do on a source domain that they did not see."""
        return replace(self, plan=self.plan.for_scores(), left_out=domain)


@lru_cache(maxsize=8)
def _without(source: Source, domain: str) -> Source:
    trains = source.rows["part"] == "train"
    part = np.where(trains, np.where(source.rows["domain"] == domain, "val", "train"), "unused")
    return Source(source.split, source.rows.assign(part=part), source.inputs)


def candidates(params: Params, method: str, split: Split, seed: int, phases: int | None = None) -> list[Candidate]:
    """The fits among which a method chooses, or the first `phases` of each."""
    return [
        Candidate(params, plan.first(phases) if phases else plan, split, seed, method, draw, tried)
        for draw, tried, plan in candidate_plans(params, method, seed)
    ]


def train_all(params: Params, jobs: Sequence[Candidate], title: str) -> None:
    """Train those that the work folder lacks, one split after another."""
    distinct = {job.folder: job for job in sorted(jobs, key=lambda job: job.split.name)}
    run_jobs(_train, [(job,) for folder, job in distinct.items() if not folder.is_dir()], params, title)


def _train(job: Candidate) -> None:
    train(job.fit())
