"""A quick hash of the user's files, by which a stage that always runs tells DVC that they changed."""

import hashlib
import os
from pathlib import Path

from causalshift.config.data import DIGITS, PACS, DataOptions
from causalshift.data.paths import existing


def source_signature(options: DataOptions) -> str:
    """A hash of the name, size and modification time of every file that `prepare` would read. No image is opened."""
    if options.source in (DIGITS, PACS):
        return options.source
    source = existing(options.source)
    if options.generator:
        files = sorted(file for file in source.rglob("*") if file.is_file()) if source.is_dir() else [source]
    else:
        from causalshift.data.sources import list_examples

        files = list_examples(options).files
    summed = hashlib.sha256()
    for file in files:
        summed.update(os.fsencode(f"{file}\0{_state(file)}\0"))
    return summed.hexdigest()[:24]


def _state(file: Path) -> str:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return "unreadable"
    return f"{status.st_size} {status.st_mtime_ns}"
