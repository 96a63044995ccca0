"""Tell from a quick look whether a source holds texts or a table of inputs."""

from pathlib import Path

from causalshift.config.data import DataOptions
from causalshift.data.readers.columns import find_column
from causalshift.data.readers.delimited import first_line_names, names_an_image
from causalshift.data.readers.locating import names_images_nearby
from causalshift.data.readers.parquet import image_holders, read_schema
from causalshift.data.readers.tables import DELIMITED, PARQUET, suffix_of
from causalshift.data.readers.text_files import read_start


def holds_records(source: Path, options: DataOptions) -> bool:
    """A file with three columns or more, and no sign of images."""
    if not source.is_file() or options.columns.path or options.root or options.levels or options.path_pattern:
        return False
    if suffix_of(source) in PARQUET:
        schema = read_schema(source, [source])
        names = [] if image_holders(schema) else schema.names
    elif suffix_of(source) in DELIMITED and not names_an_image(start := read_start(source)):
        names = first_line_names(start, options.columns)
    else:
        return False
    if len(names) <= 2 or find_column("path", names, options.columns):
        return False
    return suffix_of(source) in PARQUET or not names_images_nearby(source, start, options.columns)
