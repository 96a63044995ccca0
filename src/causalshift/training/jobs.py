"""Run independent jobs on all cores. Each has one thread, so results do not depend on the number of workers."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import torch
from joblib import cpu_count
from tqdm import tqdm

from causalshift.config.params import Params
from causalshift.errors import CausalShiftError
from causalshift.objectives.registry import load_plugins

Result = TypeVar("Result")

# Each worker holds its own copy of the inputs. `run.workers` can go higher.
MAX_AUTOMATIC_WORKERS = 8

_on_step: list[Callable[[], object]] = []


def count_step() -> None:
    """Tell the progress bar, if there is one, that a training step is done."""
    for listener in _on_step:
        listener()


def run_jobs(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], params: Params, title: str
) -> list[Result]:
    """`function(*job)` for each job, in order. The function is one of a module's own, and the jobs can be pickled."""
    if not jobs:
        return []
    torch.set_num_threads(1)
    on_gpu = params.run.device != "cpu" and torch.cuda.device_count() > 0
    workers = min(params.run.workers or (1 if on_gpu else min(cpu_count(), MAX_AUTOMATIC_WORKERS)), len(jobs))
    # A forked worker starts with torch and Lightning imported. CUDA and macOS do not survive a fork.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" and not on_gpu else "spawn")
    steps = context.RawValue("q", 0)
    with _Bar(title, len(jobs), steps) as bar:
        if workers == 1:
            return _run_here(function, jobs, bar)
        pool = ProcessPoolExecutor(workers, context, _start_worker, (params.plugins, steps))
        try:
            return _collect([pool.submit(function, *job) for job in jobs], bar)
        except BrokenProcessPool as error:
            raise CausalShiftError(
                "A training process was killed, perhaps for want of memory. Lower run.workers and run the command "
                "again; finished work is kept."
            ) from error
        finally:
            if sys.exc_info()[0]:
                for worker in multiprocessing.active_children():
                    worker.kill()
            pool.shutdown(cancel_futures=True)


class _Bar(tqdm):
    """Finished jobs, and beside them a count of training steps that moves in between."""

    monitor_interval = 0

    def __init__(self, title: str, total: int, steps: Any) -> None:
        self.steps = steps
        interval = 0.2 if sys.stderr.isatty() else 15
        super().__init__(desc=title, total=total, unit="fit", miniters=0, mininterval=interval, smoothing=0)

    def show(self, finished: int = 0) -> None:
        self.set_postfix_str(f"{self.steps.value} steps" if self.steps.value else "", refresh=False)
        self.update(finished)


def _run_here(function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], bar: _Bar) -> list[Result]:
    _on_step[:] = [lambda: _add_one(bar.steps), bar.show]
    try:
        results = []
        for job in jobs:
            results.append(function(*job))
            bar.show(1)
        return results
    finally:
        _on_step.clear()


def _collect(futures: list[Future[Result]], bar: _Bar) -> list[Result]:
    waiting = set(futures)
    while waiting:
        finished, waiting = wait(waiting, timeout=0.2, return_when=FIRST_EXCEPTION)
        for future in finished:
            future.result()
        bar.show(len(finished))
    return [future.result() for future in futures]


def _add_one(steps: Any) -> None:
    steps.value += 1


def _start_worker(plugins: Sequence[str], steps: Any) -> None:
    torch.set_num_threads(1)
    load_plugins(plugins)
    _on_step[:] = [lambda: _add_one(steps)]
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    """After `kill -9` of a stage, its workers would otherwise wait for jobs for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
