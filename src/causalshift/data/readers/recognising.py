"""Tell from its first rows whether a source holds texts, a table of inputs, or names images."""

import re
from pathlib import Path
from typing import Literal

import pandas as pd

from causalshift.config.data import Columns, DataOptions
from causalshift.data.examples import Table
from causalshift.data.names import fold
from causalshift.data.readers.columns import beside_prose, find_column, usual_fields
from causalshift.data.readers.contents import could_be_ids, prose_columns
from causalshift.data.readers.delimited import names_an_image
from causalshift.data.readers.folders import is_image, visible_files
from causalshift.data.readers.jsonl import read_jsonl
from causalshift.data.readers.locating import Finder, names_images_nearby
from causalshift.data.readers.parquet import first_rows, image_holders, read_schema
from causalshift.data.readers.part_tables import by_part, data_files
from causalshift.data.readers.tables import JSON_LINES, MANIFESTS, PARQUET, parse_table, refuse_unread, suffix_of
from causalshift.data.readers.text_files import START, WORKBOOKS, read_start, read_text
from causalshift.data.readers.text_folders import documents_in
from causalshift.errors import CausalShiftError

ROWS = 200
# So few images, all in one folder, may be figures that came with a table.
MOST_FIGURES = 5
_IMAGE_ID = re.compile(r"(.*[ _-])?(image|img|photo|scan)(s|[ _-]?(id|name))?")
Held = Literal["text", "table", "images"]


def holds_texts(source: Path, options: DataOptions) -> bool:
    return bool(options.columns.text or options.columns.pair) or _held(source, options) == "text"


def holds_records(source: Path, options: DataOptions) -> bool:
    return _held(source, options) == "table"


def _held(source: Path, options: DataOptions) -> Held:
    if options.columns.path or options.path_pattern or options.name_pattern or is_image(source.name):
        return "images"
    images = [file for file in visible_files(source) if is_image(file[-1])] if source.is_dir() else []
    if len(images) > MOST_FIGURES or len({image[:-1] for image in images}) > 1:
        return "images"
    if (documents := documents_in(source)) and len(documents) > 4 * len(images):
        return "images" if _lists_images(source.joinpath(*documents[0])) else "text"
    files = data_files(source)
    files = by_part(source, files).get("train", files) if source.is_dir() else files
    file = next((file for file in files if file.name.lower() in MANIFESTS), files[0])
    refuse_unread(file)
    if image_holders(read_schema(file, [file])) if suffix_of(file) in PARQUET else _lists_images(file):
        return "images"
    try:
        table = _first_rows(file, options)
    except CausalShiftError:  # the reader will say what is wrong
        return "images" if images else "text" if suffix_of(file) in JSON_LINES else "table"
    return "images" if len(table.cells) < 4 * len(images) else _by_columns(table, options)


def _lists_images(file: Path) -> bool:
    """A manifest names an image on every line, and other data only here and there."""
    lines = [line for line in read_start(file).splitlines() if re.search(r"\w", line)]
    return 2 * sum(map(names_an_image, lines)) >= len(lines) > 0


def _first_rows(file: Path, options: DataOptions) -> Table:
    if suffix_of(file) in PARQUET:
        return first_rows(file, ROWS)
    if suffix_of(file) in JSON_LINES:
        return read_jsonl(file, options.encoding, ROWS)
    text = read_start(file) if suffix_of(file) in WORKBOOKS else read_text(file, options.encoding, [])
    if len(text) > 4 * START:
        text = text[: text.rfind("\n", 0, 4 * START)]
    return parse_table(file, text, options.columns, texts=True, any_header=True)[0]


def _by_columns(table: Table, options: DataOptions) -> Held:
    cells, columns = table.cells[(table.cells != "").any(axis=1)].head(ROWS), options.columns
    if find_column("path", cells, columns) and suffix_of(table.source) not in JSON_LINES:
        return "images"
    if usual_fields(cells) and not options.unused:
        return "text"
    if options.root or options.levels or _names_images(cells, table.source, columns):
        return "images"
    prose = prose_columns(cells)
    return "text" if prose and not options.unused and len(beside_prose(cells, prose, columns)) <= 1 else "table"


def _names_images(cells: pd.DataFrame, file: Path, columns: Columns) -> bool:
    """Ids with nothing but a label beside them are no inputs, so their images are sought further afield."""
    if any(map(is_image, cells.head(1).to_numpy().ravel())) and len(cells) < ROWS / 10:
        return True
    if names_images_nearby(file, cells):
        return True
    label = find_column("label", cells, columns)
    ids = [name for name in cells if name != label and could_be_ids(cells[name])] if cells.shape[1] <= 2 else []
    if any(_IMAGE_ID.fullmatch(fold(name)) for name in ids):
        return True
    finder = Finder(file.parent)
    return any(2 * sum(bool(finder.matches(cell)) for cell in cells[name]) > len(cells) for name in ids)
