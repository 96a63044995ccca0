"""List the examples of any supported source."""

from collections.abc import Mapping
from pathlib import Path

from causalshift.config.data import TEXT_ROLES, DataOptions
from causalshift.data.builtin.downloads import PINNED, download
from causalshift.data.examples import Examples
from causalshift.data.names import ONE_DOMAIN, merged_spellings, respell, usual_spellings
from causalshift.data.readers.columns import MissingColumn, header_keys
from causalshift.data.readers.corpora import read_corpus
from causalshift.data.readers.delimited import SEPARATORS, find_heading, read_delimited, read_text
from causalshift.data.readers.folders import Relative, is_image, read_folders, read_loose, visible_files
from causalshift.data.readers.jsonl import read_jsonl
from causalshift.data.readers.lists import read_lists
from causalshift.data.readers.manifests import read_manifest
from causalshift.data.readers.parquet import read_parquet
from causalshift.data.readers.paths import existing
from causalshift.errors import CausalShiftError
from causalshift.words import some

DELIMITED = (".csv", ".tsv")
PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson", ".json")
TABLES = (*DELIMITED, *JSON_LINES, *PARQUET)
LISTS = (".txt", ".lst", ".list")
MANIFESTS = tuple(stem + suffix for stem in ("metadata", "manifest") for suffix in (*DELIMITED, *PARQUET))
NOT_READ = {
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"): "a spreadsheet. Save the sheet as CSV UTF-8 and name that",
    (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"): "an archive. Unpack it and name what it holds",
    (".json", ".jsonl"): "JSON. Save the table as CSV or Parquet and name that, or for text set data.kind",
    (".npz", ".npy"): "an array. For a copy of MNIST, set data.generator",
}


def list_examples(options: DataOptions, *, labelled: bool = True) -> Examples:
    """The examples at `options.source`. With `labelled=False`, loose images and tables with no label are enough."""
    source = download(options.source) if options.source in PINNED else existing(options.source)
    if options.kind == "text":
        examples = _list_texts(source, options, labelled)
    else:
        examples = (_list_folder if source.is_dir() else _list_file)(source, options, labelled)
    if not len(examples):
        raise CausalShiftError(f"There are no images in {source}.")
    rows = examples.rows
    if "domain" not in rows:
        rows["domain"] = ONE_DOMAIN
    # Labels are respelt in each split, by its source rows alone.
    for role, what in (("domain", "domain"), ("together", "value of data.columns.together")):
        if role in rows:
            # Among many thousands of claims some always differ by a capital, and keeping those together is harmless.
            if role == "domain" or not examples.fields:
                examples.notes += merged_spellings(rows[role], what)
            rows[role] = respell(rows[role], usual_spellings(rows[role]))
    examples.rows = rows.astype(str)
    return examples


def list_like(options: DataOptions, trained_on: Mapping[str, str], *, labelled: bool = True) -> Examples:
    """List other data than the training data, by that data's column names where it has them and none is given."""
    given = options.columns.model_dump(exclude_none=True)
    borrowed = {role: name for role, name in trained_on.items() if role not in given}
    while True:
        try:
            columns = options.columns.model_copy(update=borrowed)
            return list_examples(options.model_copy(update={"columns": columns}), labelled=labelled)
        except MissingColumn as missing:
            if missing.role not in borrowed:
                raise
            for role in TEXT_ROLES if missing.role in TEXT_ROLES else (missing.role,):
                borrowed.pop(role, None)


def suffix_of(file: Path) -> str:
    """The suffix that says what a file is, under any .gz."""
    return Path(file.name.lower().removesuffix(".gz")).suffix or file.suffix.lower()


def text_tables(source: Path) -> list[Path]:
    """The file itself; or a folder's Parquet shards, or else the tables at its top."""
    if not source.is_dir():
        return [source]
    files = visible_files(source)
    beside = [source / file[0] for file in files if len(file) == 1]
    found = _ending(source, files, PARQUET) or [file for file in beside if suffix_of(file) in (*DELIMITED, *JSON_LINES)]
    if not found:
        raise CausalShiftError(f"There is no CSV, TSV, JSONL or Parquet file in {source}.")
    return found


def _list_texts(source: Path, options: DataOptions, labelled: bool) -> Examples:
    tables = text_tables(source)
    if tables[0].suffix.lower() in PARQUET:
        examples = read_parquet(source, tables, options, labelled)
    elif suffix_of(file := _the_one(tables, source)) in JSON_LINES:
        examples = read_corpus(read_jsonl(file), options, labelled, "JSON Lines")
    else:
        _refuse_unread(file)
        if is_image(file.name):
            raise CausalShiftError(f"{file} is an image, where a table of texts is needed.")
        text = read_text(file)
        # The first separator is that of a table with one column, whose texts may hold the others.
        heading = find_heading(text, options.columns, True, ("" if suffix_of(file) == ".csv" else "\t") + SEPARATORS)
        table = read_delimited(file, text, heading, header_keys(options.columns, texts=True))
        examples = read_corpus(table, options, labelled, "a table")
    examples.files += tables
    return examples


def _refuse_unread(source: Path) -> None:
    suffix = suffix_of(source) if suffix_of(source) in (*DELIMITED, *LISTS) else source.suffix.lower()
    for suffixes, what in NOT_READ.items():
        if suffix in suffixes:
            raise CausalShiftError(f"{source} is {what}.")


def _list_file(source: Path, options: DataOptions, labelled: bool) -> Examples:
    _refuse_unread(source)
    suffix = suffix_of(source)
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
