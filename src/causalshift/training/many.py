"""Train a stage's fits side by side."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from causalshift.config.params import Params
from causalshift.data.store import Split
from causalshift.environments.stored import read_environments
from causalshift.training.fit import Fit
from causalshift.training.inputs import load_source
from causalshift.training.jobs import run_jobs
from causalshift.training.plan import Plan
from causalshift.training.trainer import train


@dataclass(frozen=True, eq=False)
class Job:
    """A fit by name, small enough to send to a worker."""

    params: Params
    plan: Plan
    split: Split
    seed: int

    def fit(self) -> Fit:
        environments = read_environments(self.split, self.seed) if self.plan.train.needs_environments else None
        return Fit(self.params, self.plan, load_source(self.split), self.seed, environments)

    @cached_property
    def place(self) -> tuple[Split, int, Path]:
        """The split, the seed and the fit's folder, as `write_method` takes them."""
        return self.split, self.seed, self.fit().folder


def train_all(params: Params, jobs: Sequence[Job], title: str) -> None:
    """Train those that the work folder lacks, one split after another."""
    missing = [job for job in sorted(jobs, key=lambda job: job.split.name) if not job.place[2].is_dir()]
    if missing:
        importlib.import_module("causalshift.training.loop")  # once, before the workers are forked
    run_jobs(_train, [(job,) for job in missing], params, title)


def _train(job: Job) -> None:
    train(job.fit())
