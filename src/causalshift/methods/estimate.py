"""How long the fits that are left will take, from a few timed steps."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from causalshift.config.names import CAUSAL, INVARIANT
from causalshift.errors import CausalShiftError
from causalshift.execution.jobs import run_jobs
from causalshift.execution.pool import worker_count
from causalshift.execution.runtime import Runtime
from causalshift.inputs.source import Load
from causalshift.methods.candidates import Candidate, candidates, uncut_candidates
from causalshift.methods.method import Method
from causalshift.methods.plans import method_plans
from causalshift.methods.study import Study
from causalshift.training.fit import Fit
from causalshift.training.loop import FitModule
from causalshift.training.plan import Plan
from causalshift.words import counted

# A run of a small network with fewer steps takes minutes, and is not timed.
MANY_STEPS = 50_000
TIMED_STEPS = 3
# Raised where a detection or a bias is missing, or from other data.
NO_DETECTION = (OSError, ValueError, KeyError, CausalShiftError)


@dataclass
class Work:
    """Examples to train on, without and with the causal modules, and examples to validate."""

    fits: int = 0
    steps: int = 0
    plain: float = 0
    causal: float = 0
    validated: float = 0


def announce(methods: Sequence[Method], studies: Sequence[Study], seeds: Sequence[int], runtime: Runtime) -> None:
    """What will be cut is not known yet, so methods with a cut are left out."""
    methods = [method for method in methods if method.entry.cut == "off" and method.name != INVARIANT]
    work, run = work_left(methods, studies, seeds, runtime), runtime.run
    if work.steps < (1 if studies[0].source().inputs.heavy else MANY_STEPS):
        return
    fullest = max(methods, key=lambda method: method.name == CAUSAL)
    timed = [(method_plans(fullest)[0][1], studies[0].source, runtime)]
    plain, causal, validated = run_jobs(_seconds_an_example, timed, runtime, "timing")[0]
    seconds = work.plain * plain + work.causal * causal + work.validated * validated
    at_once = min(run.slurm.at_once if run.executor == "slurm" else worker_count(run), work.fits)
    runtime.notify(
        f"{counted(work.fits, 'fit')} and {work.steps:,} steps are left to train: about {in_words(seconds / at_once)} "
        f"with {at_once} at a time, from {TIMED_STEPS} timed steps. Any search for a shortcut, and any cut, come on "
        "top. A stopped run goes on where it was."
    )


def in_words(seconds: float) -> str:
    unit, length = next(
        each for each in (("day", 86400), ("hour", 3600), ("minute", 60)) if seconds >= 2 * each[1] or each[1] == 60
    )
    return counted(max(round(seconds / length), 1), unit)


def work_left(methods: Sequence[Method], studies: Sequence[Study], seeds: Sequence[int], runtime: Runtime) -> Work:
    """Phases that several fits share count once, and finished ones not at all."""
    work, seen, jobs = Work(), set(), []
    for study, method, seed in itertools.product(studies, methods, seeds):
        try:
            own = candidates(method, study, seed, runtime)
        except NO_DETECTION:
            own = uncut_candidates(method, study, seed, runtime)
        for job in own:
            jobs += [job, *(job.inner if "leave_one_out" in method.search.rules else ())]
    for job in jobs:
        fit, train, before = job.plain_fit(), job.plan.train, work.steps
        rows = len(fit.source.train)
        size = rows if train.batches == "full" else train.batch_size
        size *= fit.groups.nunique() if train.batches == "per_group" and not train.needs_environments else 1
        for count in range(len(job.plan.phases), 0, -1):
            part = replace(job, plan=job.plan.first(count))
            name, phase = (part.plan.model_dump_json(), job.study, job.seed, job.left_out), part.plan.phases[-1]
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


def _finished(job: Candidate) -> bool:
    try:
        return job.fitted.folder.is_dir()
    except NO_DETECTION:
        return False


def _seconds_an_example(plan: Plan, load: Load, runtime: Runtime) -> list[float]:
    found = []
    for each in (plan.under_erm(), plan):
        fit = Fit(each, load(), 0, runtime)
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
    return [seconds / runtime.run.ranks for seconds in (*found, validated)]
