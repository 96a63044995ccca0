"""What an audit comes to, for its page and its files."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from causalshift.data.store.arrays import Store
from causalshift.detect.finding import Detection, Finding, Outcome
from causalshift.inputs.kinds.base import Kind


@dataclass(frozen=True)
class Audited:
    """`examples` is examples.csv, and `rows` has the same examples' keys and metadata.

    With a `stand_in`, the predictions are a linear model's. The user named some `suspects`, and a table has `columns`.
    `command` is the one that makes a project of this data, where it came from a file.
    """

    detection: Detection
    examples: pd.DataFrame
    rows: pd.DataFrame
    kind: Kind
    originals: Store
    stand_in: bool
    suspects: Sequence[str] = ()
    columns: Sequence[str] = ()
    name: str = "your data"
    command: str | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        return self.detection.outcome

    @property
    def open_findings(self) -> list[Finding]:
        """Without those that the user keeps as fair evidence."""
        return [each for each in self.detection.findings if each.outcome != "none"]

    @property
    def accuracy(self) -> float:
        return float((self.examples["label"] == self.examples["prediction"]).mean())
