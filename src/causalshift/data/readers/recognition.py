"""Tell text from images by a source's header, for commands that are given a path and nothing else."""

from pathlib import Path

from causalshift.config.data import Columns, Kind
from causalshift.data.readers.columns import find_column, usual_fields
from causalshift.data.readers.delimited import first_line_names, names_an_image, read_start
from causalshift.data.readers.folders import is_image, visible_files
from causalshift.data.readers.parquet import text_only_columns
from causalshift.data.readers.sources import JSON_LINES, MANIFESTS, PARQUET, suffix_of, text_tables
from causalshift.errors import CausalShiftError


def recognise(source: Path, columns: Columns) -> Kind:
    """Text, if a text column is named, or the table has a usual one and no images. The readers report any fault."""
    if columns.text or columns.pair:
        return "text"
    try:
        return "text" if not columns.path and _holds_text(source, columns) else "images"
    except (CausalShiftError, OSError):
        return "images"


def _holds_text(source: Path, columns: Columns) -> bool:
    if source.is_dir():
        if any(is_image(file[-1]) for file in visible_files(source)):
            return False
        tables = text_tables(source)
        source = next((table for table in tables if table.name.lower() in MANIFESTS), tables[0])
    if suffix_of(source) in PARQUET:
        names = text_only_columns(source)
    else:
        start = read_start(source)
        # A manifest names an image on every line, and a corpus only here and there.
        lines = [line for line in start.splitlines() if line.strip()]
        if lines and 2 * sum(map(names_an_image, lines)) >= len(lines):
            return False
        if suffix_of(source) in JSON_LINES:
            return True
        names = first_line_names(start, columns)
    return bool(usual_fields(names)) and not find_column("path", names, columns)
