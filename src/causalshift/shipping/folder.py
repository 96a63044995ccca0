"""An export on disk. Nothing here imports torch.

export.json   format, classes, how inputs are read, origin, and the SHA-256 of the weights (`sha256`) and of all `files`
README.md     the model card
model/        the trained network: model.json and model.safetensors
backbone/     the pretrained backbone, frozen or tuned, when there is one; a text encoder's has its tokenizer
monitor/      sums over the labelled data, with which `causalshift monitor` compares new data
model.onnx    both as one graph, on request
"""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from causalshift.config.base import first_fault
from causalshift.config.data import Hints
from causalshift.data.splits import NO_HOLDOUT
from causalshift.errors import CausalShiftError
from causalshift.files import read_json, write_json
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.kinds.registry import KINDS
from causalshift.keys import file_digest
from causalshift.words import some

FORMAT = 4
HEADER, CARD, MODEL, BACKBONE, ONNX = "export.json", "README.md", "model", "backbone", "model.onnx"
MONITOR = "monitor"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Origin(_Record):
    """Which fit this is. With `refit`, the weights come from the same recipe trained again on all domains.

    `domains` are those that were held out. Earlier releases stored only the split's name, `holdout`.
    """

    method: str
    holdout: str
    seed: int
    selection: str
    refit: bool
    domains: tuple[str, ...] = ()

    @property
    def holds_out(self) -> bool:
        return bool(self.domains) or self.holdout != NO_HOLDOUT

    def in_words(self) -> str:
        if self.refit:
            return f"{self.method} (seed {self.seed}, trained again on all domains)"
        held = self.holdout if self.holds_out else "no domain"
        return f"{self.method} (seed {self.seed}, {held} held out)"


class Header(_Record):
    """export.json. `columns` and `names` are the project's settings of those names, for reading similar tables.

    `hints` are its threshold and patterns, and `merge` gathers those of its test sets.
    `kind` is stored under a key of its own, such as `preprocessing`.
    """

    causalshift: str
    classes: tuple[str, ...]
    kind: Kind = Field(exclude=True)
    backbone: str | None
    origin: Origin
    columns: dict[str, str] = {}
    names: dict[str, dict[str, str]] = {}
    merge: dict[str, tuple[str, ...]] = {}
    hints: Hints = Hints()


def write_header(folder: Path, header: Header) -> None:
    """Describe a folder whose other files are in place."""
    content = header.model_dump() | {"hints": header.hints.hints}
    content |= {header.kind.export_key: header.kind.record(), "sha256": _checksums(folder, header)}
    files = {name: checksum(folder / name) for name in files_in(folder)}
    write_json(folder / HEADER, {"format": FORMAT, **content, "files": files})


def parse_header(folder: Path) -> tuple[Header, dict[str, Any]]:
    """export.json as a header, and as it stands."""
    stored = read_json(folder / HEADER, FORMAT)
    if len(kinds := [kind for kind in KINDS if stored.get(kind.export_key)]) != 1:
        raise CausalShiftError(
            f"{folder / HEADER} is damaged: it needs one of {some(kind.export_key for kind in KINDS)}."
        )
    section = [kinds[0].export_key]
    try:
        kind, section = kinds[0].model_validate(stored[section[0]]), []
        header = Header.model_validate(stored | {"kind": kind})
    except ValidationError as error:
        raise CausalShiftError(f"{folder / HEADER} is damaged: {first_fault(error, *section)}.") from error
    if not isinstance(stored.get("sha256"), dict):
        raise CausalShiftError(f"{folder / HEADER} is damaged: it lists no checksums.")
    return header, stored


def read_header(folder: Path) -> Header:
    """Read export.json, having checked that the weights are the ones it was written for."""
    if not (folder / HEADER).is_file():
        cause = f"it has no {HEADER}" if folder.is_dir() else "there is no such folder"
        raise CausalShiftError(f"{folder} is not an export: {cause}. `causalshift export DIR` makes one.")
    header, stored = parse_header(folder)
    listed, found = stored["sha256"], _checksums(folder, header)
    if wrong := sorted(name for name in {*listed, *found} if listed.get(name) != found.get(name)):
        raise CausalShiftError(
            f"The export {folder} is damaged or incomplete: {some(wrong)} is missing or differs from what was "
            "exported. Copy the whole folder again."
        )
    return header


def check_monitored(folder: Path) -> None:
    """Refuse an export whose files for `monitor` are absent, or are not those that it was written with."""
    files = parse_header(folder)[1].get("files")
    listed = {
        name: own for name, own in (files if isinstance(files, dict) else {}).items() if name.startswith(f"{MONITOR}/")
    }
    if not listed:
        raise CausalShiftError(
            f"{folder} has nothing to compare new data with: an earlier release made it, or it had very few "
            "examples. It still predicts. To monitor it, export it again: run `causalshift export DIR --force` in its "
            "project, or fit and save the RobustClassifier again. With labelled data at hand, "
            "`causalshift audit LABELLED --model DIR --deployment DATA` makes the same check."
        )
    if wrong := [name for name in listed if not (folder / name).is_file() or checksum(folder / name) != listed[name]]:
        raise CausalShiftError(f"The export {folder} is damaged or incomplete: {some(wrong)} is missing or changed.")


def _checksums(folder: Path, header: Header) -> dict[str, str]:
    """Of the weights, and of a text encoder's other files: without its vocabulary a tokenizer may still load."""
    files = [file for part in (BACKBONE, MODEL) for file in sorted((folder / part).glob("[!.]*.safetensors"))]
    files += sorted((folder / BACKBONE).rglob("[!.]*")) if header.kind.reads_text else ()
    return {file.relative_to(folder).as_posix(): checksum(file) for file in files if file.is_file()}


def checksum(file: Path) -> str:
    """Git may change a text file's line endings."""
    if file.suffix in (".safetensors", ".onnx", ".data"):
        return file_digest(file)
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def files_in(folder: Path) -> list[str]:
    """The files that lie where an export's do, but for its header."""
    places = (folder / name for name in (MODEL, BACKBONE, MONITOR, ONNX, f"{ONNX}.data", CARD))
    files = (file for place in places for file in (place, *sorted(place.rglob("*"))) if file.is_file())
    return [file.relative_to(folder).as_posix() for file in files]
