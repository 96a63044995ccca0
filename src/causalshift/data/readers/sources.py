"""List the images of a folder, a manifest or lists, whichever a source is."""

import os
import re
import shlex
from pathlib import Path

import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples
from causalshift.data.names import code, encodable, part_of
from causalshift.data.readers import label_tables
from causalshift.data.readers.class_folders import read_folders
from causalshift.data.readers.columns import find_column
from causalshift.data.readers.folders import Relative, is_image, read_loose, visible_files
from causalshift.data.readers.label_tables import Naming
from causalshift.data.readers.lists import read_lists
from causalshift.data.readers.locating import Finder
from causalshift.data.readers.manifests import read_manifest
from causalshift.data.readers.parquet import image_holders, read_parquet_images, read_schema
from causalshift.data.readers.paths import existing
from causalshift.data.readers.patterns import fields_of
from causalshift.data.readers.tables import DELIMITED, LISTS, MANIFESTS, PARQUET, ending_in, suffix_of, the_one
from causalshift.errors import CausalShiftError
from causalshift.words import some


def list_images(source: Path, options: DataOptions, labelled: bool) -> Examples:
    """With `labelled` false, loose images and tables with no label are enough."""
    examples = (_list_folder if source.is_dir() else _list_file)(source, options, labelled)
    if not len(examples):
        raise CausalShiftError(f"There are no images in {source}.")
    return examples


def _list_file(source: Path, options: DataOptions, labelled: bool) -> Examples:
    if is_image(source.name):
        if labelled:
            raise CausalShiftError(f"{source} is one image. Name a folder of class folders, or a manifest.")
        return read_loose(source.parent, [(source.name,)])
    if options.labels:
        raise CausalShiftError(f"--labels (data.labels) labels a folder of images, and {source} is a file.")
    if suffix_of(source) in PARQUET:
        return read_parquet_images(source, [source], options, labelled)
    table, form = label_tables.open_image_table(source, options)
    examples = read_manifest(table, options, labelled, form)
    examples.files.append(source)
    return examples


def _list_folder(source: Path, options: DataOptions, labelled: bool) -> Examples:
    named_by_files = options.levels or find_column("label", fields_of(options.name_pattern), options.columns)
    named = [file for file in sorted(source.iterdir()) if file.name.lower() in MANIFESTS]
    if named and labelled and not (named_by_files or options.labels):
        return _list_file(the_one(named, source), options, labelled)
    files = visible_files(source)
    finder = Finder(existing(options.root, "data.root")) if options.root else Finder(source, files)
    if labelled and options.labels:
        return _by_given_labels(existing(options.labels, "data.labels"), finder, options)
    holders = {file[:-1] for file in files if is_image(file[-1])}
    if not holders:
        return _without_images(source, files, finder, options, labelled)
    if not labelled:
        return read_loose(source, files)
    if named_by_files:
        return read_folders(source, files, options)
    shards = ending_in(source, files, PARQUET) if len(holders) == 1 else []
    if shards and (len(shards) == 1 or image_holders(read_schema(shards[0], shards[:1]))):
        return read_parquet_images(source, shards, options, labelled)
    return _by_tables_or_folders(source, files, finder, options)


def _by_given_labels(labels: Path, finder: Finder, options: DataOptions) -> Examples:
    if not labels.is_dir():
        return label_tables.labelled_by([label_tables.naming(labels, finder, options)], finder, options)
    tables, faults = label_tables.namings(label_tables.tables_under(labels), finder, options, beside=False)
    if not tables:
        raise next(iter(faults.values()), CausalShiftError(f"No table in {labels} names an image in {finder.root}."))
    return label_tables.labelled_by(tables, finder, options)


def _without_images(
    source: Path, files: list[Relative], finder: Finder, options: DataOptions, labelled: bool
) -> Examples:
    """Shards that hold them, or tables and lists that lead to them."""
    if shards := ending_in(source, files, PARQUET):
        return read_parquet_images(source, shards, options, labelled)
    top: list[Relative] = [file for file in files if len(file) == 1]
    if tables := ending_in(source, top, (".csv", ".tsv")) or ending_in(source, top, (*DELIMITED, ".jsonl")):
        if len(tables) > 1 and labelled and all(part_of(table.stem)[1] for table in tables):
            return label_tables.labelled_by(
                [label_tables.naming(each, finder, options) for each in tables], finder, options
            )
        return _list_file(the_one(tables, source), options, labelled)
    if lists := ending_in(source, top, LISTS):
        examples = read_manifest(read_lists(source, lists, options), options, labelled, "`path label` lines")
        examples.files += lists
        return examples
    found = f" It holds {some(('/'.join(file) for file in files), 3)}." if files else ""
    raise CausalShiftError(f"There are no images in {source}.{found}")


