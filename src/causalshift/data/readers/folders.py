"""Examples whose folders name their class, and perhaps their domain and part."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from causalshift.config.data import IGNORED_LEVEL, DataOptions
from causalshift.data.examples import Examples, Table, refuse_many_rows
from causalshift.data.names import PARTS, encodable, fold
from causalshift.data.readers.columns import MissingColumn, candidates, column_key, interpret
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

# HEIC and DICOM cannot be decoded. They are listed so that they are reported, not passed over.
IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .ppm .pgm .pbm .pnm .jp2 .avif .heic .heif .dcm".split()  # noqa: SIM905
)
LITTER = frozenset(("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "$recycle.bin", "icon\r"))
MOST_STRAYS = 0.05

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


def read_folders(folder: Path, files: list[Relative], options: DataOptions) -> Examples:
    """Images named by the folders above them. data.levels says what each level means; empty, it is worked out."""
    images = [file for file in files if is_image(file[-1])]
    levels = options.levels or _guess_levels(folder, {file[:-1] for file in images})
    if not {column_key(level) for level in levels} & set(candidates("label", options.columns)):
        raise MissingColumn(
            f"{folder} is read as folders with the levels {some(levels)}, and none of them is called "
            f"{options.columns.label or 'label'!r}. Set data.levels, or leave data.columns.label empty."
        )
    layout = "".join(f"<{'class' if level == 'label' else level}>/" for level in levels) + "<image>"
    strays = ["/".join(file) for file in images if len(file) <= len(levels)]
    if len(strays) == len(images) or sum("/" in stray for stray in strays) > max(3, MOST_STRAYS * len(images)):
        raise CausalShiftError(
            f"{folder} was read as {layout}, but that leaves {counted(len(strays), 'image')} in no class folder: "
            f"{some(strays, 3)}. Move them, or say what each level means with data.levels, such as [label]."
        )
    examples = read_loose(folder, [file for file in files if len(file) > len(levels) or not is_image(file[-1])])
    placed = [file for file in images if len(file) > len(levels)]
    cells = pd.DataFrame(level_columns(placed, levels), index=examples.rows["id"], dtype=str)
    rows, _ = interpret(Table(folder, cells, examples.notes), options)
    examples.rows = rows.reset_index(names="id")
    examples.layout, examples.columns = f"folders, as {layout}", list(cells)
    if strays:
        examples.notes.append(f"Left out {counted(len(strays), 'image')} in no class folder: {some(strays, 3)}.")
    if not options.levels and (deeper := ["/".join(file) for file in placed if len(file) > len(levels) + 1]):
        examples.notes.append(
            f"The folders were read as {layout}, with {counted(len(deeper), 'image')} further down counted in the "
            f"class above ({some(deeper, 1)}). Set data.levels if they mean something else."
        )
    return examples


def level_columns(files: list[Relative], levels: tuple[str, ...]) -> dict[str, list[str]]:
    """A column for each named level, of the folder that each file has there."""
    return {
        level: [encodable(file[depth]) for file in files]
        for depth, level in enumerate(levels)
        if level != IGNORED_LEVEL
    }


def _guess_levels(folder: Path, holders: set[Relative]) -> tuple[str, ...]:
    """Name the levels down to the usual depth of a folder of images. "_" is a level that says nothing."""
    depths = Counter(len(holder) for holder in holders if holder)
    if not depths:
        raise CausalShiftError(
            f"The images in {folder} have no labels. Put them in a folder for each class, or list them with their "
            "labels in a metadata.csv beside them."
        )
    depth = max(depths, key=lambda each: (depths[each], -each))
    deep = [holder for holder in holders if len(holder) >= depth]
    names = [{fold(holder[level]) for holder in deep} for level in range(depth)]
    levels = [IGNORED_LEVEL] * depth
    parts = [level for level in range(depth) if names[level] <= PARTS.keys()]
    if parts:
        levels[parts[0]] = "split"
    free = [level for level in range(depth) if levels[level] == IGNORED_LEVEL]
    if not free:
        raise CausalShiftError(
            f"The folders in {folder} name parts ({some(sorted(names[0]))}) and hold no class folders. Add those, or "
            "a metadata.csv. If these are the classes, set data.levels to [label]."
        )
    # A level with one name, such as an archive's top folder, says nothing unless no other can be the domain.
    for level in [level for level in free[:-1] if len(names[level]) == 1][::-1]:
        if len(free) > 2:
            free.remove(level)
    if len(free) > 1 and len(names[free[-1]]) == 1 and len(names[free[-2]]) > 1 and names[free[-1]] <= {"images"}:
        free.pop()
    for level, role in zip(free, ("domain", "label") if len(free) > 1 else ("label",), strict=False):
        levels[level] = role
    while levels[-1] == IGNORED_LEVEL:
        levels.pop()
    return tuple(levels)
