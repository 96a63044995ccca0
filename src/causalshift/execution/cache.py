"""The work folder: finished pieces of work, each under a hash of all that went into it."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from causalshift.files import atomic_folder
from causalshift.stages import layout

Made = TypeVar("Made")


def once(make: Callable[[], Made]) -> Callable[[], Made]:
    """`make`, called at most once. Unlike with functools.cache, a closure can still be sent to another process."""
    made: list[Made] = []

    def get() -> Made:
        if not made:
            made.append(make())
        return made[0]

    return get


def work_path(kind: str, key: str) -> Path:
    return layout.work_folder() / kind / key


def cached(kind: str, key: str, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, made only if it is not there. A second process waits for the first."""
    target = work_path(kind, key)
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.is_dir():
                with atomic_folder(target) as folder:
                    make(folder)
    return target
