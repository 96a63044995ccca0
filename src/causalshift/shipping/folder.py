"""An export on disk. Nothing here imports torch.

export.json   format, classes, preprocessing, origin, and the SHA-256 of each weights file
README.md     the model card
model/        the trained network: model.json and model.safetensors
backbone/     the frozen backbone, when there is one
model.onnx    both as one graph, on request
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from causalshift.config.data import MAX_SIZE, Resize
from causalshift.data.names import some
from causalshift.data.splits import NO_HOLDOUT
from causalshift.errors import CausalShiftError
from causalshift.files import atomic_folder, file_digest, read_json, remove, write_json

FORMAT = 1
HEADER, CARD, MODEL, BACKBONE, ONNX = "export.json", "README.md", "model", "backbone", "model.onnx"
_OWN = (MODEL, BACKBONE, ONNX, f"{ONNX}.data", CARD, HEADER)
_SCRATCH = ".partial-export"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Preprocessing(_Record):
    """The arguments of `read_image`. Scaling and normalisation are inside the networks."""

    size: int = Field(ge=1, le=MAX_SIZE)
    resize: Resize


class Origin(_Record):
    """Which fit this is. With `refit`, the weights come from the same recipe trained again on all domains."""

    method: str
    holdout: str
    seed: int
    selection: str
    refit: bool

    def in_words(self) -> str:
        if self.refit:
            return f"{self.method} (seed {self.seed}, trained again on all domains)"
        held = "no domain" if self.holdout == NO_HOLDOUT else self.holdout
        return f"{self.method} (seed {self.seed}, {held} held out)"


class Header(_Record):
    """export.json. `columns` and `names` are the project's settings of those names, for reading similar manifests."""

    causalshift: str
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    backbone: str | None
    origin: Origin
    columns: dict[str, str] = {}
    names: dict[str, dict[str, str]] = {}


def write_header(folder: Path, header: Header) -> None:
    """Describe a folder whose weights are already in place."""
    write_json(folder / HEADER, {"format": FORMAT, **header.model_dump(), "sha256": _checksums(folder)})


def read_header(folder: Path) -> Header:
    """Read export.json, having checked that the weights are the ones it was written for."""
    if not (folder / HEADER).is_file():
        cause = f"it has no {HEADER}" if folder.is_dir() else "there is no such folder"
        raise CausalShiftError(f"{folder} is not an export: {cause}. `causalshift export DIR` makes one.")
    stored = read_json(folder / HEADER, FORMAT)
    try:
        header = Header.model_validate(stored)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        raise CausalShiftError(f"{folder / HEADER} is damaged: {key}: {fault['msg']}.") from error
    listed, found = stored.get("sha256"), _checksums(folder)
    if not isinstance(listed, dict):
        raise CausalShiftError(f"{folder / HEADER} is damaged: it lists no checksums.")
    if wrong := sorted(name for name in {*listed, *found} if listed.get(name) != found.get(name)):
        raise CausalShiftError(
            f"The export {folder} is damaged or incomplete: {some(wrong)} is missing or differs from what was "
            "exported. Copy the whole folder again."
        )
    return header


def _checksums(folder: Path) -> dict[str, str]:
    """Of the weights only: git may change the line endings of text, and the card is the user's to edit."""
    files = [file for part in (BACKBONE, MODEL) for file in sorted((folder / part).glob("[!.]*.safetensors"))]
    return {file.relative_to(folder).as_posix(): file_digest(file) for file in files}


def own_files(folder: Path) -> list[Path]:
    """The files that belong to the export, as against any that the user keeps beside them."""
    return [file for name in _OWN for file in (folder / name, *(folder / name).glob("*")) if file.is_file()]


def check_destination(folder: Path, force: bool) -> None:
    """Allow a new or empty folder and, with `force`, an earlier export. Nothing else is ever written over."""
    check_parents(folder)
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise CausalShiftError(f"{folder} is a file. An export is a folder: name a new one.")
    if (folder / HEADER).is_file():
        if not force:
            raise CausalShiftError(f"{folder} already holds an export. Name another folder, or add --force.")
    elif any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise CausalShiftError(f"{folder} holds other files and is not an export. Name a new or empty folder.")


def check_parents(path: Path) -> None:
    """Fail before the work, rather than after it, when `path` cannot be made."""
    nearest = next((parent for parent in path.absolute().parents if parent.exists()), path)
    if not nearest.is_dir():
        raise CausalShiftError(f"Cannot write {path}: {nearest} is a file.")
    if not path.is_dir() and not os.access(nearest, os.W_OK):
        raise CausalShiftError(f"Cannot write {path}: no permission to write in {nearest}.")


@contextmanager
def writing(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes the export once the block succeeds. The user's other files there stay."""
    if not folder.is_dir():
        with atomic_folder(folder) as scratch:
            yield scratch
        return
    scratch = folder / _SCRATCH
    remove(scratch)
    scratch.mkdir()
    try:
        yield scratch
        # The header goes last, so after a kill among these renames its checksums refuse the mixture.
        for name in _OWN:
            if name != HEADER:
                remove(folder / name)
            if (scratch / name).exists():
                os.replace(scratch / name, folder / name)
    finally:
        remove(scratch)
