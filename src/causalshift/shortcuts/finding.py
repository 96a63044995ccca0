"""What a search for a shortcut found in one split. Nothing here imports torch."""

from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from causalshift.files import read_json, write_json
from causalshift.shortcuts.cut import Trial

FORMAT = 1
AGREES, CONTRADICTS = "agrees", "contradicts"


class Finding(BaseModel):
    """`table` has a row for each source row: its id, cue, environment and weight in the score, and its group under
    each way of inferring environments. `columns` named the cue, which has `kinds` values; with none it was inferred.
    `bias` describes the named bias that stood in for a search. `keys` are those of its work, for `clean` to keep.
    """

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, populate_by_name=True)

    table: pd.DataFrame = Field(default_factory=pd.DataFrame, exclude=True)
    columns: list[str] = []
    kinds: int
    shortcut: bool
    tested: bool = False
    few_counterexamples: bool = Field(default=False, alias="thin")
    trials: list[Trial] = []
    notes: list[str] = []
    bias: dict[str, Any] | None = None
    resembles: str | None = None
    diagnosis: list[dict[str, Any]] = []
    warnings: dict[str, str | None] = {}
    keys: list[str] = []

    def save(self, stem: Path) -> None:
        write_json(stem.with_suffix(".json"), {"format": FORMAT} | self.model_dump(by_alias=True))
        self.table.to_parquet(stem.with_suffix(".parquet"), index=False)

    @classmethod
    def load(cls, stem: Path) -> "Finding":
        return cls(**read_json(stem.with_suffix(".json"), FORMAT), table=pd.read_parquet(stem.with_suffix(".parquet")))
