"""The tables in or beside a folder that name its images, and the examples that they label."""

import os
import re
import shlex
from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples, Table, refuse_many_rows
from causalshift.data.names import encodable, fold, part_of
from causalshift.data.readers.columns import column_key, find_column, label_source
from causalshift.data.readers.delimited import find_heading, names_an_image, read_delimited, spaced_heading
from causalshift.data.readers.folders import Relative, is_container, is_image, is_numbered, visible_files
from causalshift.data.readers.jsonl import read_jsonl
from causalshift.data.readers.lists import read_lists
from causalshift.data.readers.locating import Finder, part_in_path
from causalshift.data.readers.manifests import Paths, find_paths, manifest_examples
from causalshift.data.readers.parquet import MAX_PARQUET_BYTES, image_holders, read_schema, read_shards
from causalshift.data.readers.tables import (
    DELIMITED,
    JSON_LINES,
    LISTS,
    PARQUET,
    TABLES,
    refuse_unread,
    suffix_of,
    without_total,
)
from causalshift.data.readers.text_files import START, WORKBOOKS, read_start, read_text
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

# A folder with more has one for each image, such as its caption or its boxes.
MOST_IN_A_FOLDER, MOST_TABLES, LARGE = 40, 1000, 2**20
_LIKELY = re.compile(r"label|class|target|categor|diagnos|^dx$|finding|disease|condition|outcome|grade|breed|species")


@dataclass(frozen=True, eq=False)
class Naming:
    """A table that names a folder's images, its form in words, and its `labels` if it has any."""

    table: Table
    form: str
    paths: Paths
    labels: pd.Series | None

    @property
    def flag(self) -> str:
        return f"`--labels {shlex.quote(str(self.table.source))}`"


def open_image_table(file: Path, options: DataOptions) -> tuple[Table, str]:
    """A table of paths in any format, and that format in words."""
    refuse_unread(file)
    if suffix_of(file) in PARQUET:
        schema = read_schema(file, [file], MAX_PARQUET_BYTES)
        return read_shards(file, [file], schema, options.columns), "a Parquet manifest"
    if suffix_of(file) in JSON_LINES:
        for place, fault in (table := read_jsonl(file, options.encoding)).faults.items():
            raise CausalShiftError(f"{file}, {place}: {fault}.")
        return table, "a manifest in JSON Lines"
    text = read_text(file, options.encoding, notes := list[str]())
    heading = find_heading(text, options.columns)
    if suffix_of(file) not in DELIMITED and not heading.known:
        text = text.replace("\t", " ")
        if not names_an_image(text[:START]):
            return _spaced_ids(file, text, options, notes), "spaced text"
        if not (spaced := spaced_heading(text, options.columns)):
            return read_lists(file, [file], options), "`path label` lines"
        heading = spaced
    table = read_delimited(file, text, heading)
    table.notes[:0] = notes
    return without_total(table), "a manifest"


def _spaced_ids(file: Path, text: str, options: DataOptions, notes: list[str]) -> Table:
    """Names with no suffix: under a header, or on lines such as `0001 dog`."""
    if (heading := find_heading(text, options.columns, separators=" ")).known:
        return replace(table := read_delimited(file, text, heading), notes=notes + table.notes)
    lines = {f"line {at}": line.split() for at, line in enumerate(text.splitlines(), 1) if line.strip()[:1] not in "#"}
    if len(lines) < 2 or {len(cells) for cells in lines.values()} != {2}:
        return read_lists(file, [file], options)
    refuse_many_rows(len(lines), file)
    return Table(file, pd.DataFrame(list(lines.values()), list(lines), ["path", "label"], dtype=str), notes)


def tables_under(folder: Path, files: list[Relative] | None = None) -> list[Path]:
    """Those that may hold labels. A competition's sample submission holds none, and a workbook yields to its CSV."""
    files = visible_files(folder) if files is None else files
    files = [file for file in files if file[-1].lower().removesuffix(".gz").endswith((*TABLES, *LISTS))]
    counts = Counter((file[:-1], suffix_of(Path(file[-1]))) for file in files)
    found = [
        folder.joinpath(*file)
        for file in files
        if counts[file[:-1], suffix_of(Path(file[-1]))] <= MOST_IN_A_FOLDER and "submission" not in file[-1].lower()
    ][:MOST_TABLES]
    return [file for file in found if file.suffix.lower() not in WORKBOOKS or file.with_suffix(".csv") not in found]


