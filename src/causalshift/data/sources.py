"""List the examples of any supported source."""

from pathlib import Path

from causalshift.config.data import DataOptions
from causalshift.data.delimited import find_heading, read_delimited, read_text
from causalshift.data.downloads import PINNED, download
from causalshift.data.examples import Examples
from causalshift.data.folders import Relative, is_image, read_folders, read_loose, visible_files
from causalshift.data.lists import read_lists
from causalshift.data.manifests import read_manifest
from causalshift.data.names import ONE_DOMAIN, merged_spellings, respell, some, usual_spellings
from causalshift.data.parquet import read_parquet
from causalshift.data.paths import existing
from causalshift.errors import CausalShiftError

DELIMITED = (".csv", ".tsv")
PARQUET = (".parquet", ".pq")
LISTS = (".txt", ".lst", ".list")
MANIFESTS = tuple(stem + suffix for stem in ("metadata", "manifest") for suffix in (*DELIMITED, *PARQUET))
NOT_READ = {
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"): "a spreadsheet. Save the sheet as CSV UTF-8 and name that",
    (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"): "an archive. Unpack it and name what it holds",
    (".json", ".jsonl"): "JSON. Save the table as CSV or Parquet and name that",
    (".npz", ".npy"): "an array. For a copy of MNIST, set data.generator",
}


def list_examples(options: DataOptions, *, labelled: bool = True) -> Examples:
    """The examples at `options.source`. With `labelled=False`, loose images and tables with no label are enough."""
    source = download(options.source) if options.source in PINNED else existing(options.source)
    examples = _list_folder(source, options, labelled) if source.is_dir() else _list_file(source, options, labelled)
    if not len(examples):
        raise CausalShiftError(f"There are no images in {source}.")
    rows = examples.rows
    if "domain" not in rows:
        rows["domain"] = ONE_DOMAIN
    # Labels are respelt in each split, by its source rows alone.
    for role, what in (("domain", "domain"), ("together", "value of data.columns.together")):
        if role in rows:
            examples.notes += merged_spellings(rows[role], what)
            rows[role] = respell(rows[role], usual_spellings(rows[role]))
    examples.rows = rows.astype(str)
    return examples


def _list_file(source: Path, options: DataOptions, labelled: bool) -> Examples:
    suffix = source.suffix.lower()
    for suffixes, what in NOT_READ.items():
        if suffix in suffixes:
            raise CausalShiftError(f"{source} is {what}.")
    if is_image(source.name):
        if labelled:
            raise CausalShiftError(f"{source} is one image. Name a folder of class folders, or a manifest.")
        return read_loose(source.parent, [(source.name,)])
    if suffix in PARQUET:
        return read_parquet(source, [source], options, labelled)
    text = read_text(source)
    heading = find_heading(text, options.columns)
    if suffix not in DELIMITED and not heading.known:
        return _list_lists(source, [source], options, labelled)
    examples = read_manifest(read_delimited(source, text, heading), options, labelled, "a manifest")
    examples.files.append(source)
    return examples


def _list_lists(source: Path, lists: list[Path], options: DataOptions, labelled: bool) -> Examples:
    examples = read_manifest(read_lists(source, lists, options), options, labelled, "`path label` lines")
    examples.files += lists
    return examples


def _list_folder(source: Path, options: DataOptions, labelled: bool) -> Examples:
    by_table = labelled and not options.levels
    if by_table and (named := [file for file in sorted(source.iterdir()) if file.name.lower() in MANIFESTS]):
        return _list_file(_the_one(named, source), options, labelled)
    files = visible_files(source)
    holders = {file[:-1] for file in files if is_image(file[-1])}
    # Images that are all in one folder have no classes, so a table beside them is what names those.
    if not holders or (by_table and len(holders) == 1):
        if shards := _ending(source, files, PARQUET):
            return read_parquet(source, shards, options, labelled)
        beside: list[Relative] = [file for file in files if len(file) == 1]
        if tables := _ending(source, beside, DELIMITED):
            return _list_file(_the_one(tables, source), options, labelled)
        if not holders and (lists := _ending(source, beside, LISTS)):
            return _list_lists(source, lists, options, labelled)
    if not holders:
        found = f" It holds {some(('/'.join(file) for file in files), 3)}." if files else ""
        raise CausalShiftError(f"There are no images in {source}.{found}")
    return read_folders(source, files, options) if labelled else read_loose(source, files)


def _ending(folder: Path, files: list[Relative], suffixes: tuple[str, ...]) -> list[Path]:
    return [folder.joinpath(*file) for file in files if file[-1].lower().endswith(suffixes)]


def _the_one(tables: list[Path], folder: Path) -> Path:
    if len(tables) > 1:
        raise CausalShiftError(f"{folder} has several tables: {some(file.name for file in tables)}. Name one of them.")
    return tables[0]
