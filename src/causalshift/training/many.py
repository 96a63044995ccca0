"""A fit by name, the candidates of a method's search, and training many side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from causalshift.config.params import Params
from causalshift.data.store import Split
from causalshift.environments.biases import read_bias
from causalshift.environments.stored import read_environments
from causalshift.training.debiasing import with_bias
from causalshift.training.draws import drawn
from causalshift.training.fit import Fit
from causalshift.training.inputs import Source, load_source
from causalshift.training.jobs import run_jobs
from causalshift.training.plan import Plan, chain_plan, method_plans
from causalshift.training.trainer import train


@dataclass(frozen=True, eq=False)
class Job:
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

    def fit(self) -> Fit:
        environments = read_environments(self.split, self.seed) if self.plan.train.needs_environments else None
        source = load_source(self.split)
        fit = Fit(self.params, self.plan, _without(source, self.left_out) if self.left_out else source, self.seed, environments)
        return with_bias(fit, read_bias(self.split, *self.plan.bias)) if self.plan.bias else fit

    @cached_property
    def folder(self) -> Path:
        return self.fit().folder

    def inner(self, domain: str) -> "Job":
        """The fit that tells how these settings do on a source domain that they did not see."""
        return replace(self, plan=self.plan.until(self.plan.train.steps), left_out=domain)


def _without(source: Source, domain: str) -> Source:
    trains = source.rows["part"] == "train"
    part = np.where(trains, np.where(source.rows["domain"] == domain, "val", "train"), "unused")
    return Source(source.split, source.rows.assign(part=part), source.inputs)


def candidates(params: Params, method: str, split: Split, seed: int, phases: int | None = None) -> list[Job]:
    """One for each draw and, under `compare`, each combination of the entry's grid. Any other name is the chain's."""
    jobs: dict[str, Job] = {}
    for draw in range(params.search.draws):
        changed, tried = drawn(params, seed, draw, method if method in params.compare else None)
        if method in params.compare:
            plans = method_plans(changed, method)
        else:
            plan = chain_plan(changed, params.ablation.get(method, params.chain))
            plans = [({}, plan.first(phases) if phases else plan)]
        for values, plan in plans:
            jobs.setdefault(plan.model_dump_json(), Job(params, plan, split, seed, method, draw, tried | values))
    return list(jobs.values())


def train_all(params: Params, jobs: Sequence[Job], title: str) -> None:
    """Train those that the work folder lacks, one split after another."""
    distinct = {job.folder: job for job in sorted(jobs, key=lambda job: job.split.name)}
    run_jobs(_train, [(job,) for folder, job in distinct.items() if not folder.is_dir()], params, title)


def _train(job: Job) -> None:
    train(job.fit())
