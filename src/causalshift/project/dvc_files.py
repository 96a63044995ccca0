"""Mend the two files that DVC rewrites in place, and that Ctrl-C, a kill or a full disk can leave cut short."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from dvc.utils.serialize import dumps_yaml, parse_yaml
from dvc.utils.strictyaml import validate

from causalshift.errors import notice
from causalshift.files import atomic_file, write_text

LOCK = Path("dvc.lock")
# Git ignores this folder.
LAST_WHOLE, AS_FOUND = Path(".dvc/tmp/dvc.lock.whole"), Path(".dvc/tmp/dvc.lock.cut")
# The paths that running DVC processes read and write.
IN_USE = Path(".dvc/tmp/rwlock")
_STAGE_START = re.compile(rb"^  [^\s-]", re.MULTILINE)


def mend_dvc_files(after_failure: bool = False) -> None:
    """Leave both readable, and keep a copy of dvc.lock from which to fill the next one that is cut.

    A cut between two lines can leave a valid file, so `after_failure` of a run it has to hold each stage of that copy.
    """
    if _in_use_is_cut() or _mended_lock(after_failure):
        from dvc.repo import Repo

        # They may look cut only because another DVC is writing them. If it keeps its lock, ours will say so.
        with suppress(DvcException), Repo(".") as repo, repo.lock:
            if _in_use_is_cut():
                IN_USE.unlink()
            if mended := _mended_lock(after_failure):
                _write(AS_FOUND, LOCK.read_bytes())
                write_text(LOCK.resolve(), dumps_yaml(mended))
                notice(f"{LOCK} was cut short, and has been mended. It is kept as it was found in {AS_FOUND}.")
    if (text := _read(LOCK)) != _read(LAST_WHOLE) and _parsed(text):
        _write(LAST_WHOLE, text)


def _in_use_is_cut() -> bool:
    try:
        json.loads(IN_USE.read_bytes())
    except FileNotFoundError:
        return False
    except ValueError:
        return True
    return False


def _mended_lock(after_failure: bool) -> dict[str, Any] | None:
    """The stages that dvc.lock holds in full, and the others as they last were. None unless it is cut short.

    An entry that is out of date does no harm: DVC compares its hashes, and then turns to its run cache.
    """
    text, earlier = _read(LOCK), _read(LAST_WHOLE)
    if not LOCK.is_file() or (text and text == earlier) or b"\n<<<<<<<" in b"\n" + text:
        return None
    found = _parsed(text) if text.endswith(b"\n") else None
    if found and not after_failure:
        return None
    last_whole = _parsed(earlier) or {"schema": "2.0"}
    if found and found.get("stages", {}).keys() >= last_whole.get("stages", {}).keys():
        return None
    starts = [match.start() for match in _STAGE_START.finditer(text)]
    head = _parsed(text[: starts[-1]]) if len(starts) > 1 else {}
    if head is None:  # the fault is not at its end, so it is the user's to see
        return None
    return last_whole | head | {"stages": last_whole.get("stages", {}) | head.get("stages", {})}


def _parsed(text: bytes) -> dict[str, Any] | None:
    """None where DVC would refuse it."""
    try:
        content = parse_yaml(text.decode(), LOCK)
        validate(content, COMPILED_LOCKFILE_SCHEMA)
    except (DvcException, ValueError):
        return None
    return content


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _write(path: Path, content: bytes) -> None:
    with atomic_file(path) as scratch:
        scratch.write_bytes(content)
