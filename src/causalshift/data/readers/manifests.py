"""Examples whose image files are named in a table."""

import os
from functools import cache
from pathlib import Path, PureWindowsPath

import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples, Table
from causalshift.data.names import encodable, fold
from causalshift.data.readers.columns import find_column, interpret, missing_column, refuse_rows
from causalshift.data.readers.folders import is_image
from causalshift.data.readers.paths import existing
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some


def read_manifest(table: Table, options: DataOptions, labelled: bool, kind: str) -> Examples:
    """Labelled rows are named by their files, once each. Unlabelled rows are all kept, under their own spelling."""
    image = _path_column(table, options)
    if table.cells.empty:
        raise CausalShiftError(f"{table.source} lists no images.")
    written = table.cells[image]
    refuse_rows(table, written == "", f"no path in the column {image!r}")
    rows, reading = interpret(table, options, image) if labelled else (pd.DataFrame(index=written.index), "")
    beside = table.source if table.source.is_dir() else table.source.parent
    root = existing(options.root, "data.root") if options.root else beside
    names = _locate(written.tolist(), root, table.source)
    rows.insert(0, "id", [encodable(name) for name in names] if labelled else written)
    layout = ", ".join(filter(None, (f"{kind}, with path from {image!r}", reading)))
    examples = Examples.of_files(rows.reset_index(drop=True), [root / name for name in names], layout)
    examples.notes, examples.columns = table.notes, list(table.cells)
    repeated = rows["id"].duplicated()
    if labelled and repeated.any():
        _refuse_conflicts(rows[rows["id"].duplicated(keep=False)], table.source)
        examples.notes.append(
            f"Left out {counted(repeated.sum(), 'row')} whose image is listed already: {some(rows['id'][repeated], 3)}."
        )
        return examples.only((~repeated).tolist())
    return examples


def _path_column(table: Table, options: DataOptions) -> str:
    if found := find_column("path", table.cells, options.columns):
        return found
    of_images = [name for name in table.cells if len(table.cells) and table.cells[name].head(20).map(is_image).all()]
    if options.columns.path or len(of_images) != 1:
        raise missing_column("path", table, options.columns)
    return str(of_images[0])


def _locate(written: list[str], root: Path, source: Path) -> list[str]:
    """Each path as the disk spells it. Windows and macOS find a file in any letter case, so their manifests vary."""

    @cache
    def entries(folder: Path) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for entry in folder.iterdir() if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():  # noqa: PTH112
            found[fold(entry.name)] = None if fold(entry.name) in found else entry.name
        return found

    def locate(name: str) -> tuple[str, bool]:
        path = Path(name)
        if not os.path.lexists(root / path):
            path = Path()
            for part in Path(os.path.expanduser(name.replace("\\", "/"))).parts:  # noqa: PTH111  # never raises
                path /= part if os.path.lexists(root / path / part) else entries(root / path).get(fold(part)) or part
        return path.as_posix(), os.path.lexists(root / path)

    if any("\0" in name for name in written):
        raise CausalShiftError(f"{source} has a path with a null character. Save it as CSV UTF-8.")
    names, found = zip(*map(locate, written), strict=True)
    if not any(found):
        first = written[0]
        if "://" in first:
            advice = "Addresses are not fetched: download the images and list their paths."
        elif PureWindowsPath(first).anchor:
            advice = "If they are from another machine, make them relative to the images' folder, and set data.root."
        else:
            advice = f"They were looked for in {root.resolve()}. Set data.root, or --root, to where they start."
        raise CausalShiftError(f"None of the paths in {source} leads to a file; the first is {first!r}. {advice}")
    return list(names)


def _refuse_conflicts(repeats: pd.DataFrame, source: Path) -> None:
    for role in ("label", "domain", "split", "together"):
        if role in repeats:
            distinct = repeats[~repeats.assign(folded=repeats[role].map(fold)).duplicated(["id", "folded"])]
            if (clashing := distinct["id"].duplicated()).any():
                name = distinct["id"][clashing].iloc[0]
                (first, one), (second, other), *_ = distinct[role][distinct["id"] == name].items()
                raise CausalShiftError(
                    f"{source} lists {name!r} with the {role} {one!r} ({first}) and {other!r} ({second}). "
                    "Keep one row for each image."
                )
