"""How long the fits that are left will take, from a few timed steps."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from causalshift.config.params import Params
from causalshift.data.store.prepared import Split, read_splits
from causalshift.errors import CausalShiftError, notice
from causalshift.execution.jobs import run_jobs
from causalshift.execution.pool import worker_count
from causalshift.inputs.source import load_source
from causalshift.methods.candidates import Candidate, candidates
from causalshift.methods.choosing import inner_jobs
from causalshift.stages import layout
from causalshift.training.fit import Fit
from causalshift.training.plan import chain_plan
from causalshift.words import counted

# A run of a small network with fewer steps takes minutes, and is not timed.
MANY_STEPS = 50_000
TIMED_STEPS = 3


@dataclass
class Work:
    """Examples to train on, without and with the causal modules, and examples to validate."""

    fits: int = 0
    steps: int = 0
    plain: float = 0
    causal: float = 0
    validated: float = 0


def announce(params: Params) -> None:
    work = work_left(params)
    if work.steps < (1 if params.backbone.heavy else MANY_STEPS):
        return
    plain, causal, validated = run_jobs(
        _seconds_an_example, [(params, read_splits(layout.PREPARED)[0])], params, "timing"
    )[0]
    seconds = work.plain * plain + work.causal * causal + work.validated * validated
    at_once = min(params.run.slurm.at_once if params.run.executor == "slurm" else worker_count(params.run), work.fits)
    more = " The search for a shortcut, and any cut, come on top." if params.enable.environments else ""
    notice(
        f"{counted(work.fits, 'fit')} and {work.steps:,} steps are left to train: about {in_words(seconds / at_once)} "
        f"with {at_once} at a time, from {TIMED_STEPS} timed steps.{more} A stopped run goes on where it was."
    )


def in_words(seconds: float) -> str:
    unit, length = next(
        each for each in (("day", 86400), ("hour", 3600), ("minute", 60)) if seconds >= 2 * each[1] or each[1] == 60
    )
    return counted(max(round(seconds / length), 1), unit)


def work_left(params: Params) -> Work:
    """Phases that several fits share count once, and finished ones not at all."""
    work, seen = Work(), set()
    for job in _jobs(params):
        fit, train, before = job.plain_fit(), job.plan.train, work.steps
        rows = len(fit.source.train)
        size = rows if train.batches == "full" else train.batch_size
        size *= fit.groups.nunique() if train.batches == "per_group" and not train.needs_environments else 1
        for count in range(len(job.plan.phases), 0, -1):
            part = replace(job, plan=job.plan.first(count))
            name, phase = (part.plan.model_dump_json(), job.split, job.seed, job.left_out), part.plan.phases[-1]
            if name in seen or _finished(part):
                break
            seen.add(name)
            steps = phase.end - phase.start
            work.steps += steps
            work.causal += steps * min(size, rows) * bool(phase.modules.encoder)
            work.plain += steps * min(size, rows) * (not phase.modules.encoder)
            work.validated += max(steps * train.checks / train.steps, 1) * len(fit.source.val)
        work.fits += work.steps > before
    return work


def _jobs(params: Params) -> Iterator[Candidate]:
    for split in read_splits(layout.PREPARED):
        for method in (name for name in params.methods if name != "invariant"):
            for job in (job for seed in params.seeds for job in candidates(params, method, split, seed)):
                yield job
                yield from inner_jobs(job) if "leave_one_out" in params.search.rules else ()


def _finished(job: Candidate) -> bool:
    """A fit that waits for a stage that has yet to run has no key so far."""
    waits = (job.plan.train.needs_environments and not layout.ENVIRONMENTS.is_dir()) or (
        job.plan.bias and not layout.BIAS.is_dir()
    )
    try:
        return not waits and job.folder.is_dir()
    except (OSError, ValueError, CausalShiftError):  # that stage's outputs are from other parameters
        return False


def _seconds_an_example(params: Params, split: Split) -> tuple[float, float, float]:
    from causalshift.training.loop import FitModule

    found = []
    for modules in ((), params.chain):
        fit = Fit(params, chain_plan(params, modules), load_source(split), 0)
        module, times = FitModule(fit, fit.folder).train(), []
        for step in range(TIMED_STEPS + 1):
            start = time.perf_counter()
            module.training_step(step).backward()
            if fit.device.type == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        found.append(sorted(times[1:])[TIMED_STEPS // 2] / len(module.batches(0)))
    with torch.no_grad():
        inputs, start = module.batch(0)[1], time.perf_counter()
        module.encode(module.state.model.eval(), inputs)[1].cpu()
    validated = (time.perf_counter() - start) / len(inputs)
    del module, inputs
    torch.cuda.empty_cache()  # the workers will want this GPU
    return found[0] / params.run.ranks, found[1] / params.run.ranks, validated / params.run.ranks
