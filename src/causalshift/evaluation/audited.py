"""What an audit comes to, for its page and its files."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from causalshift.data.examples import WARNING, Examples
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import META
from causalshift.detect.comparing import Comparison
from causalshift.detect.finding import Detection, Finding, Outcome
from causalshift.evaluation.checked import Checked
from causalshift.inputs.kinds.base import Kind


@dataclass(frozen=True)
class Reading:
    """How the data was understood: its `layout` in words, the column of each of the `roles`, those that are `inputs`,
    the `other_columns`, which no model of ours reads, how the `predictions` were read, and the readers' `notes`.
    """

    layout: str = ""
    roles: dict[str, str] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    other_columns: list[str] = field(default_factory=list)
    predictions: str | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, examples: Examples, predictions: str | None) -> "Reading":
        known = [name.removeprefix(META) for name in examples.rows if name.startswith(META)]
        others = [name for name in known if name not in examples.fields]
        notes = [note for note in dict.fromkeys(examples.notes) if not note.startswith(WARNING)]
        return cls(examples.layout, dict(examples.roles), list(examples.fields), others, predictions, notes)


@dataclass(frozen=True)
class Audited:
    """`examples` is examples.csv, and `rows` has the same examples' keys and metadata.

    With a `stand_in`, the predictions are a linear model's. The user named some `suspects`, and a table has `columns`.
    `command` is the one that makes a project of this data, where it came from a file. Deployment data is `checked`.
    Of several labels, this is the audit of one `target`. `groups` are codes [n] that part the rows by class and by
    what was found, and `weights` [n] undo its link to the class. An earlier model gives a `comparison`.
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
    reading: Reading = field(default_factory=Reading)
    command: str | None = None
    checked: Checked | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    target: str | None = None
    numeric: bool = False
    groups: Sequence[np.ndarray] = ()
    weights: np.ndarray | None = None
    comparison: Comparison | None = None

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

    @property
    def mean_error(self) -> float:
        """Of a `numeric` target."""
        return float((self.examples["label"] - self.examples["prediction"]).abs().mean())
