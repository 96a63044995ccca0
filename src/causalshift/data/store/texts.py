"""The prepared texts, found by the key of their content.

texts.json     format, and `fields`: the user's column names
texts.parquet  key, text and for pairs pair, sorted by key. A table's further cells are under 3, 4 and so on
"""

from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from causalshift.config.data import TEXT_ROLES
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import FORMAT
from causalshift.errors import CausalShiftError
from causalshift.files import read_json, write_json

Text = tuple[str, ...]


class TextWriter:
    def __init__(self, prepared: Path, fields: tuple[str, ...]) -> None:
        self._folder, self._fields, self._texts = prepared / "texts", fields, dict[str, Text]()

    def add(self, key: str, item: Text) -> None:
        self._texts[key] = item

    def finish(self, used: Collection[str]) -> None:
        write_json(self._folder / "texts.json", {"format": FORMAT, "fields": self._fields})
        keys, count = sorted(used), len(self._fields)
        roles = [*TEXT_ROLES, *map(str, range(3, count + 1))][:count]
        columns = {role: [self._texts[key][place] for key in keys] for place, role in enumerate(roles)}
        schema = pa.schema(dict.fromkeys(("key", *columns), pa.large_string()))
        pq.write_table(pa.table({"key": keys, **columns}, schema), self._folder / "texts.parquet")


class TextStore(Store):
    """Texts by key. They are read on first use, and are not sent along when the store goes to another process."""

    _folder: Path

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
    def _keys(self) -> np.ndarray:  # type: ignore[override]
        return np.array(self._table["key"].to_pylist(), dtype="S")

    def take(self, keys: Iterable[str]) -> list[Text]:
        """A tuple of one string for each field, in the order asked for."""
        places = self._places(keys)
        return list(zip(*(each.take(places).to_pylist() for each in self._table.columns[1:]), strict=True))
