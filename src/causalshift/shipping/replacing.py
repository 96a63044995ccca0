"""Put an export in its place. Of what is there, only files that an earlier export can vouch for are removed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from causalshift.errors import CausalShiftError
from causalshift.files import SCRATCH, atomic_folder, check_parents, remove
from causalshift.shipping.folder import BACKBONE, HEADER, MODEL, MONITOR, checksum, files_in, parse_header
from causalshift.words import some


def check_destination(folder: Path, force: bool) -> None:
    """Allow a new or empty folder and, with `force`, an earlier export."""
    check_parents(folder)
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise CausalShiftError(f"{folder} is a file. An export is a folder: name a new one.")
    if (folder / HEADER).is_file():
        earlier_files(folder)
        if not force:
            raise CausalShiftError(f"{folder} already holds an export. Name another folder, or add --force.")
    elif any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise CausalShiftError(f"{folder} holds other files and is not an export. Name a new or empty folder.")


def earlier_files(folder: Path) -> list[str]:
    """The files of the export in `folder`, all of them as it wrote them."""
    try:
        listed = parse_header(folder)[1].get("files")
    except CausalShiftError as error:
        raise CausalShiftError(f"{error} So {folder} cannot be replaced: name a new or empty folder.") from error
    if not isinstance(listed, dict):
        raise CausalShiftError(
            f"{folder / HEADER} does not list the export's files, so they cannot be told from yours. Delete that "
            "export, or name a new or empty folder."
        )
    own = [name for name in files_in(folder) if name in listed]
    _refuse(folder, [name for name in own if checksum(folder / name) != listed[name]], "was changed after the export")
    return own


@contextmanager
def writing(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes the export once the block succeeds. The user's other files there stay."""
    if not folder.is_dir():
        with atomic_folder(folder) as scratch:
            yield scratch
        return
    scratch = folder / f"{SCRATCH}export"
    remove(scratch)
    scratch.mkdir()
    try:
        yield scratch
        old, new = earlier_files(folder) if (folder / HEADER).exists() else [], files_in(scratch)
        taken = [name for name in new if os.path.lexists(folder / name) and name not in old]
        taken += [
            name for name in (MODEL, BACKBONE, MONITOR) if (scratch / name).is_dir() and (folder / name).is_file()
        ]
        _refuse(folder, taken, "is in the way, and no export wrote it")
        # In this order a kill leaves only files that the header there lists, so the next --force can go on.
        for name in old:
            (folder / name).unlink()
            with suppress(OSError):
                (folder / name).parent.rmdir()
        for name in (HEADER, *new):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(scratch / name, folder / name)
    finally:
        remove(scratch)


def _refuse(folder: Path, names: list[str], why: str) -> None:
    if names:
        raise CausalShiftError(
            f"In {folder}, {some(names)} {why}. Nothing was replaced. Move that, or name another folder."
        )
