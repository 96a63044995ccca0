"""Whether a finished folder still holds what was put in it. A record beside it lists each file's size and hash."""

import json
from pathlib import Path

from causalshift.files import write_json
from causalshift.keys import file_digest

RECORD = ".contents"
# The one change that a finished folder may undergo: a fit that lost its search leaves this marker for its backbone.
THINNED, THINNED_FOLDER = "thinned", "backbone"


def record_contents(folder: Path, target: Path) -> None:
    """List the files of a `folder` that is about to become `target`."""
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    listed = {file.relative_to(folder).as_posix(): [file.stat().st_size, file_digest(file)] for file in files}
    write_json(target.with_suffix(RECORD), listed)


def is_intact(folder: Path) -> bool:
    """Only a file that was written after the record is read."""
    record = folder.with_suffix(RECORD)
    if not folder.is_dir():
        return False
    try:
        recorded, listed = record.stat().st_mtime_ns, json.loads(record.read_bytes())
        return all(_is_as_listed(folder, name, size, digest, recorded) for name, (size, digest) in listed.items())
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return False


def _is_as_listed(folder: Path, name: str, size: int, digest: str, recorded: int) -> bool:
    file = folder / name
    try:
        status = file.stat()
        return status.st_size == size and (status.st_mtime_ns <= recorded or file_digest(file) == digest)
    except (FileNotFoundError, NotADirectoryError):
        given_up = (above for above in Path(name).parents if above.name == THINNED_FOLDER)
        return any((folder / above.with_name(THINNED)).exists() for above in given_up)
