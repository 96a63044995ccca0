"""Tables: each row's numbers and categories, on which the methods train a head."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from causalshift.config.backbone import NO_BACKBONE, BackboneOptions
from causalshift.config.data import DataOptions
from causalshift.data.encoding import Encoding
from causalshift.data.examples import Examples, joined
from causalshift.data.readers.paths import existing
from causalshift.data.readers.recognising import holds_records
from causalshift.data.readers.record_files import list_records
from causalshift.data.readers.records import frame_table, read_records
from causalshift.data.store.arrays import Store, Writer
from causalshift.data.store.prepared import META
from causalshift.data.store.texts import Text, TextWriter
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.strings import Strings
from causalshift.words import some


class Tables(Strings):
    """An example is its cells under the `inputs` columns. Each column's `encoding` is learnt anew in every split."""

    name, noun, unit, preset, export_key = "table", "row", "row", "table", "table"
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
    encoding: tuple[Encoding, ...] = ()

    @classmethod
    def recognises(cls, source: Path, options: DataOptions) -> bool:
        return holds_records(source, options)

    def listed(self, options: DataOptions, labelled: bool) -> Examples:
        return list_records(options, labelled, self.inputs)

    def fitted(self, examples: Examples, options: DataOptions) -> Self:
        return self.model_copy(update={"inputs": self.inputs or examples.fields})

    def writer(self, prepared: Path, count: int) -> Writer:
        return TextWriter(prepared, self.inputs)

    def check(self, backbone: BackboneOptions, options: DataOptions) -> None:
        if backbone.name != NO_BACKBONE:
            raise CausalShiftError(f"backbone.name is {backbone.name}, and a table needs none. Set it to none.")

    def learnt(self, store: Store, keys: Iterable[str]) -> Self:
        encoding = tuple(map(Encoding.learnt, zip(*store.take(keys), strict=True)))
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
            "becomes the training rows' median, and a category that those rows seldom had counts for nothing.",
        ]

    def rearranged(self, examples: Examples) -> Examples:
        cells = examples.rows.filter(like=META).rename(columns=lambda name: name.removeprefix(META))
        return read_records(frame_table(cells, "The data"), DataOptions(), False, self.inputs)

    def gather(self, inputs: Any, open_path: Callable[[Path], Examples]) -> Examples:
        if isinstance(inputs, pd.DataFrame):
            return read_records(frame_table(inputs, "The data frame"), DataOptions(), False, self.inputs)
        paths = inputs if isinstance(inputs, list | tuple) else [inputs]
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise CausalShiftError(f"The model reads a data frame or a table's path, with {some(self.inputs)}.")
        return joined(open_path(existing(os.fspath(path), "an input")) for path in paths)
