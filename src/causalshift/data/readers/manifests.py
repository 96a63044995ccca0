"""Examples whose image files are named in a table."""

import shlex
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples, Table
from causalshift.data.names import PARTS, encodable, fold, part_of
from causalshift.data.readers.columns import MissingColumn, find_column, interpret, missing_column, refuse_rows
from causalshift.data.readers.folders import is_image
from causalshift.data.readers.locating import Finder
from causalshift.data.readers.paths import existing
from causalshift.data.readers.patterns import built_paths, guess_path_pattern, name_columns
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

SAMPLE = 200


@dataclass(frozen=True)
class Paths:
    """For each row, its path as `written` and its file as `found` from the root, or None. They come from a `column`,
    or from a pattern, and `origin` says which.
    """

    written: pd.Series
    found: list[str | None]
    column: str | None
    origin: str

    @property
    def names(self) -> list[str]:
        pairs = zip(self.found, self.written, strict=True)
        return [found or Path(written.replace("\\", "/")).as_posix() for found, written in pairs]


def read_manifest(table: Table, options: DataOptions, labelled: bool, kind: str) -> Examples:
    beside = table.source if table.source.is_dir() else table.source.parent
    root = existing(options.root, "data.root") if options.root else beside
    paths = find_paths(table, options, Finder(root), root)
    return manifest_examples(table, paths, root, options, labelled, kind)


def find_paths(table: Table, options: DataOptions, finder: Finder, start: Path) -> Paths:
    column = None if options.path_pattern else _path_column(table, options, finder)
    if table.cells.empty and (column or options.path_pattern):
        raise CausalShiftError(f"{table.source} lists no images.")
    if column:
        written, origin = table.cells[column], f"path from {column!r}"
        refuse_rows(table, written == "", f"no path in the column {column!r}")
    else:
        guessed = not (options.path_pattern or options.columns.path or table.cells.empty)
        if not (pattern := guess_path_pattern(table, finder.images) if guessed else options.path_pattern):
            raise missing_column("path", table, options.columns)
        written, origin = built_paths(table, pattern), f"paths built as {pattern!r}"
    parts = [part_of(table.source.stem)[1]] * len(written)
    if split := find_column("split", table.cells, options.columns):
        parts = (
            table.cells[split].map({name: PARTS.get(fold(name), "") for name in table.cells[split].unique()}).tolist()
        )
    found = finder.locate(written.tolist(), parts, start, table.source)
    if not any(found):
        first = written.iloc[0]
        if "://" in first:
            advice = "Addresses are not fetched: download the images and list their paths."
        elif PureWindowsPath(first).anchor:
            advice = "If they are from another machine, make them relative to the images' folder, and set data.root."
        else:
            advice = f"They were looked for in {finder.root.resolve()}. Set data.root, or --root, to where they start."
        if table.cells.shape[1] > 2 and table.source.is_file():
            advice += " If the table's own columns are the inputs, give --kind table (data.kind)."
        raise CausalShiftError(f"None of the paths in {table.source} leads to a file; the first is {first!r}. {advice}")
    return Paths(written, found, column, origin)


def manifest_examples(
    table: Table, paths: Paths, root: Path, options: DataOptions, labelled: bool, kind: str
) -> Examples:
    """Labelled rows are named by their files, once each. Unlabelled rows are all kept, under their own spelling."""
    names = paths.names
    if options.name_pattern and labelled:
        named = name_columns([name.rpartition("/")[2] for name in names], options.name_pattern)
        odd = pd.Series(~pd.RangeIndex(len(names)).isin(named.index), table.cells.index)
        refuse_rows(table, odd, f"a name that does not fit {options.name_pattern!r}")
        table.cells = table.cells.assign(**{name: named[name].to_numpy() for name in named})
    rows, reading = interpret(table, options, paths.column) if labelled else (paths.written.to_frame().iloc[:, :0], "")
    rows.insert(0, "id", [encodable(name) for name in names] if labelled else paths.written)
    layout = ", ".join(filter(None, (f"{kind}, with {paths.origin}", reading)))
    examples = Examples.of_files(rows.reset_index(drop=True), [root / name for name in names], layout)
    examples.notes, examples.columns, examples.roles = table.notes, list(table.cells), table.roles
    examples.questions = table.questions
    repeated = rows["id"].duplicated()
    if labelled and repeated.any():
        _refuse_conflicts(rows[rows["id"].duplicated(keep=False)], table.source)
        examples.notes.append(
            f"Left out {counted(repeated.sum(), 'row')} whose image is listed already: {some(rows['id'][repeated], 3)}."
        )
        return examples.only((~repeated).tolist())
    return examples


def _path_column(table: Table, options: DataOptions, finder: Finder) -> str | None:
    """By its name; or the only one of image names; or the one whose values are the names of the images."""
    if (found := find_column("path", table.cells, options.columns)) or options.columns.path or table.cells.empty:
        return found
    sample = table.cells.iloc[:: 1 + len(table.cells) // SAMPLE]
    fitting = [name for name in sample if sample[name].head(20).map(is_image).all()]
    if not fitting:
        varied = [name for name in sample if 2 * sample[name].nunique() > len(sample)]
        least = max(len(sample) * min(len(finder.images) / len(table.cells), 1) / 2, 1)
        hits = {name: sum(bool(finder.matches(cell)) for cell in sample[name].unique()) for name in varied}
        fitting = [name for name in hits if hits[name] >= max(least, *hits.values())]
        fitting = list(sample[fitting].T.drop_duplicates().index)
    if len(fitting) > 1:
        flags = " or ".join(f"`--column {shlex.quote(f'path={name}')}`" for name in fitting[:3])
        raise MissingColumn(f"{table.source} has no path column, and several could be it. Give {flags}.", "path")
    return next(iter(fitting), None)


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
