"""List the rows of a table of inputs, from its file or folder."""

from collections.abc import Sequence
from dataclasses import replace

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples
from causalshift.data.readers.paths import existing
from causalshift.data.readers.records import read_records
from causalshift.data.readers.tables import open_table, tables_in


def list_records(options: DataOptions, labelled: bool, inputs: Sequence[str]) -> Examples:
    """`inputs` are the columns that a model reads, if there is one already."""
    source = existing(options.source)
    table = open_table(source, options.columns, encoding=options.encoding)[0]
    return replace(read_records(table, options, labelled, inputs), files=tables_in(source), roles=table.roles)
