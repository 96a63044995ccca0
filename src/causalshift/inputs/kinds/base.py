"""The half of an input kind that feeds networks, and that an export is described by."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from causalshift.config.backbone import NO_BACKBONE, BackboneOptions
from causalshift.config.data import DIGITS, PACS, DataOptions, Hints
from causalshift.config.shortcuts import NameOptions
from causalshift.data.examples import Examples
from causalshift.data.kind import Reader
from causalshift.data.listing import list_examples
from causalshift.data.named_tests import list_test_set
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime
from causalshift.inputs.describing import Describe, by_columns


class Kind(Reader):
    # What `init` starts from.
    preset: ClassVar[str]
    # The frozen encoder with which `audit` reads it.
    audited_with: ClassVar[str] = NO_BACKBONE
    # The key of its settings in export.json.
    export_key: ClassVar[str]
    # Whether an example is uint8 [H, W, 3], which can be shown, augmented and explained by a heat map.
    pictured: ClassVar[bool] = False
    # Whether examples have `fields` of text, which is known before those are.
    reads_text: ClassVar[bool] = False
    # Whether an example is a vector of the user's own, which may be an embedding or a row of a table.
    bare_numbers: ClassVar[bool] = False
    # The first column of predictions: each input's `path`, or its `row` from 1.
    listed_by: ClassVar[Literal["path", "row"]] = "row"
    # Examples that are classified at a time.
    chunk: ClassVar[int] = 2048

    @classmethod
    def of(cls, options: DataOptions) -> Self:
        """With the settings that `data` has under its fields' names."""
        for key in cls.foreign_keys:
            if attrgetter(key)(options):
                raise CausalShiftError(f"data.{key} is not for {cls.name}. Remove it, or change data.kind.")
        if not cls.has_built_ins and (options.generator or options.source in (DIGITS, PACS)):
            raise CausalShiftError(f"data.kind is {cls.name}, so data.source must be a path, with no generator.")
        return cls.model_validate(options.model_dump(include=cls.model_fields.keys() - Hints.model_fields.keys()))

    @classmethod
    def modules(cls) -> list[str]:
        """Where its code is, for keys."""
        return [base.__module__ for base in cls.__mro__ if issubclass(base, Kind)]

    @property
    def single(self) -> str:
        """What one input to a model is called."""
        return self.noun

    def files(self, options: DataOptions) -> list[Path]:
        """All that reading the source and its test sets would open."""
        tests = (list_test_set(self, name, options) for name in options.tests)
        listings = [list_examples(self, options, ask=False), *tests]
        return [file for examples in listings for file in examples.files]

    def check(self, backbone: BackboneOptions, options: DataOptions) -> None:
        """Refuse a backbone that cannot read this kind."""
        raise NotImplementedError

    def encoder(self, backbone: BackboneOptions, notify: Callable[[str], object]) -> Any:
        """Open a pretrained backbone."""
        raise NotImplementedError

    def extractor(self) -> Callable[[Any, Any], np.ndarray]:
        """The function from an encoder and examples to features [n, width]. Its code is part of their key."""
        raise NotImplementedError

    def tokenised(self, encoder: Any, items: Any) -> tuple[list[np.ndarray], np.ndarray] | None:
        """For an encoder that reads tokens: each example's, and which [n] were cut to its length."""
        return None

    def without(self, examples: Examples, columns: Collection[str]) -> tuple[Self, Examples]:
        """As if the data lacked these columns, which have no role."""
        rows = examples.rows.drop(columns=[META + name for name in columns], errors="ignore")
        return self, replace(examples, rows=rows)

    def learnt(self, store: Store, keys: Iterable[str]) -> Self:
        """With what may only be taken from a split's training rows, which these are."""
        return self

    def spans(self) -> dict[str, tuple[int, ...]]:
        """For a table, once it is `learnt`: the features that each input column fills."""
        return {}

    def stacked(self, items: Any) -> np.ndarray:
        """Examples as a network with no backbone reads them."""
        return np.stack(items)

    def is_empty(self, item: Any) -> bool:
        """Whether there is nothing in an example to classify."""
        return False

    def preview(self, rows: pd.DataFrame, store: Store) -> list[tuple[str, ...]]:
        """A few words on each row's example, for pictures of a kind that is not `pictured`."""
        meta = [name for name in rows if name.startswith(META)][:2]
        return [
            (row["id"], *(f"{name.removeprefix(META)}: {row[name]}" for name in meta)) for _, row in rows.iterrows()
        ]

    def describers(self, store: Store, options: NameOptions, runtime: Runtime) -> list[tuple[Describe, int]]:
        """The ways to find words for some rows, in order of preference, each with the most rows that it can afford."""
        return [(by_columns, 4000)]

    def exported(self, options: DataOptions, backbone: Path) -> Self:
        """With all that an export has to say of its inputs. `backbone` is the folder of any that was stored."""
        return self

    def suits(self, shape: tuple[int, ...], encoder: Any) -> bool:
        """Whether these settings are those of an export's encoder or, without one, of its model's input."""
        raise NotImplementedError

    def usage(self, code: Callable[[str], str]) -> list[str]:
        """The model card's paragraphs on how to feed the model. `code` marks up a user's name."""
        raise NotImplementedError

    def rearranged(self, examples: Examples) -> Examples:
        """Examples that were listed for another model of this kind, as this one reads them."""
        self.fitted(examples, DataOptions(source="The data"))
        return examples

    def gather(self, inputs: Any, open_path: Callable[[Path], Examples]) -> Examples:
        """All that `predict` was given, in order: examples in memory, and paths for `open_path` to list."""
        raise NotImplementedError
