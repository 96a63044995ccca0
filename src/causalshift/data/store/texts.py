"""The prepared texts, found by the key of their content.

texts.json     format, and `fields`: the user's one or two column names, or none when the data is images
texts.parquet  key, text and for pairs pair, sorted by key
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from causalshift.config.data import TEXT_ROLES
from causalshift.data.store.prepared import FORMAT
from causalshift.errors import CausalShiftError
from causalshift.files import read_json, write_json

Text = tuple[str, ...]


def text_key(text: Text) -> str:
    """The name under which a text or a pair is stored."""
    return hashlib.sha256(json.dumps(text).encode()).hexdigest()[:32]


def holds_text(prepared: Path) -> bool:
    """Whether the prepared examples are texts. Only texts/ is read, and data prepared without it is images."""
    header = prepared / "texts" / "texts.json"
    return header.is_file() and bool(read_json(header, FORMAT)["fields"])


def write_texts(prepared: Path, fields: tuple[str, ...], texts: Mapping[str, Text]) -> None:
    """Store texts by key. With no fields this is the marker of image data."""
    write_json(prepared / "texts" / "texts.json", {"format": FORMAT, "fields": fields})
    if fields:
        keys = sorted(texts)
        columns = {role: [texts[key][place] for key in keys] for place, role in enumerate(TEXT_ROLES[: len(fields)])}
        schema = pa.schema(dict.fromkeys(("key", *columns), pa.large_string()))
        pq.write_table(pa.table({"key": keys, **columns}, schema), prepared / "texts" / "texts.parquet")


class TextStore:
    """Texts by key. They are read on first use, and are not sent along when the store goes to another process."""

    def __init__(self, prepared: Path) -> None:
        self._folder = prepared / "texts"
        self.fields: tuple[str, ...] = tuple(read_json(self._folder / "texts.json", FORMAT)["fields"])

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return TextStore, (self._folder.parent,)

    @cached_property
    def _table(self) -> pa.Table:
        try:
            return pq.read_table(self._folder / "texts.parquet")
        except (pa.ArrowException, OSError) as error:
            raise CausalShiftError(
                f"{self._folder} is damaged, or holds no texts. Run `dvc checkout --force`, or prepare again."
            ) from error

    @cached_property
    def _keys(self) -> np.ndarray:
        return np.array(self.keys(), dtype="S")

    def keys(self) -> list[str]:
        """Every key, sorted."""
        return list(self._table["key"].to_pylist())

    def take(self, keys: Iterable[str]) -> list[Text]:
        """A tuple of one string for each field, in the order asked for."""
        wanted = np.array(list(keys), dtype="S")
        places = np.searchsorted(self._keys, wanted).clip(max=len(self._keys) - 1)
        if (missing := self._keys[places] != wanted).any():
            raise CausalShiftError(f"{self._folder} has no text {wanted[missing][0].decode()}. Run prepare again.")
        return list(zip(*(each.take(places).to_pylist() for each in self._table.columns[1:]), strict=True))
