"""Writes that either finish or leave nothing, and the versioned JSON that describes stored things."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from causalshift.errors import CausalShiftError

# No user's file has such a name, so what lies under one can be deleted.
SCRATCH = ".partial-causalshift-"


def home_folder() -> Path:
    """The project. `dvc exp run --temp` and `--queue` work in a copy, which has only what git tracks."""
    original = os.environ.get("DVC_EXP_NAME") and os.environ.get("DVC_ROOT")
    return Path(original) if original and not Path(original).samefile(".") else Path()


def located(name: str) -> Path:
    """A path that the user wrote: from here if it leads to anything, and otherwise from the project."""
    path = Path(name).expanduser()
    return path if path.exists() else home_folder() / path


def remove(path: Path) -> None:
    """Delete a file or folder if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def discard(folder: Path) -> None:
    """Delete a folder so that a kill cannot leave half of it under its own name."""
    remove(old := folder.with_name(f"{SCRATCH}old-{folder.name[-200:]}"))
    remove(folder.rename(old))


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a scratch path, with the target's suffix, that replaces `target` once the block succeeds.

    The scratch name is fixed, so the next attempt clears what a killed one left. One writer at a time.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f"{SCRATCH}new-{target.name[-200:]}")
    remove(scratch)
    old = target.with_name(f"{SCRATCH}old-{target.name[-200:]}")
    try:
        yield scratch
        remove(old)
        if scratch.is_dir() and os.path.lexists(target):
            os.replace(target, old)  # deleting takes time, and a kill would leave half a folder under its real name
        os.replace(scratch, target)
        remove(old)
    finally:
        remove(scratch)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `target` once the block succeeds."""
    with atomic_file(target) as scratch:
        scratch.mkdir()
        yield scratch


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: NaN is a fault here, a missing figure is None."""
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """Read a JSON object with a `format` key, refusing one that a later release wrote."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise CausalShiftError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise CausalShiftError(f"{path} was not written by causalshift: it has no format version.")
    if content["format"] > newest_format:
        raise CausalShiftError(
            f"{path} has format {content['format']}, and this release reads up to {newest_format}. Upgrade causalshift."
        )
    return content


def check_parents(path: Path) -> None:
    """Fail before the work, rather than after it, when `path` cannot be made."""
    nearest = next((parent for parent in path.absolute().parents if parent.exists()), path)
    if not nearest.is_dir():
        raise CausalShiftError(f"Cannot write {path}: {nearest} is a file.")
    if not path.is_dir() and not os.access(nearest, os.W_OK):
        raise CausalShiftError(f"Cannot write {path}: no permission to write in {nearest}.")


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def copy_folder(source: Path, target: Path, without: Iterable[str] = ()) -> None:
    """Contents alone: DVC may have made the files read-only, or links into its cache."""
    ignore = shutil.ignore_patterns(*without)
    shutil.copytree(source, target, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True)


def check_output(path: Path, flag: str, force: bool, inputs: Iterable[Path] = ()) -> None:
    """--force is for earlier output, so not even it lets a slip of the hand replace one of a command's `inputs`."""
    check_parents(path)
    if path.exists() and not path.is_file():
        raise CausalShiftError(f"{flag} {path} is a {'folder' if path.is_dir() else 'device'}. Name a file.")
    if path.exists() and any(os.path.isfile(file) and path.samefile(file) for file in inputs):  # noqa: PTH113
        raise CausalShiftError(f"{flag} {path} is one of the files that this command reads. Name another.")
    if os.path.lexists(path) and not force:
        raise CausalShiftError(f"{path} already exists. Name another file, or add --force.")
