"""What an audit comes to, for its page and its files."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from causalshift.data.store.arrays import Store
from causalshift.inputs.kinds.base import Kind
from causalshift.shortcuts.finding import Outcome


@dataclass(frozen=True)
class Audited:
    """`examples` is examples.csv, and `rows` has the same examples' keys and metadata. `findings` are those of
    audit.json, and `sides` has for each the places of some examples at its usual end, and at its rare one.

    With a `stand_in`, the predictions are a linear head's. A gain under `missed` might not have shown. `command` is
    the one that makes a project of this data, where it came from a file.
    """

    outcome: Outcome
    examples: pd.DataFrame
    rows: pd.DataFrame
    kind: Kind
    originals: Store
    stand_in: bool
    name: str = "your data"
    command: str | None = None
    missed: float | None = None
    findings: list[dict[str, Any]] = field(default_factory=list)
    sides: list[tuple[list[int], list[int]]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def accuracy(self) -> float:
        return float((self.examples["label"] == self.examples["prediction"]).mean())
