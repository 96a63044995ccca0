"""Where work runs, where its results are kept, and who is told of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from causalshift.config.run import RunOptions
from causalshift.errors import notice
from causalshift.execution.cache import FOLDERS

# Whoever counts this process's training steps.
step_listeners: list[Callable[[], object]] = []


def count_step() -> None:
    for listener in step_listeners:
        listener()


@dataclass(frozen=True)
class Runtime:
    """What the core takes in place of a project. It is sent to workers with their jobs.

    `folder` is the work folder. `setup` makes a new process ready for jobs, which includes loading the `plugins`.
    `fast_bfloat16` says whether the machines that train have instructions for it; None is to ask this one.
    """

    folder: Path
    run: RunOptions = field(default_factory=RunOptions)
    plugins: tuple[str, ...] = ()
    setup: Callable[[], object] | None = None
    notify: Callable[[str], object] = notice
    on_step: Callable[[], object] = count_step
    fast_bfloat16: bool | None = None

    @property
    def device(self) -> str:
        return self.run.device_type()

    def path(self, kind: str, key: str) -> Path:
        assert kind in FOLDERS, "`clean` would not find it"
        return self.folder / kind / key


@contextmanager
def one_thread() -> Iterator[None]:
    """So that results do not depend on the number of cores. The caller's threads and random state are put back."""
    import torch
    from threadpoolctl import threadpool_limits

    threads, gpus = torch.get_num_threads(), range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), torch.random.fork_rng(devices=gpus):
            yield
    finally:
        torch.set_num_threads(threads)
