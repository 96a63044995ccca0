"""A quick hash of the user's files, by which a stage that always runs tells DVC that they changed."""

import hashlib
import os
from pathlib import Path

from causalshift.config.data import DIGITS, PACS, DataOptions
from causalshift.data.readers.paths import existing


def source_signature(options: DataOptions) -> str:
    """A hash of the name, size and modification time of every file that `prepare` would read. No image is opened."""
    if options.source in (DIGITS, PACS) and not options.tests:
        return options.source
    summed = hashlib.sha256()
    for file in _files(options):
        summed.update(os.fsencode(f"{file}\0{_state(file)}\0"))
    return summed.hexdigest()[:24]


def _files(options: DataOptions) -> list[Path]:
    if options.generator:
        source = existing(options.source)
        return sorted(file for file in source.rglob("*") if file.is_file()) if source.is_dir() else [source]
    from causalshift.data.named_tests import list_test_set
    from causalshift.data.readers.sources import list_examples, text_tables

    if options.kind == "text":
        tests = [existing(test.source, f"data.tests.{name}") for name, test in options.tests.items()]
        return [file for source in (existing(options.source), *tests) for file in text_tables(source)]
    files = [] if options.source == PACS else list_examples(options).files
    return files + [file for name in options.tests for file in list_test_set(name, options).files]


def _state(file: Path) -> str:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return "unreadable"
    return f"{status.st_size} {status.st_mtime_ns}"
