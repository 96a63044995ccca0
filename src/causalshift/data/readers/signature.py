"""A quick hash of the user's files, by which a stage that always runs tells DVC that they changed."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path


def signature(files: Iterable[Path]) -> str:
    """Of each file's name, size, times and identity on the disk, since a move keeps the rest. None is opened."""
    summed = hashlib.sha256()
    for file in files:
        summed.update(os.fsencode(f"{file}\0{_state(file)}\0"))
    return summed.hexdigest()[:24]


def _state(file: Path) -> str:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return "unreadable"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
