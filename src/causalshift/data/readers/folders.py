"""The files under a folder, and which of them are images or masks."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from causalshift.data.examples import Examples, refuse_many_rows
from causalshift.data.names import encodable, fold
from causalshift.words import counted, some

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .ppm .pgm .pbm .pnm .jp2 .avif "  # noqa: SIM905
    ".heic .heif .dcm .dicom".split()
)
LITTER = frozenset(("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "$recycle.bin", "icon\r"))
MAYBE_MASKS = ("mask", "label", "labels", "seg", "segmentation", "gt")
_MASKS = re.compile(r"(.*[ _-])?(masks|annotations|segmentations|segmentation(class|object)|ground[ _-]?truths?)")
_MASK_FILE = re.compile(r"(.+)[ _.-](?:mask|seg|segmentation|gt)(?:[ _-]?\d+)?\.\w+", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*[ _-])?(images?|imgs?|batch|part|chunk|shard|fold|folder)[ _-]?\d+")
_CONTAINER = re.compile(r"(all[ _-]?|jpe?g[ _-]?)?(images?|imgs?|jpe?gs?|pngs?|pictures|photos|pics|files|data(set)?)")

Relative = tuple[str, ...]


def is_image(name: str) -> bool:
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def visible_files(folder: Path) -> list[Relative]:
    """The files under a folder, sorted, without hidden files and what operating systems leave. Links are followed."""
    files = []
    for file in _walk(folder, (), frozenset()):
        files.append(file)
        refuse_many_rows(len(files), folder)
    return sorted(files)


def _walk(folder: Path, inside: Relative, above: frozenset[Path]) -> Iterator[Relative]:
    real = folder.resolve()
    if real in above:  # a link back to a folder that holds it
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith((".", "~$")) or entry.name.lower() in LITTER:
                continue
            if entry.is_dir():
                yield from _walk(Path(entry.path), (*inside, entry.name), above | {real})
            elif entry.is_file() or not Path(entry.path).exists():  # a broken link is reported as unreadable
                yield (*inside, entry.name)


def read_loose(folder: Path, files: list[Relative]) -> Examples:
    """Every image, whatever folder it is in, with no label."""
    images = [file for file in files if is_image(file[-1])]
    rows = pd.DataFrame({"id": [encodable("/".join(file)) for file in images]}, dtype=str)
    examples = Examples.of_files(rows, [folder.joinpath(*file) for file in images], "image files")
    if others := ["/".join(file) for file in files if not is_image(file[-1])]:
        examples.notes.append(f"Left out {counted(len(others), 'file')} not named as an image: {some(others, 3)}.")
    return examples


def stem(name: str) -> str:
    return name[: name.rfind(".")] if is_image(name) else name


def is_container(name: str) -> bool:
    """Whether a folder's name says only that it holds images."""
    return bool(_CONTAINER.fullmatch(fold(name)))


def is_numbered(name: str) -> bool:
    """Whether it is one of several such, as batch0 and images_001 are."""
    return bool(_NUMBERED.fullmatch(fold(name)))


def masks_among(images: list[Relative]) -> set[Relative]:
    """Those in a folder such as `masks`, and those such as 1_mask.png beside 1.png.

    `mask` may be a class, so such a word counts only beside a container or a folder of the same names, and never
    beside `no_masks`.
    """
    children: dict[Relative, set[str]] = {}
    stems: dict[Relative, set[str]] = {}
    for image in images:
        stems.setdefault(image[:-1], set()).add(stem(image[-1]))
    for holder in stems:
        for depth, name in enumerate(holder):
            children.setdefault(holder[:depth], set()).add(name)
    folders = set()
    for parent, names in children.items():
        others = [name for name in names if not _MASKS.fullmatch(fold(name)) and fold(name) not in MAYBE_MASKS]
        if others and not any("mask" in fold(name) for name in others):
            sure = any(map(is_container, others))
            for name in names - set(others):
                own = stems.get((*parent, name))
                mirrors = own and any(own <= stems.get((*parent, other), set()) for other in others)
                folders |= {(*parent, name)} if sure or mirrors or _MASKS.fullmatch(fold(name)) else set()
    masks = {image for image in images if any(image[:depth] in folders for depth in range(1, len(image)))}
    if marked := {image: match[1] for image in images if (match := _MASK_FILE.fullmatch(image[-1]))}:
        masks |= {image for image, name in marked.items() if name in stems[image[:-1]]}
    return masks
