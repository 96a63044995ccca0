"""List the rows of a table of inputs, from its file or folder."""

from collections.abc import Sequence
from dataclasses import replace

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples
from causalshift.data.readers.part_tables import data_files, open_examples
from causalshift.data.readers.paths import existing
from causalshift.data.readers.records import read_records
from causalshift.data.readers.vectors import ARRAYS
from causalshift.errors import CausalShiftError
from causalshift.words import some


def list_records(options: DataOptions, labelled: bool, inputs: Sequence[str]) -> Examples:
    """`inputs` are the columns that a model reads, if there is one already."""
    source = existing(options.source)
    if inputs and source.suffix.lower() in ARRAYS:
        raise CausalShiftError(
            f"{source} is an array, and the model reads a table with the columns {some(inputs, 12)}. Save the rows as "
            "CSV or Parquet, under those names."
        )
    table, _, options = open_examples(source, options, False, labelled)
    examples = read_records(table, options, labelled, inputs)
    return replace(examples, files=data_files(source), roles=table.roles, questions=table.questions)
