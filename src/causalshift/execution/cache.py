"""The work folder: finished pieces of work, each under the key of all that went into it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from causalshift.errors import notice
from causalshift.execution.intact import is_intact, record_contents
from causalshift.files import SCRATCH, atomic_folder, discard
from causalshift.keys import is_sealed

RESULTS = ("fits", "cuts", "environments", "biases", "bias-tokens", "embeddings")
FOLDERS = (*RESULTS, "logs", "slurm")
_ENTRY = re.compile(
    rf"(?:{re.escape(SCRATCH)}(?:new|old)-|causalshift-[0-9a-f]{{8}}-)?(?P<key>[0-9a-f]{{32}})"
    r"(?:\.lock|\.contents|\.checkpoint|\.log|\.sqlite(?:-journal)?)?"
)
Made = TypeVar("Made")


def once(make: Callable[[], Made]) -> Callable[[], Made]:
    """`make`, called at most once. Unlike with functools.cache, a closure can still be sent to another process."""
    made: list[Made] = []

    def get() -> Made:
        if not made:
            made.append(make())
        return made[0]

    return get


def cached(target: Path, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, made only if it is not there or is damaged. Other processes wait for the first."""
    if not is_intact(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            _discard_if_damaged(target)
            if not target.is_dir():
                with atomic_folder(target) as folder:
                    make(folder)
                    record_contents(folder, target)
    return target


def discard_damaged(work: Path) -> None:
    """Clear a work folder of damaged results and checkpoints, so that whatever is there counts as done."""
    for key, entry in own_entries(work, RESULTS):
        # A locked entry is being made, and in a shared folder it may be another user's.
        with suppress(Timeout, PermissionError):
            if entry.name in (key, f"{key}.checkpoint") and _is_damaged(entry):
                with FileLock(entry.with_suffix(".lock"), timeout=0):
                    _discard_if_damaged(entry)


def _discard_if_damaged(entry: Path) -> None:
    if _is_damaged(entry):
        notice(f"{entry} is damaged, so it will be made again.")
        discard(entry)


def _is_damaged(entry: Path) -> bool:
    if entry.suffix != ".checkpoint":
        return entry.exists() and not is_intact(entry)
    try:
        with safe_open(entry, "numpy"):  # which checks the file's length against its header
            return False
    except FileNotFoundError:
        return False
    except SafetensorError:
        return True


def own_entries(folder: Path, kinds: Sequence[str] = FOLDERS) -> Iterator[tuple[str, Path]]:
    """Each key and path in a work folder that is provably ours. The user's files may lie anywhere among them."""
    for entry in [entry for kind in kinds for entry in (folder / kind).glob("*")]:
        match = _ENTRY.fullmatch(entry.name)
        if match and is_sealed(match["key"]):
            yield match["key"], entry
