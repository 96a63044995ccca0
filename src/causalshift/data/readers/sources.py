"""List the images of a folder, a manifest or lists, whichever a source is."""

from pathlib import Path

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples
from causalshift.data.readers.delimited import find_heading, read_delimited, read_text
from causalshift.data.readers.folders import Relative, is_image, read_folders, read_loose, visible_files
from causalshift.data.readers.lists import read_lists
from causalshift.data.readers.manifests import read_manifest
from causalshift.data.readers.parquet import read_parquet_images
from causalshift.data.readers.tables import (
    DELIMITED,
    LISTS,
    MANIFESTS,
    PARQUET,
    ending_in,
    refuse_unread,
    suffix_of,
    the_one,
)
from causalshift.errors import CausalShiftError
from causalshift.words import some


def list_images(source: Path, options: DataOptions, labelled: bool) -> Examples:
    """With `labelled` false, loose images and tables with no label are enough."""
    examples = (_list_folder if source.is_dir() else _list_file)(source, options, labelled)
    if not len(examples):
        raise CausalShiftError(f"There are no images in {source}.")
    return examples


def _list_file(source: Path, options: DataOptions, labelled: bool) -> Examples:
    refuse_unread(source)
    suffix = suffix_of(source)
    if is_image(source.name):
        if labelled:
            raise CausalShiftError(f"{source} is one image. Name a folder of class folders, or a manifest.")
        return read_loose(source.parent, [(source.name,)])
    if suffix in PARQUET:
        return read_parquet_images(source, [source], options, labelled)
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
        return _list_file(the_one(named, source), options, labelled)
    files = visible_files(source)
    holders = {file[:-1] for file in files if is_image(file[-1])}
    # Images that are all in one folder have no classes, so a table beside them is what names those.
    if not holders or (by_table and len(holders) == 1):
        if shards := ending_in(source, files, PARQUET):
            return read_parquet_images(source, shards, options, labelled)
        beside: list[Relative] = [file for file in files if len(file) == 1]
        if tables := ending_in(source, beside, DELIMITED):
            return _list_file(the_one(tables, source), options, labelled)
        if not holders and (lists := ending_in(source, beside, LISTS)):
            return _list_lists(source, lists, options, labelled)
    if not holders:
        found = f" It holds {some(('/'.join(file) for file in files), 3)}." if files else ""
        raise CausalShiftError(f"There are no images in {source}.{found}")
    return read_folders(source, files, options) if labelled else read_loose(source, files)
