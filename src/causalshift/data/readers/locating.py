"""Find the files that a table names, even in another letter case, or without their folder or suffix."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

import pandas as pd

from causalshift.data.names import code, fold, part_of
from causalshift.data.readers.folders import Relative, is_image, masks_among, stem, visible_files
from causalshift.errors import CausalShiftError

# For a quick look beside a table.
MOST_ENTRIES, MOST_FOLDERS, FIRST_ROWS = 2000, 50, 3


def part_in_path(file: Relative) -> str | None:
    return next((part for name in file[:-1] if (part := _part(name))), None)


@cache
def _part(name: str) -> str | None:
    return part_of(name)[1]


class Finder:
    """The images under `root`, which is walked only if a path does not lead to its file as it is written."""

    def __init__(self, root: Path, files: list[Relative] | None = None) -> None:
        self.root, self._files = root, files

    @cached_property
    def images(self) -> list[Relative]:
        try:
            files = visible_files(self.root) if self._files is None else self._files
        except (PermissionError, NotADirectoryError):
            return []
        images = [file for file in files if is_image(file[-1])]
        masks = masks_among(images)
        return [image for image in images if image not in masks]

    @cached_property
    def _by_stem(self) -> dict[str, list[Relative]]:
        found: dict[str, list[Relative]] = {}
        for image in self.images:
            found.setdefault(_key(image[-1]), []).append(image)
        return found

    def matches(self, written: str) -> list[Relative]:
        """The images of that name, whose folders end as its own do."""
        *folders, name = [part for part in re.split(r"[/\\]", written) if part not in ("", ".")] or [""]
        found = [
            image
            for image in ([] if "://" in written else self._by_stem.get(_key(name), []))
            if all(fold(own) == fold(other) for own, other in zip(image[-2::-1], folders[::-1], strict=False))
        ]
        return [image for image in found if fold(name) in (fold(image[-1]), fold(stem(image[-1])))] or found

    def locate(self, written: Sequence[str], parts: Sequence[str | None], start: Path, table: Path) -> list[str | None]:
        """Each file's path from the root, or None. Paths begin at `start`, and each row may belong to a part."""
        if any("\0" in name for name in written):
            raise CausalShiftError(f"{table} has a path with a null character. Save it as CSV UTF-8.")
        found, near = _as_written(written, start), Path(os.path.relpath(start.resolve(), self.root.resolve())).parts
        if near:
            found = [
                name and Path(os.path.relpath(start.resolve() / name, self.root.resolve())).as_posix() for name in found
            ]
        # Where most are as written, the others are missing, and an image of the same name elsewhere is another.
        if 2 * found.count(None) <= len(found):
            return found
        for place in (place for place, name in enumerate(found) if name is None):
            images = self.matches(written[place])
            images = [image for image in images if image[: len(near)] == near] or images
            if len(images) > 1:
                same = [image for image in images if part_in_path(image) == (parts[place] or "train")]
                images = same or [image for image in images if part_in_path(image) != "test"] or images
            if len(images) > 1:
                raise self._ambiguous(table, written[place], *images[:2])
            found[place] = "/".join(images[0]) if images else None
        return found

    def _ambiguous(self, table: Path, name: str, *images: Relative) -> CausalShiftError:
        depth = next((at for at, pair in enumerate(zip(*images, strict=False)) if pair[0] != pair[1]), 0)
        advice = "Write each path in full, or build it from the columns with --path-pattern."
        if all(len(image) > depth + 1 for image in images):
            flags = (f"`--root {shlex.quote(str(self.root.joinpath(*image[: depth + 1])))}`" for image in images)
            advice = f"If all its images are in one of those, give {' or '.join(flags)} (data.root). {advice}"
        return CausalShiftError(
            f"In {table}, {name!r} could be {' or '.join(repr('/'.join(each)) for each in images)}. {advice}"
        )


def _key(name: str) -> str:
    """A spreadsheet drops an id's leading zeros."""
    key = code(stem(name))
    return str(int(key)) if key.isdecimal() and len(key) < 100 else key


def _as_written(written: Sequence[str], start: Path) -> list[str | None]:
    """Each path as the disk spells it. Windows and macOS find a file in any letter case, so their manifests vary."""

    @cache
    def entries(folder: Path) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for entry in folder.iterdir() if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():  # noqa: PTH112
            found[fold(entry.name)] = None if fold(entry.name) in found else entry.name
        return found

    def locate(name: str) -> str | None:
        path = Path(name)
        if not os.path.lexists(start / path):
            path = Path()
            for part in Path(os.path.expanduser(name.replace("\\", "/"))).parts:  # noqa: PTH111  # never raises
                path /= part if os.path.lexists(start / path / part) else entries(start / path).get(fold(part)) or part
        is_folder = not is_image(name) and os.path.isdir(start / path)  # noqa: PTH112
        return path.as_posix() if os.path.lexists(start / path) and not is_folder else None

    return list(map(locate, written))


def names_images_nearby(table: Path, cells: pd.DataFrame) -> bool:
    """Whether a column of a table's first `cells` holds the names, less the suffix, of images close by."""
    folders = [each for each in islice(_folders(table.parent, 2), MOST_FOLDERS) if each[1]]

    def is_near(name: str) -> bool:
        forms = ((folder, one, own) for folder, one in folders for own in (name, _key(name).zfill(len(stem(one)))))
        return any(os.path.isfile(folder / f"{own}{Path(one).suffix}") for folder, one, own in forms)  # noqa: PTH113

    columns_of = cells.head(FIRST_ROWS).to_numpy().T
    return any(len(set(names)) == FIRST_ROWS and all(map(is_near, names)) for names in columns_of)


def _folders(folder: Path, depth: int) -> Iterator[tuple[Path, str]]:
    """Each with the name of one of its images, if it has any."""
    if os.access(folder, os.R_OK):
        with os.scandir(folder) as listing:
            entries = [entry for entry in islice(listing, MOST_ENTRIES) if not entry.name.startswith(".")]
        yield folder, next((entry.name for entry in entries if is_image(entry.name)), "")
        for inside in sorted(entry.path for entry in entries if depth and entry.is_dir()):
            yield from _folders(Path(inside), depth - 1)
