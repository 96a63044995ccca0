"""The work folder: finished pieces of work, each under the key of all that went into it."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from causalshift.files import SCRATCH, atomic_folder
from causalshift.keys import is_sealed

FOLDERS = ("fits", "cuts", "environments", "biases", "bias-tokens", "embeddings", "logs", "slurm")
_ENTRY = re.compile(
    rf"(?:{re.escape(SCRATCH)}(?:new|old)-|causalshift-[0-9a-f]{{8}}-)?(?P<key>[0-9a-f]{{24}}(?:[0-9a-f]{{8}})?)"
    r"(?:\.lock|\.checkpoint|\.log|\.sqlite(?:-journal)?)?"
)
# In formats 1 and 2 a key has no check digits, and these files name the key of the folder that they are in.
_RECORDS = ("fit.json", "cut.json", "finding.json")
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
    """The folder that `make` fills, made only if it is not there. A second process waits for the first."""
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.is_dir():
                with atomic_folder(target) as folder:
                    make(folder)
    return target


def own_entries(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each key and path in a work folder that is provably ours. The user's files may lie anywhere among them."""
    for entry in [entry for kind in FOLDERS for entry in (folder / kind).glob("*")]:
        if match := _ENTRY.fullmatch(entry.name):
            records = (entry / name for name in _RECORDS if (entry / name).is_file())
            named = f'key": "{entry.name}"'.encode()
            if is_sealed(match["key"]) or any(named in record.read_bytes() for record in records):
                yield match["key"], entry
