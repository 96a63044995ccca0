"""An export on disk. Nothing here imports torch.

export.json   format, classes, preprocessing or text, origin, and the SHA-256 of each weights file
README.md     the model card
model/        the trained network: model.json and model.safetensors
backbone/     the pretrained backbone, frozen or tuned, when there is one; a text encoder's has its tokenizer
model.onnx    both as one graph, on request
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from causalshift.config.data import MAX_SIZE, Resize
from causalshift.data.splits import NO_HOLDOUT
from causalshift.errors import CausalShiftError
from causalshift.files import atomic_folder, check_parents, read_json, remove, write_json
from causalshift.keys import file_digest
from causalshift.words import some

# Each export gets the oldest format that can describe it, so that earlier releases read all that they can.
IMAGE_FORMAT, TEXT_FORMAT = 1, 2
HEADER, CARD, MODEL, BACKBONE, ONNX = "export.json", "README.md", "model", "backbone", "model.onnx"
_OWN = (MODEL, BACKBONE, ONNX, f"{ONNX}.data", CARD, HEADER)
_SCRATCH = ".partial-export"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Preprocessing(_Record):
    """The arguments of `read_image`. Scaling and normalisation are inside the networks."""

    size: int = Field(ge=1, le=MAX_SIZE)
    resize: Resize


class TextInputs(_Record):
    """The project's names for its text or its pair's two texts, and the length at which the tokenizer cuts them."""

    fields: tuple[str, ...] = Field(min_length=1, max_length=2)
    max_tokens: int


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
    """export.json. `columns` and `names` are the project's settings of those names, for reading similar tables.

    `merge` gathers those of the project's test sets. A model has `preprocessing` for images, or else `text`.
    """

    causalshift: str
    classes: tuple[str, ...]
    preprocessing: Preprocessing | None = None
    text: TextInputs | None = None
    backbone: str | None
    origin: Origin
    columns: dict[str, str] = {}
    names: dict[str, dict[str, str]] = {}
    merge: dict[str, tuple[str, ...]] = {}

    @model_validator(mode="after")
    def _one_kind_of_input(self) -> "Header":
        if (self.preprocessing is None) == (self.text is None):
            raise ValueError("it needs either preprocessing or text")
        return self

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns of text that the model reads; none for a model of images."""
        return self.text.fields if self.text else ()

    @property
    def noun(self) -> str:
        """What one input is called."""
        return ("image", "text", "pair")[len(self.fields)]

    @property
    def pictures(self) -> Preprocessing:
        """How images are read, for work that only a model of images can do."""
        if self.preprocessing is None:
            raise CausalShiftError("This model reads text, not images.")
        return self.preprocessing


def write_header(folder: Path, header: Header) -> None:
    """Describe a folder whose weights are already in place."""
    content = header.model_dump(exclude={key for key in ("preprocessing", "text", "merge") if not getattr(header, key)})
    version = TEXT_FORMAT if header.text else IMAGE_FORMAT
    write_json(folder / HEADER, {"format": version, **content, "sha256": _checksums(folder, header)})


def read_header(folder: Path) -> Header:
    """Read export.json, having checked that the weights are the ones it was written for."""
    if not (folder / HEADER).is_file():
        cause = f"it has no {HEADER}" if folder.is_dir() else "there is no such folder"
        raise CausalShiftError(f"{folder} is not an export: {cause}. `causalshift export DIR` makes one.")
    stored = read_json(folder / HEADER, TEXT_FORMAT)
    try:
        header = Header.model_validate(stored)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "its content"
        raise CausalShiftError(f"{folder / HEADER} is damaged: {key}: {fault['msg']}.") from error
    listed, found = stored.get("sha256"), _checksums(folder, header)
    if not isinstance(listed, dict):
        raise CausalShiftError(f"{folder / HEADER} is damaged: it lists no checksums.")
    if wrong := sorted(name for name in {*listed, *found} if listed.get(name) != found.get(name)):
        raise CausalShiftError(
            f"The export {folder} is damaged or incomplete: {some(wrong)} is missing or differs from what was "
            "exported. Copy the whole folder again."
        )
    return header


def _checksums(folder: Path, header: Header) -> dict[str, str]:
    """Of the weights and a text encoder's other files, whose line endings git may change. The card is the user's."""
    files = [file for part in (BACKBONE, MODEL) for file in sorted((folder / part).glob("[!.]*.safetensors"))]
    sums = {file: file_digest(file) for file in files}
    # Without its vocabulary a tokenizer may still load, and read every word as unknown.
    for file in sorted((folder / BACKBONE).rglob("[!.]*")) if header.text else ():
        if file.is_file() and file not in sums:
            sums[file] = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    return {file.relative_to(folder).as_posix(): value for file, value in sums.items()}


def own_files(folder: Path) -> list[Path]:
    """The files that belong to the export, as against any that the user keeps beside them."""
    return [file for name in _OWN for file in (folder / name, *(folder / name).rglob("*")) if file.is_file()]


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
