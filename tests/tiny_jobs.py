"""Cheap jobs. They import no torch, so that a Slurm job starts in a moment."""

import errno
import os
import signal
import time
from pathlib import Path

from causalshift.errors import CausalShiftError
from causalshift.execution.cache import cached


def act(name):
    """Do what the name says, unless a file `mended` exists. Work is kept as a fit's is, and noted in `calls`."""

    def make(_folder):
        with Path("calls").open("a") as calls:
            calls.write(f"{name}\n")
        if Path("mended").exists():
            return
        if name == "refuse":
            raise CausalShiftError("This job refuses.")
        if name == "crash":
            raise ValueError("a bug")
        if name == "fill":
            raise OSError(errno.ENOSPC, "No space left on device")
        if name == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if name.startswith(("hang", "hog")):
            _held = b"x" * (400_000_000 if name == "hog" else 0)
            time.sleep(300)

    cached(Path(".causalshift/acts", name), make)
    return name.upper()


def calls():
    return sorted(Path("calls").read_text().split()) if Path("calls").exists() else []


def surroundings(*_):
    return dict(os.environ)
