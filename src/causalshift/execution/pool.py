"""Worker processes on this machine. Unlike in the standard library's pools, a killed worker costs only its own job."""

import importlib
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import torch
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from causalshift.config.run import RunOptions
from causalshift.execution.attempts import Failure, attempt
from causalshift.objectives.registry import load_plugins

# Each worker holds its own copy of the inputs. `run.workers` can go higher.
MAX_AUTOMATIC_WORKERS = 8

on_step: list[Callable[[], object]] = []


def can_fork(device: str) -> bool:
    """A forked process starts with torch and Lightning imported. macOS does not survive a fork, and nor does autograd
    on a machine with a GPU, used or not.
    """
    return sys.platform == "linux" and device == "cpu" and not torch.cuda.device_count()


def worker_count(run: RunOptions) -> int:
    """`run.workers`, or as many as give each rank of each fit a GPU, or else a core, of its own."""
    if run.workers:
        return run.workers
    if run.device_type() == "cuda":
        return max(torch.cuda.device_count() // run.ranks, 1)
    return min(max(cpu_count() // run.ranks, 1), MAX_AUTOMATIC_WORKERS)


def worker_gpus(run: RunOptions, worker: int) -> str | None:
    """The worker's CUDA_VISIBLE_DEVICES: its share of the GPUs that this process sees, dealt out in turn."""
    count = torch.cuda.device_count() if run.device_type() == "cuda" else 0
    if not count:
        return None
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    return ",".join(names[(worker * run.ranks + rank) % count].strip() for rank in range(min(run.ranks, count)))


def run_in_pool(
    function: Callable[..., Any],
    jobs: Sequence[tuple[Any, ...]],
    run: RunOptions,
    plugins: Sequence[str],
    show_steps: Callable[[int], object],
) -> Generator[tuple[int, Any], None, None]:
    """Yield each job's number and outcome as it ends. Closing the iterator kills the workers."""
    if fork := can_fork(run.device_type()):
        importlib.import_module("causalshift.training.loop")
    context: Any = multiprocessing.get_context("fork" if fork else "spawn")
    waiting = deque(enumerate(jobs))
    workers = [_Worker(context, plugins, worker_gpus(run, place)) for place in range(min(worker_count(run), len(jobs)))]
    try:
        while True:
            for worker in workers:
                if worker.number is None and waiting:
                    worker.give(function, *waiting.popleft())
            busy = {worker.number: worker for worker in workers if worker.number is not None}
            if not busy:
                return
            wait([worker.pipe for worker in busy.values()], timeout=0.2)
            show_steps(sum(worker.steps.value for worker in workers))
            yield from ((number, worker.take()) for number, worker in busy.items() if worker.has_ended())
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    """A process that takes one job after another, and is started again if it has died."""

    pipe: Connection

    def __init__(self, context: Any, plugins: Sequence[str], gpus: str | None) -> None:
        self.context, self.plugins, self.gpus = context, plugins, gpus
        self.steps = context.RawValue("q", 0)
        self.process: Any = None
        self.number: int | None = None

    def give(self, function: Callable[..., Any], number: int, job: tuple[Any, ...]) -> None:
        if not (self.process and self.process.is_alive()):
            self.stop()
            self.pipe, far_end = self.context.Pipe()
            process = self.context.Process(target=_serve, args=(far_end, self.plugins, self.gpus, self.steps))
            process.start()
            self.process = process
            far_end.close()
        self.number = number
        with suppress(ConnectionError):  # `take` reports the death
            self.pipe.send((function, job))

    def has_ended(self) -> bool:
        # A fit's other ranks hold the pipe open, so a death does not always show in it.
        return self.pipe.poll() or not self.process.is_alive()

    def take(self) -> Any:
        self.number = None
        with suppress(EOFError, OSError):
            if self.pipe.poll():
                return self.pipe.recv()
        self.process.join()
        code = self.process.exitcode
        if code == -signal.SIGKILL:
            return Failure("A training process was killed, perhaps for want of memory. Lower run.workers.")
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
        return Failure(f"A training process ended early, with {how}.")

    def stop(self) -> None:
        if self.process:
            if self.number is None:
                with suppress(OSError):
                    self.pipe.send(None)
                self.process.join(timeout=5)
            self.process.kill()
            self.process.join()
            self.pipe.close()
            self.process = None


def _serve(pipe: Connection, plugins: Sequence[str], gpus: str | None, steps: Any) -> None:
    def count() -> None:
        steps.value += 1

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent speaks for all
    if gpus is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus  # read when CUDA is first used
    torch.set_num_threads(1)
    threadpool_limits(1)
    load_plugins(plugins)
    on_step[:] = [count]
    threading.Thread(target=_die_with_parent, daemon=True).start()
    while call := pipe.recv():
        pipe.send(attempt(*call))


def _die_with_parent() -> None:
    """After `kill -9` of a stage, its workers would otherwise wait for jobs for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
