"""Texts and pairs of texts, from tables or folders."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from causalshift.config.backbone import BackboneOptions
from causalshift.config.data import DataOptions
from causalshift.config.shortcuts import NameOptions
from causalshift.data.examples import Examples, joined, unlabelled
from causalshift.data.names import encodable
from causalshift.data.readers.columns import column_key, refuse_other_fields, usual_fields
from causalshift.data.readers.corpora import MAX_CHARACTERS, TOO_LONG, is_blank, read_corpus, screened
from causalshift.data.readers.part_tables import data_files, open_examples
from causalshift.data.readers.paths import existing
from causalshift.data.readers.recognising import holds_texts
from causalshift.data.readers.tables import TABLES, suffix_of
from causalshift.data.readers.text_folders import documents_in, read_documents
from causalshift.data.store.arrays import Store, Writer
from causalshift.data.store.texts import Text, TextWriter
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime
from causalshift.inputs.describing import Describe, by_tokens
from causalshift.inputs.kinds.strings import Strings
from causalshift.words import some

TextInput: TypeAlias = str | Sequence[str] | os.PathLike[str] | pd.DataFrame


class Texts(Strings):
    """`max_tokens` is the length at which an export's tokenizer cuts them."""

    name, noun, unit, preset = "text", "text", "line", "text"
    foreign_keys = ("columns.vector", "labels", "unused", "name_pattern", "path_pattern")
    export_key, reads_text = "text", True
    audited_with = "sentence-transformers/all-MiniLM-L6-v2"

    max_tokens: int = 0

    @property
    def single(self) -> str:
        return "pair" if len(self.fields) > 1 else "text"

    @classmethod
    def recognises(cls, source: Path, options: DataOptions) -> bool:
        return holds_texts(source, options)

    def listed(self, options: DataOptions, labelled: bool) -> Examples:
        source = existing(options.source)
        if documents := documents_in(source):
            return read_documents(source, documents, options, labelled)
        table, form, options = open_examples(source, options, True, labelled)
        return replace(read_corpus(table, options, labelled, form), files=data_files(source))

    def files(self, options: DataOptions) -> list[Path]:
        tests = [existing(test.source, f"data.tests.{name}") for name, test in options.tests.items()]
        return [
            file
            for source in (existing(options.source), *tests)
            for file in [source.joinpath(*each) for each in documents_in(source)] or data_files(source)
        ]

    def fitted(self, examples: Examples, options: DataOptions) -> Self:
        refuse_other_fields(examples.fields, self.fields, options.source)
        return self.model_copy(update={"fields": self.fields or examples.fields})

    def screened(self, examples: Examples, classes: Collection[str] | None) -> Examples:
        return screened(examples, classes)

    def writer(self, prepared: Path, count: int) -> Writer:
        return TextWriter(prepared, self.fields)

    def check(self, backbone: BackboneOptions, options: DataOptions) -> None:
        if not backbone.pretrained:
            raise CausalShiftError(
                f"backbone.name {backbone.name} does not read text, and data.kind is text. Name a transformers "
                "encoder, such as google-bert/bert-base-uncased."
            )

    def encoder(self, backbone: BackboneOptions, notify: Callable[[str], object]) -> Any:
        from causalshift.networks.backbone_sources import open_encoder

        return open_encoder(backbone)

    def extractor(self) -> Callable[[Any, Any], np.ndarray]:
        from causalshift.networks.text import TextBackbone

        return TextBackbone.extract

    def tokenised(self, encoder: Any, items: Sequence[Text]) -> tuple[list[np.ndarray], np.ndarray]:
        return encoder.token_rows(items)

    def is_empty(self, item: Text) -> bool:
        return any(map(is_blank, item))

    def preview(self, rows: pd.DataFrame, store: Store) -> list[Text]:
        return store.take(rows["key"])

    def describers(self, store: Store, options: NameOptions, runtime: Runtime) -> list[tuple[Describe, int]]:
        return [(lambda rows: by_tokens(store.take(rows["key"])), 4000), *super().describers(store, options, runtime)]

    def exported(self, options: DataOptions, backbone: Path) -> Self:
        return self.model_copy(
            update={"max_tokens": json.loads((backbone / "backbone.json").read_bytes())["max_tokens"]}
        )

    def suits(self, shape: tuple[int, ...], encoder: Any) -> bool:
        return len(self.fields) in (1, 2) and getattr(encoder, "max_tokens", None) == self.max_tokens

    def usage(self, code: Callable[[str], str]) -> list[str]:
        example = '("...", "...")' if len(self.fields) > 1 else '"..."'
        return [
            "```sh\ncausalshift predict DIR TABLE --out predictions.csv\ncausalshift evaluate DIR LABELLED_TABLE\n```",
            f'```python\ncausalshift.load("DIR").predict([{example}])\n```',
            f"The model reads {', then '.join(map(code, self.fields))}, with the tokenizer in `backbone/`. A "
            f"{self.single} of more than {self.max_tokens} tokens is cut to that length, and is reported.",
        ]

    def gather(self, inputs: TextInput | Iterable[TextInput], open_path: Callable[[Path], Examples]) -> Examples:
        """A string is a text, and only a path object names a table."""
        fields, texts = self.fields, list[Text]()
        listed = unlabelled([], lambda: iter(texts))
        for item in _several(inputs, len(fields)):
            if isinstance(item, os.PathLike):
                table = open_path(existing(os.fspath(item), "an input"))
                # Two inputs may have one file name, so a place is told by the path as it was given.
                places = {name: _by_path(Path(item), name) for name in table.locations}
                texts += table.items()
                listed.locations += places.values()
                listed.unreadable |= {places[name]: fault for name, fault in table.unreadable.items()}
                listed.files += table.files
                listed.notes += table.notes
                continue
            for given in _frame_rows(item, fields) if isinstance(item, pd.DataFrame) else [item]:
                place = f"row {len(texts) + 1}"
                texts.append(_text(given, fields, place))
                listed.locations.append(place)
                if max(map(len, texts[-1])) > MAX_CHARACTERS:
                    listed.unreadable[place] = f"it {TOO_LONG}"
                elif len(fields) == 1 and suffix_of(Path(name := texts[-1][0])) in TABLES and os.path.isfile(name):  # noqa: PTH113
                    listed.notes.append(f"{name!r} was classified as a text. To read that file, pass Path({name!r}).")
        return joined([listed])


