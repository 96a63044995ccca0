"""Tables: each row's numbers and categories, on which the methods train a head."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from causalshift.config.backbone import NO_BACKBONE, BackboneOptions
from causalshift.config.data import DataOptions
from causalshift.data.encoding import Encoding
from causalshift.data.examples import Examples, joined
from causalshift.data.readers.measures import FEWEST_ROWS
from causalshift.data.readers.paths import existing
from causalshift.data.readers.recognising import holds_records
from causalshift.data.readers.record_files import list_records
from causalshift.data.readers.records import frame_table, read_records
from causalshift.data.store.arrays import Store, Writer
from causalshift.data.store.prepared import META
from causalshift.data.store.texts import Text, TextWriter
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.strings import Strings
from causalshift.words import counted, some


class Tables(Strings):
    """An example is its cells under the `inputs` columns. Each column's `encoding` is learnt anew in every split.

    The `categorical` ones hold categories even if those are numbers.
    """

    name, noun, unit, preset, export_key = "table", "row", "row", "table", "table"
    equal_are_copies = False
    foreign_keys = (
        "columns.text",
        "columns.pair",
        "columns.vector",
        "columns.path",
        "labels",
        "generator",
        "name_pattern",
        "path_pattern",
    )

    inputs: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    encoding: tuple[Encoding, ...] = ()

    @classmethod
    def recognises(cls, source: Path, options: DataOptions) -> bool:
        return holds_records(source, options)

    def listed(self, options: DataOptions, labelled: bool) -> Examples:
        return list_records(options, labelled, self.inputs)

    def fitted(self, examples: Examples, options: DataOptions) -> Self:
        columns = list(zip(self.inputs, self.encoding, zip(*examples.items(), strict=True), strict=False))
        for name, encoding, cells in columns:
            _check_column(name, encoding, cells, examples, options.source)
        _note_unknown(columns, examples)
        return self.model_copy(update={"inputs": self.inputs or examples.fields})

    def without(self, examples: Examples, columns: Collection[str]) -> tuple[Self, Examples]:
        kept = [name not in columns for name in self.inputs]
        if not (inputs := tuple(compress(self.inputs, kept))):
            raise CausalShiftError(f"The table has no column to learn from, but for predictions: {some(columns)}.")
        records = [tuple(compress(record, kept)) for record in examples.items()]
        others = replace(super().without(examples, columns)[1], items=lambda: iter(records), fields=inputs)
        return self.model_copy(update={"inputs": inputs}), others

    def writer(self, prepared: Path, count: int) -> Writer:
        return TextWriter(prepared, self.inputs)

    def check(self, backbone: BackboneOptions, options: DataOptions) -> None:
        if backbone.name != NO_BACKBONE:
            raise CausalShiftError(f"backbone.name is {backbone.name}, and a table needs none. Set it to none.")

    def learnt(self, store: Store, keys: Iterable[str]) -> Self:
        columns = zip(self.inputs, zip(*store.take(keys), strict=True), strict=True)
        encoding = tuple(Encoding.learnt(cells, name in self.categorical) for name, cells in columns)
        if not any(each.width for each in encoding):
            raise CausalShiftError(
                f"In the training rows, none of {some(self.inputs)} holds numbers that vary or categories that recur."
            )
        return self.model_copy(update={"encoding": encoding})

    def spans(self) -> dict[str, tuple[int, ...]]:
        ends = np.cumsum([each.width for each in self.encoding]).tolist()
        columns = zip(self.inputs, self.encoding, ends, strict=True)
        return {name: tuple(range(end - encoding.width, end)) for name, encoding, end in columns}

    def stacked(self, items: Sequence[Text]) -> np.ndarray:
        columns = zip(*items, strict=True) if len(items) else [()] * len(self.encoding)
        return np.hstack([encode(cells) for encode, cells in zip(self.encoding, columns, strict=True)])

    def preview(self, rows: pd.DataFrame, store: Store) -> list[Text]:
        cells = (zip(self.inputs, each, strict=True) for each in store.take(rows["key"]))
        return [(", ".join(f"{name}: {cell or 'gap'}" for name, cell in each),) for each in cells]

    def suits(self, shape: tuple[int, ...], encoder: Any) -> bool:
        return len(self.inputs) == len(self.encoding) and shape == (sum(each.width for each in self.encoding),)

    def usage(self, code: Callable[[str], str]) -> list[str]:
        return [
            "```sh\ncausalshift predict DIR TABLE --out predictions.csv\ncausalshift evaluate DIR LABELLED_TABLE\n```",
            '```python\ncausalshift.load("DIR").predict(frame)\n```',
            f"The model reads the columns {', '.join(map(code, self.inputs))}, in any order. A gap among numbers "
            "becomes the training rows' median, and a category that those rows seldom had counts for nothing. A "
            "column that holds another kind of value than it did in training is refused.",
        ]

    def rearranged(self, examples: Examples) -> Examples:
        cells = examples.rows.filter(like=META).rename(columns=lambda name: name.removeprefix(META))
        known = {
            name: pd.Series(own) for name, own in zip(examples.fields, zip(*examples.items(), strict=True), strict=True)
        }
        return self._of_frame(cells.reset_index(drop=True).assign(**known), "The data")

    def _of_frame(self, frame: pd.DataFrame, name: str) -> Examples:
        examples = read_records(frame_table(frame, name), DataOptions(), False, self.inputs)
        self.fitted(examples, DataOptions(source=name))
        return examples

    def gather(self, inputs: Any, open_path: Callable[[Path], Examples]) -> Examples:
        if isinstance(inputs, pd.DataFrame):
            return self._of_frame(inputs, "The data frame")
        paths = inputs if isinstance(inputs, list | tuple) else [inputs]
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise CausalShiftError(f"The model reads a data frame or a table's path, with {some(self.inputs)}.")
        return joined(open_path(existing(os.fspath(path), "an input")) for path in paths)


def _check_column(name: str, encoding: Encoding, cells: Sequence[str], examples: Examples, source: str) -> None:
    """Refuse a column that a trained model can no longer read, and note the cells that it has to pass over."""
    if len(odd := np.flatnonzero(encoding.misfits(cells))):
        first = f"the first is {cells[odd[0]]!r} at {examples.locations[odd[0]]}"
        if encoding.no_longer_fits(cells):
            raise CausalShiftError(
                f"{source}: the column {name!r} held {encoding.holds} in training, and now has "
                f"{counted(len(odd), 'cell')} of another kind: {first}. Write them as in training, or leave them empty."
            )
        examples.notes.append(f"In the column {name!r}, the model cannot read {counted(len(odd), 'cell')}: {first}.")
    elif encoding.width and len(cells) >= FEWEST_ROWS and not any(cells):
        examples.notes.append(f"The column {name!r} is empty, so the model goes without it.")


def _note_unknown(columns: Sequence[tuple[str, Encoding, Sequence[str]]], examples: Examples) -> None:
    """One note for all the categories that have no feature, since a wide table has a few in most columns."""
    names, count, first = [], 0, ""
    for name, encoding, cells in columns:
        if len(rows := np.flatnonzero(encoding.unknown(cells))):
            names.append(name)
            count += len(rows)
            first = first or f"{cells[rows[0]]!r} at {examples.locations[rows[0]]}"
    if names:
        examples.notes.append(
            f"In {some(names, 4)}, {counted(count, 'cell')} will count for nothing, since training seldom or never "
            f"had their values: the first is {first}."
        )
