"""Worker processes on this machine. Each has an executor of its own, so a killed one costs only its own job."""

import multiprocessing
import os
import re
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

import torch
from loky import ProcessPoolExecutor, cpu_count
from loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from causalshift.config.run import RunOptions
from causalshift.execution.attempts import Failure, attempt
from causalshift.execution.interrupts import interrupts_held, release_interrupts
from causalshift.execution.memory import return_freed_memory
from causalshift.execution.runtime import Runtime, step_listeners

# Each worker holds its own copy of the inputs. `run.workers` can go higher.
MAX_AUTOMATIC_WORKERS = 8


def can_fork(device: str) -> bool:
    """A forked process starts with torch imported. macOS does not survive a fork, and nor does autograd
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
    function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], runtime: Runtime, show_steps: Callable[[int], object]
) -> Generator[tuple[int, Any], None, None]:
    """Yield each job's number and outcome as it ends. Closing the iterator kills the workers."""
    if (fork := can_fork(runtime.device)) and runtime.setup:
        runtime.setup()  # once for all that are forked
    context: Any = multiprocessing.get_context("fork" if fork else "spawn")
    steps = context.RawArray("q", min(worker_count(runtime.run), len(jobs)))

    def start(slot: int) -> ProcessPoolExecutor:
        given = runtime.setup, worker_gpus(runtime.run, slot), steps, slot
        return ProcessPoolExecutor(1, context=context, initializer=_set_up, initargs=given)

    workers, waiting = list(map(start, range(len(steps)))), deque(enumerate(jobs))
    busy: dict[int, tuple[int, Future[Any]]] = {}
    try:
        while waiting or busy:
            for slot, worker in enumerate(workers):
                if slot not in busy and waiting:
                    number, job = waiting.popleft()
                    with interrupts_held():  # the first job starts the process
                        busy[slot] = number, worker.submit(_attempt, function, job)
            wait([future for _, future in busy.values()], timeout=0.2, return_when=FIRST_COMPLETED)
            show_steps(sum(steps))
            for slot in [slot for slot, (_, future) in busy.items() if future.done()]:
                number, future = busy.pop(slot)
                if isinstance(death := future.exception(), TerminatedWorkerError):
                    workers[slot].shutdown()
                    workers[slot] = start(slot)
                    yield number, _failure(str(death))
                else:
                    yield number, future.result()
    finally:
        for slot, worker in enumerate(workers):
            worker.shutdown(kill_workers=slot in busy)


def _attempt(function: Callable[..., Any], job: tuple[Any, ...]) -> Any:
    outcome = attempt(function, job)
    return_freed_memory()
    return outcome


def _failure(message: str) -> Failure:
    codes = re.search(r"exit codes of the workers are {(.+)}", message)
    if codes and "SIGKILL" not in codes[1]:
        return Failure(f"A training process ended early, with {codes[1]}.")
    return Failure("A training process was killed, perhaps for want of memory. Lower run.workers.")


def _set_up(setup: Callable[[], object] | None, gpus: str | None, steps: Any, slot: int) -> None:
    def count() -> None:
        steps[slot] += 1

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent speaks for all
    release_interrupts()
    if gpus is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus  # read when CUDA is first used
    torch.set_num_threads(1)
    threadpool_limits(1)
    if setup:
        setup()
    step_listeners[:] = [count]
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    """After `kill -9` of a stage, its workers would otherwise wait for jobs for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