def tables_beside(folder: Path, finder: Finder) -> list[Path]:
    """Not those of another part, since test.csv may use the same names for other images, nor large unrelated ones."""
    parent, part = Path(os.path.normpath(folder / "..")), part_of(folder.resolve().name)[1]
    if not os.access(parent, os.R_OK):
        return []
    files: list[Relative] = [(name,) for name in sorted(os.listdir(parent)) if not name.startswith((".", "~$"))]  # noqa: PTH208
    near = [file for file in tables_under(parent, files) if not part or part_of(file.stem)[1] in (None, part)]
    return [file for file in near if file.is_file() and (file.stat().st_size <= LARGE or _starts_with(file, finder))]


def _starts_with(file: Path, finder: Finder) -> bool:
    try:
        return any(map(finder.matches, set(re.split(r'[,;|"\s]', read_start(file)))))
    except (CausalShiftError, PermissionError):
        return False


def namings(
    files: list[Path], finder: Finder, options: DataOptions, beside: bool
) -> tuple[list[Naming], dict[Path, CausalShiftError]]:
    """Those of the tables that name the images, and what is wrong with each that could not be tried."""
    found, faults = [], {}
    for file in (file for file in files if file.is_file()):
        try:
            if not (suffix_of(file) in PARQUET and image_holders(read_schema(file, [file]))):
                found.append(naming(file, finder, options, beside))
        except CausalShiftError as error:
            faults[file] = error
        except PermissionError:
            faults[file] = CausalShiftError(f"There is no permission to read {file}.")
    return [each for each in found if _covers(each, finder, beside)], faults


def naming(file: Path, finder: Finder, options: DataOptions, beside: bool = False) -> Naming:
    """A table that lies `beside` the folder may be that of a larger set, and only its rows for this one are kept."""
    table, form = open_image_table(file, options)
    paths = find_paths(table, options, finder, finder.root if options.root else file.parent)
    if beside and not all(inside := [bool(name) and not str(name).startswith("../") for name in paths.found]):
        table.notes.append(
            f"Left out {counted(inside.count(False), 'row')} of {file.name}, for images that are not here."
        )
        table.cells, found = table.cells[inside], list(compress(paths.found, inside))
        paths = replace(paths, written=paths.written[inside], found=found)
    labelling = label_source(table, options.columns, [name for name in table.cells if name != paths.column], True)
    return Naming(table, form, paths, labelling[1] if labelling and (labelling[1] != "").any() else None)


def _covers(each: Naming, finder: Finder, beside: bool) -> bool:
    """Bare ids match numbered files by chance, so unless they are a part's, they must name most of their folders."""
    found = set(filter(None, each.paths.found))
    holders = {tuple(name.split("/")[:-1]) for name in found}
    reached = len(finder.images) if beside else sum(image[:-1] in holders for image in finder.images)
    spelt_out = not beside and (any(map(is_image, each.paths.written[:1])) or part_of(each.table.source.stem)[1])
    return bool(found) and 2 * len(found) >= (min(reached, len(each.table.cells)) if spelt_out else reached)


def lists_images(file: Path) -> bool:
    """Whether most of its first lines name one, for a file that could not be read."""
    try:
        lines = [line for line in read_start(file).splitlines() if line.strip()]
    except (CausalShiftError, PermissionError):
        return False
    return 2 * sum(map(names_an_image, lines)) >= len(lines) > 0


