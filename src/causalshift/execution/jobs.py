"""Run independent jobs on all cores or on Slurm. Each has one thread, so results do not depend on where it ran."""

import secrets
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any, TypeVar

import torch
from tqdm import tqdm

from causalshift.errors import CausalShiftError
from causalshift.execution import pool, slurm
from causalshift.execution.attempts import Failure, attempt, describe_failures
from causalshift.execution.runtime import Runtime, one_thread, step_listeners
from causalshift.keys import sealed

Result = TypeVar("Result")


def check_executor(runtime: Runtime) -> None:
    """Refuse a `run` section that cannot work here, and stop any Slurm jobs that a killed run of this project left.

    Those jobs read the prepared data, so they have to end before a stage replaces it.
    """
    run = runtime.run
    if run.executor == "slurm":
        slurm.check(runtime)
    elif run.device_type() == "cuda":
        if not torch.cuda.is_available():
            raise CausalShiftError("params.yaml: run.device is cuda, and torch finds no GPU.")
        if run.ranks > (gpus := torch.cuda.device_count()):
            raise CausalShiftError(
                f"params.yaml: run.ranks is {run.ranks}, each rank needs a GPU of its own, and torch finds {gpus}. "
                "Lower it, or set run.device to cpu."
            )
    slurm.stop_abandoned(runtime)


def run_jobs(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    runtime: Runtime,
    title: str,
    names: Iterable[object] = (),
) -> list[Result]:
    """`function(*job)` for each job, in order. Both may be pickled, closures included.

    A job that fails does not stop the others. Once all have ended, one error names each failure.
    """
    if not jobs:
        return []
    called = list(map(str, names)) or [f"{title}, job {number}" for number in range(1, len(jobs) + 1)]
    outcomes: list[Any] = [None] * len(jobs)
    with _Bar(title, len(jobs)) as bar, one_thread(), closing(_start(function, jobs, runtime, bar)) as ending:
        for number, outcome in ending:
            if isinstance(outcome, Failure):
                if outcome.of_machine and runtime.run.executor == "local":
                    raise CausalShiftError(outcome.cause)
                outcome = _with_log(outcome, runtime)
                if len(jobs) > 1:
                    bar.write(f"Failed: {called[number]}: {outcome.cause}", file=sys.stderr)
            outcomes[number] = outcome
            bar.update()
    failed = [(name, each) for name, each in zip(called, outcomes, strict=True) if isinstance(each, Failure)]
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
    function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], runtime: Runtime, bar: _Bar
) -> Generator[tuple[int, Any], None, None]:
    run = runtime.run
    if run.executor == "slurm" and not slurm.inside_job():
        return slurm.run_as_arrays(function, jobs, runtime, bar.show)
    if run.executor == "local" and min(pool.worker_count(run), len(jobs)) > 1:
        return pool.run_in_pool(function, jobs, runtime, bar.show_steps)
    return _run_here(function, jobs, bar)


def _run_here(
    function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], bar: _Bar
) -> Generator[tuple[int, Any], None, None]:
    steps = 0

    def count() -> None:
        nonlocal steps
        steps += 1
        bar.show_steps(steps)

    step_listeners.append(count)
    try:
        for number, job in enumerate(jobs):
            yield number, attempt(function, job)
    finally:
        step_listeners.remove(count)


def _with_log(failure: Failure, runtime: Runtime) -> Failure:
    """A local job prints to the terminal, so its log is only its traceback."""
    if failure.trace and not failure.log:
        with suppress(OSError):
            log = runtime.path("logs", f"{sealed(secrets.token_hex(12))}.log")
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_text(failure.trace, encoding="utf-8", errors="backslashreplace")
            return replace(failure, log=log)
    return failure
