"""Embeddings: vectors that the user made, on which the methods train a head."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

from causalshift.config.backbone import NO_BACKBONE, BackboneOptions
from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples, joined
from causalshift.data.readers.columns import usual_fields
from causalshift.data.readers.folders import is_image, visible_files
from causalshift.data.readers.parquet import image_holders, read_schema
from causalshift.data.readers.paths import existing
from causalshift.data.readers.sources import list_images
from causalshift.data.readers.tables import PARQUET, suffix_of, tables_in
from causalshift.data.readers.vectors import ARRAYS, read_vectors, vector_columns, vector_examples
from causalshift.data.store.arrays import ArrayStore, ArrayWriter, Store, Writer
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.base import Kind


class Embeddings(Kind):
    name, noun, unit, preset = "embeddings", "vector", "row", "embeddings"
    foreign_keys = ("columns.text", "columns.pair", "generator", "unused", "name_pattern", "path_pattern")
    export_key, bare_numbers = "embeddings", True

    width: int = 0

    @classmethod
    def recognises(cls, source: Path, options: DataOptions) -> bool:
        """An array; or Parquet with lists of numbers, unless it also has texts, images, or paths that lead to files."""
        if options.columns.vector or source.suffix.lower() in ARRAYS:
            return True
        if options.labels:
            return not (source.is_dir() and any(is_image(file[-1]) for file in visible_files(source)))
        if suffix_of(first := tables_in(source)[0]) not in PARQUET or options.columns.text or options.columns.pair:
            return False
        schema = read_schema(first, [first])
        if not vector_columns(schema) or image_holders(schema) or usual_fields(schema.names):
            return False
        try:
            list_images(source, options, labelled=False)
        except CausalShiftError:
            return True
        return False

    def listed(self, options: DataOptions, labelled: bool) -> Examples:
        return read_vectors(existing(options.source), options, labelled)

    def fitted(self, examples: Examples, options: DataOptions) -> Self:
        width = len(next(examples.items()))
        if self.width not in (0, width):
            raise CausalShiftError(
                f"{options.source} has the shape [{len(examples)}, {width}], and training is on {self.width:,} "
                "columns. Make both with the same encoder."
            )
        return self.model_copy(update={"width": width})

    def writer(self, prepared: Path, count: int) -> Writer:
        return ArrayWriter(prepared / "vectors", self.width)

    def store(self, prepared: Path) -> Store:
        return ArrayStore.open(prepared / "vectors")

    def check(self, backbone: BackboneOptions, options: DataOptions) -> None:
        if backbone.name != NO_BACKBONE:
            raise CausalShiftError(f"backbone.name is {backbone.name}, and {self.name} need none. Set it to none.")

    def suits(self, shape: tuple[int, ...], encoder: Any) -> bool:
        return shape == (self.width,)

    def usage(self, code: Callable[[str], str]) -> list[str]:
        return [
            "```sh\ncausalshift predict DIR X.npy --out predictions.csv\n"
            "causalshift evaluate DIR X.npy --labels TABLE\n```",
            '```python\ncausalshift.load("DIR").predict(X)\n```',
            f"`X` is an array [rows, {self.width}], made by the same encoder and in the same way as the training data.",
        ]

    def gather(self, inputs: Any, open_path: Callable[[Path], Examples]) -> Examples:
        paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        if isinstance(paths, list | tuple) and all(isinstance(path, str | os.PathLike) for path in paths):
            return joined(open_path(existing(os.fspath(path), "an input")) for path in paths)
        try:
            vectors = np.atleast_2d(inputs)
        except ValueError as error:
            raise CausalShiftError(f"The vectors differ in shape, and the model reads [rows, {self.width}].") from error
        examples = vector_examples(vectors, "The array")
        self.fitted(examples, DataOptions(source="The array"))
        return examples