def labelled_by(several: list[Naming], finder: Finder, options: DataOptions) -> Examples:
    """One table, or one for each part or domain."""
    used = [each for each in several if each.labels is not None]
    used = used or [each for each in several if list(each.table.cells) == list(several[0].table.cells)]
    parts = [part_of(each.table.source.stem)[1] for each in used]
    used = list(compress(used, parts)) if "train" in parts else used
    owners: dict[str, Naming] = {}
    for each, name in [(one, name) for one in used for name in filter(None, one.paths.found)]:
        if (other := owners.setdefault(name, each)) is not each:
            raise CausalShiftError(
                f"{other.table.source} and {each.table.source} both label {name!r}. Name the one to use, with "
                f"{other.flag} or {each.flag} (data.labels), or give each table images of its own."
            )
    if used[0].labels is None and not options.columns.label and len(others := class_columns(used[0])) == 1:
        # With nothing else beside the images' names, its name does not matter.
        only = others[0] if used[0].table.cells.shape[1] == 2 else None
        options = options.model_copy(update={"columns": options.columns.model_copy(update={"label": only})})
    table, paths = (used[0].table, used[0].paths) if len(used) == 1 else _joined(used, finder.root, options)
    if not find_column("split", table.cells, options.columns) and not options.columns.split:
        parts = [part for each in used for part in _parts(each, finder.root)]
        if len({part or "train" for part in parts}) > 1:
            table.cells = table.cells.assign(split=[part or "train" for part in parts])
    names = [_from_root(each.table.source, finder.root) for each in used]
    form = f"{used[0].form} ({some(names, 3)})"
    examples = manifest_examples(table, paths, finder.root, options, True, form)
    examples.files += [each.table.source for each in used]
    if unused := [_from_root(each.table.source, finder.root) for each in several if each not in used]:
        examples.notes.append(f"Left out {counted(len(unused), 'table')} with no labels or no part: {some(unused, 3)}.")
    return with_unlisted(examples, finder)


def class_columns(each: Naming) -> list[str]:
    """Those with few enough values, and no other role."""
    cells = each.table.cells
    names = [
        name for name in cells if column_key(name) not in ("domain", "split", "together", "prediction", "confidence")
    ]
    return [name for name in names if 1 < cells[name].nunique() <= len(cells) / 2]


def likely_labels(each: Naming) -> list[str]:
    """Columns whose names suggest that they hold the classes, though not surely enough to be taken for them."""
    return [name for name in class_columns(each) if _LIKELY.search(fold(name))]


def with_unlisted(examples: Examples, finder: Finder) -> Examples:
    listed = set(examples.rows["id"])
    if others := [name for image in finder.images if (name := encodable("/".join(image))) not in listed]:
        examples.notes.append(f"Left out {counted(len(others), 'image')} that no table labels: {some(others, 3)}.")
    return examples


def _from_root(file: Path, root: Path) -> str:
    return encodable(Path(os.path.relpath(file, root)).as_posix())


def _parts(each: Naming, root: Path) -> list[str | None]:
    """From the table's name, or its folder's, or else each image's folder."""
    file = each.table.source
    own = part_of(file.stem)[1] or part_in_path(tuple(_from_root(file, root).split("/")))
    return [own or part_in_path(tuple(name.split("/"))) for name in each.paths.names]


def _joined(used: list[Naming], root: Path, options: DataOptions) -> tuple[Table, Paths]:
    """Tables that lie in folders of their own, which name neither a part nor a batch, are those of domains."""
    spellings, frames, notes = dict[str, str](), [], []
    homes = [_from_root(each.table.source.parent, root).split("/") for each in used]
    domains = ["/".join(filter(_could_be_a_domain, home)) for home in homes]
    for each, domain in zip(used, domains, strict=True):
        cells = each.table.cells.drop(columns=each.paths.column or [])
        cells = cells.rename(columns=lambda name: spellings.setdefault(column_key(name), name))
        if all(domains) and len(set(map(fold, domains))) > 1 and not find_column("domain", cells, options.columns):
            cells = cells.assign(domain=domain)
        name = _from_root(each.table.source, root)
        frames.append(cells.rename(index=lambda place, name=name: f"{name} {place.removeprefix(name).strip()}"))
        notes += each.table.notes
    table = Table(root, pd.concat(frames).fillna(""), notes)
    written = pd.Series([name for each in used for name in each.paths.names], table.cells.index)
    return table, Paths(written, [name for each in used for name in each.paths.found], None, used[0].paths.origin)


def _could_be_a_domain(name: str) -> bool:
    return not (part_of(name)[1] or is_container(name) or is_numbered(name) or name in (".", ".."))