def _by_tables_or_folders(source: Path, files: list[Relative], finder: Finder, options: DataOptions) -> Examples:
    """A table that names the images gives their labels. Where the folders could be the classes too, both must agree."""
    inside = label_tables.tables_under(source, files)
    tables, faults = label_tables.namings(inside, finder, options, beside=False)
    if all(each.labels is None for each in tables):
        others, more = label_tables.namings(label_tables.tables_beside(source, finder), finder, options, beside=True)
        others = [each for each in others if each.labels is not None or label_tables.class_columns(each)]
        tables, faults = tables + others, faults | more
    labelled = [each for each in tables if each.labels is not None]
    broken = {file: error for file, error in faults.items() if file in inside and label_tables.lists_images(file)}
    try:
        folders = read_folders(source, files, options)
    except CausalShiftError as error:
        for fault in (fault for file, fault in broken.items() if not tables or part_of(file.stem)[1]):
            raise fault from None
        if not tables:
            raise next(
                (faults[file] for file in inside if file in faults and suffix_of(file) in DELIMITED), error
            ) from None
        return _with_faults(label_tables.labelled_by(tables, finder, options), broken)
    # One folder of images tells no classes apart, and Hugging Face's metadata is there to overrule folders.
    if labelled and (folders.rows["label"].nunique() < 2 or labelled[0].table.source.stem.lower() == "metadata"):
        return _with_faults(label_tables.labelled_by(tables, finder, options), broken)
    if folders.rows["label"].nunique() < 2 and len({file[:-1] for file in files if is_image(file[-1])}) == 1:
        for fault in broken.values():
            raise fault
        if tables:
            return label_tables.labelled_by(tables, finder, options)
    for each in labelled:
        assert each.labels is not None
        if difference := _difference(each, each.labels, folders):
            raise _two_readings(
                each, difference, _labels_flag([each, *(one for one in labelled if one is not each)]), folders
            )
    for each in [] if labelled else tables:
        likely = {name: _difference(each, each.table.cells[name], folders) for name in label_tables.likely_labels(each)}
        if likely and all(likely.values()):
            name, difference = next(iter(likely.items()))
            raise _two_readings(each, difference, f"`--column {shlex.quote(f'label={name}')}`", folders)
    if labelled:
        folders.notes.append(
            f"{labelled[0].table.source.name} gives the same classes as the folders. To use its names and its other "
            f"columns, give {_labels_flag(labelled)} (data.labels)."
        )
    elif tables:
        folders.notes.append(
            f"The classes are the folders, since {tables[0].table.source.name} has no label column. To use one of "
            f"{some(tables[0].table.cells)}, give --column label=NAME (data.columns.label)."
        )
    folders.files += [each.table.source for each in tables]
    return _with_faults(folders, broken)


def _with_faults(examples: Examples, faults: dict[Path, CausalShiftError]) -> Examples:
    examples.notes += [f"{file.name} lists images, and was not used. {error}" for file, error in faults.items()][:2]
    return examples


def _labels_flag(tables: list[Naming]) -> str:
    """Tables that each have images of their own are named by their folder."""
    found = [name for each in tables for name in set(each.paths.found) if name]
    if len(tables) == 1 or len(set(found)) < len(found):
        return tables[0].flag
    return f"`--labels {shlex.quote(os.path.commonpath([each.table.source for each in tables]) or '.')}`"


def _difference(table: Naming, labels: pd.Series, folders: Examples) -> str:
    """An image on which they disagree, in words. They agree if one's classes are the other's under other names."""
    own = folders.rows.set_index("id")["label"].reindex(map(encodable, table.paths.names))
    pairs = pd.DataFrame({"folder": own.to_numpy(), "table": labels.to_numpy()}, own.index).dropna()
    distinct = pairs[pairs["table"] != ""].drop_duplicates()
    by_folder, by_table = (distinct[side].map(code) for side in distinct)
    again = pd.concat([by_folder, by_table], axis=1).duplicated()
    swapped = by_table.isin(set(map(code, folders.rows["label"].unique()))) & (by_table != by_folder)
    odd = (by_folder.duplicated() | by_table.duplicated()) & ~again | swapped & (not all(map(str.isdecimal, by_table)))
    for name, (folder, label) in distinct[odd].iterrows():
        return f"{name!r} is {label!r} in the table, and {folder!r} by its folder"
    return ""


def _two_readings(table: Naming, difference: str, flag: str, folders: Examples) -> CausalShiftError:
    levels = re.findall(r"<(\w+)>/", folders.layout.replace("<class>", "<label>"))
    return CausalShiftError(
        f"{table.table.source} and the folders give different classes: {difference}. For the table's, give {flag}. For "
        f"the folders', give `--levels {' '.join(levels)}`. In params.yaml these are keys under data."
    )
