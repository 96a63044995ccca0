"""Run independent jobs on all cores or on Slurm. Each has one thread, so results do not depend on where it ran."""

import secrets
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, TypeVar

import torch
from pydantic import BaseModel
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from causalshift.config.params import Params
from causalshift.data.store.prepared import Split
from causalshift.errors import CausalShiftError
from causalshift.execution import pool, slurm
from causalshift.execution.attempts import Failure, attempt, describe_failures
from causalshift.execution.cache import work_path

Result = TypeVar("Result")


def count_step() -> None:
    """Tell the progress bar, if there is one, that a training step is done."""
    for listener in pool.on_step:
        listener()


def check_executor(params: Params) -> None:
    """Refuse a `run` section that cannot work here, and stop any Slurm jobs that a killed run of this project left.

    Those jobs read the prepared data, so they have to end before a stage replaces it.
    """
    run = params.run
    if run.executor == "slurm":
        slurm.check(run)
    elif run.device_type() == "cuda":
        if not torch.cuda.is_available():
            raise CausalShiftError("params.yaml: run.device is cuda, and torch finds no GPU.")
        if run.ranks > (gpus := torch.cuda.device_count()):
            raise CausalShiftError(
                f"params.yaml: run.ranks is {run.ranks}, each rank needs a GPU of its own, and torch finds {gpus}. "
                "Lower it, or set run.device to cpu."
            )
    slurm.stop_abandoned()


def run_jobs(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], params: Params, title: str
) -> list[Result]:
    """`function(*job)` for each job, in order. The function is one of a module's own, and the jobs can be pickled.

    A job that fails does not stop the others. Once all have ended, one error names each failure.
    """
    if not jobs:
        return []
    torch.set_num_threads(1)
    outcomes: list[Any] = [None] * len(jobs)
    with _Bar(title, len(jobs)) as bar, threadpool_limits(1), closing(_start(function, jobs, params, bar)) as ending:
        for number, outcome in ending:
            if isinstance(outcome, Failure):
                if outcome.of_machine and params.run.executor == "local":
                    raise CausalShiftError(outcome.cause)
                outcome = _with_log(outcome)
                if len(jobs) > 1:
                    bar.write(f"Failed: {_name(jobs[number], number, title)}: {outcome.cause}", file=sys.stderr)
            outcomes[number] = outcome
            bar.update()
    failed = [(_name(jobs[at], at, title), each) for at, each in enumerate(outcomes) if isinstance(each, Failure)]
    if failed:
        raise CausalShiftError(describe_failures(failed, len(jobs), title))
    return outcomes


class _Bar(tqdm):
    """Finished jobs, and beside them something that moves in between: training steps, or the state of Slurm's queue."""

    monitor_interval = 0

    def __init__(self, title: str, total: int) -> None:
        interval = 0.2 if sys.stderr.isatty() else 15
        super().__init__(desc=title, total=total, unit="fit", miniters=0, mininterval=interval, smoothing=0)

    def show(self, text: str) -> None:
        self.set_postfix_str(text, refresh=False)
        self.update(0)

    def show_steps(self, steps: int) -> None:
        self.show(f"{steps} steps" if steps else "")


def _start(
    function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], params: Params, bar: _Bar
) -> Generator[tuple[int, Any], None, None]:
    run = params.run
    if run.executor == "slurm" and not slurm.inside_job():
        return slurm.run_as_arrays(function, jobs, run, params.plugins, bar.show)
    if run.executor == "local" and min(pool.worker_count(run), len(jobs)) > 1:
        return pool.run_in_pool(function, jobs, run, params.plugins, bar.show_steps)
    return _run_here(function, jobs, bar)


def _run_here(
    function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], bar: _Bar
) -> Generator[tuple[int, Any], None, None]:
    steps = 0

    def count() -> None:
        nonlocal steps
        steps += 1
        bar.show_steps(steps)

    pool.on_step.append(count)
    try:
        for number, job in enumerate(jobs):
            yield number, attempt(function, job)
    finally:
        pool.on_step.remove(count)


def _name(job: tuple[Any, ...], number: int, title: str) -> str:
    match job:
        # pydantic gives every section of the parameters a __str__, which lists all its values.
        case (first, *_) if type(first).__str__ not in (object.__str__, BaseModel.__str__):
            return str(first)
        case (_, Split() as split, int() as seed, *_):
            return f"{title} (seed {seed}, held out: {split.name})"
    return f"{title}, job {number + 1}"


def _with_log(failure: Failure) -> Failure:
    """A local job prints to the terminal, so its log is only its traceback."""
    if failure.trace and not failure.log:
        with suppress(OSError):
            log = work_path("logs", f"{secrets.token_hex(12)}.log")
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text(failure.trace, encoding="utf-8", errors="backslashreplace")
            return replace(failure, log=log)
    return failure
