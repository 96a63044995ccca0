"""The half of an input kind that reads and stores examples. `inputs.kinds` has the other half, and the kinds."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples, Unreadable
from causalshift.data.names import fold
from causalshift.data.store.arrays import Store, Writer


class Reader(BaseModel):
    """An instance holds what decides how an example is read, so training and prediction read alike."""

    model_config = ConfigDict(frozen=True)

    name: ClassVar[str]
    # What messages call one example, and a thing that cannot be read.
    noun: ClassVar[str]
    unit: ClassVar[str]
    # Keys under `data` that mean nothing for this kind, and whether the built-in data sets are of it.
    foreign_keys: ClassVar[tuple[str, ...]] = ()
    has_built_ins: ClassVar[bool] = False
    # Whether equal examples are copies of one, or different people or things that happen to be alike.
    equal_are_copies: ClassVar[bool] = True
    # How many unreadable ones a message lists.
    most_named: ClassVar[int | None] = 50

    # The user's names for an example's one or two texts, if it has any.
    fields: tuple[str, ...] = ()

    @classmethod
    def recognises(cls, source: Path, options: DataOptions) -> bool:
        """Whether a source is of this kind, from a quick look. Faults are for `listed` to report."""
        raise NotImplementedError

    def listed(self, options: DataOptions, labelled: bool) -> Examples:
        raise NotImplementedError

    def fitted(self, examples: Examples, options: DataOptions) -> Self:
        """With what only the data can say, such as a width. Once that is known, data that differs is refused."""
        return self

    def screened(self, examples: Examples, classes: Collection[str] | None) -> Examples:
        """Those of the labelled examples that can be used."""
        return examples

    def read(self, examples: Examples) -> Iterator[Any]:
        """For each row, its example as it is stored, or an `Unreadable`."""
        return examples.items()

    def read_with_provenance(self, examples: Examples) -> Iterator[tuple[Any, dict[str, str]]]:
        """The same, each with what is known of how it was recorded."""
        return ((item, {}) for item in self.read(examples))

    def key(self, item: Any) -> str:
        """The name under which an example is stored, from its content."""
        return hashlib.sha256(item.tobytes()).hexdigest()[:32]

    def keyed(self, examples: Examples) -> Iterator[tuple[str, Any, dict[str, str]]]:
        """Each row's key, which only its copies share, its example and its provenance. An unreadable one has no key."""
        seen = Counter[str]()
        roles = examples.rows.filter(["domain", "split", "label"]).to_numpy()
        for own, (item, provenance) in zip(roles, self.read_with_provenance(examples), strict=True):
            key = "" if isinstance(item, Unreadable) else self.key(item)
            if key and not self.equal_are_copies:
                seen[alike := fold(" ".join([key, *own]))] += 1
                key = hashlib.sha256(f"{alike} {seen[alike]}".encode()).hexdigest()[:32]
            yield key, item, provenance

    def doubt(self, item: Any) -> str | None:
        """A note on examples like this one, with {} where they are to be listed."""
        return None

    def writer(self, prepared: Path, count: int) -> Writer:
        raise NotImplementedError

    def store(self, prepared: Path) -> Store:
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