def _several(inputs: Any, count: int) -> Iterable[Any]:
    one_pair = count == 2 and isinstance(inputs, tuple) and len(inputs) == 2 and isinstance(inputs[0], str)
    return [inputs] if one_pair or isinstance(inputs, str | bytes | os.PathLike | pd.DataFrame) else inputs


def _by_path(path: Path, place: str) -> str:
    return encodable(str((path if path.is_dir() else path.parent) / place))


def _frame_rows(frame: pd.DataFrame, fields: tuple[str, ...]) -> Iterable[tuple[Any, ...]]:
    frame = frame.rename(columns=str)
    known = {column_key(name): name for name in frame}
    found = tuple(known[column_key(name)] for name in fields if column_key(name) in known)
    if len(found) < len(fields):
        if not (found := usual_fields(frame)):
            raise CausalShiftError(f"The model reads {some(fields)}, and the data frame has {some(frame, 30)}.")
        refuse_other_fields(found, fields, "The data frame")
    return frame[list(found)].itertuples(index=False, name=None)


def _text(given: Any, fields: tuple[str, ...], place: str) -> tuple[str, ...]:
    """Stripped as a table's cells are. A missing value is an empty text."""
    parts = tuple(given) if isinstance(given, tuple | list | np.ndarray) else (given,)
    if len(parts) != len(fields):
        wanted = f"pairs ({', '.join(fields)})" if len(fields) > 1 else "single texts"
        raise CausalShiftError(
            f"The model reads {wanted}, and {place} is {repr(given)[:60]}. Give a table as a pathlib.Path."
        )
    for part in parts:
        if not isinstance(part, str) and pd.isna(part) is not True:
            raise TypeError(f"Expected a string in {place}, not {type(part).__name__}")
    return tuple(encodable(part).strip() if isinstance(part, str) else "" for part in parts)
