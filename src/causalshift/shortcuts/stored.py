"""One split's detection, with the environments that training takes from it, as it is stored. It imports no torch."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field

from causalshift.core.attribute import Attribute
from causalshift.detect.finding import Detection
from causalshift.files import read_json, write_json
from causalshift.shortcuts.migration import from_earlier_format

FORMAT = 3
AGREES, CONTRADICTS = "agrees", "contradicts"


class SplitDetection(Detection):
    """Its `table` also has each source row's id, cue, environment and weight in the score, and its group under each
    way of inferring environments that is in use.

    The `cue` has `cue_values` values, and is the first finding's or else the best guess. `columns` are those that the
    user suspects, and `bias` describes a named bias that stood in for a search. `keys` are for `clean` to keep.
    """

    columns: list[str] = Field(default_factory=list)
    cue_values: int
    cue_points_to_class: bool = True
    few_counterexamples: bool = False
    bias: dict[str, Any] | None = None
    diagnosis: list[dict[str, Any]] = Field(default_factory=list)
    warnings: dict[str, str | None] = Field(default_factory=dict)
    keys: list[str] = Field(default_factory=list)

    @property
    def scores_cut(self) -> bool:
        """Whether the score rewards a cut, and rests on enough examples to choose its checkpoint."""
        return bool(self.repaired or self.columns) and not self.few_counterexamples

    @property
    def can_cut(self) -> bool:
        """The columns that the user named are a cue even where a model's mistakes give none."""
        return self.testable or bool(self.columns and self.tested)

    def attributes(self) -> list[Attribute]:
        """With no finding, a cut that the user insists on takes the best guess away."""
        guess = Attribute(self.table["cue"].to_numpy(), self.cue_values, self.cue_points_to_class)
        return super().attributes() or [guess]

    def save(self, stem: Path) -> None:
        write_json(stem.with_suffix(".json"), {"format": FORMAT} | self.model_dump(mode="json", by_alias=True))
        self.table.to_parquet(stem.with_suffix(".parquet"), index=False)

    @classmethod
    def load(cls, stem: Path) -> "SplitDetection":
        stored, table = read_json(stem.with_suffix(".json"), FORMAT), pd.read_parquet(stem.with_suffix(".parquet"))
        if stored["format"] < FORMAT:
            stored, table = from_earlier_format(stored, table)
        return cls(**stored, table=table)
