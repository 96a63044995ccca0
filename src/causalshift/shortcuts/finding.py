"""What a search for shortcuts found in one split. Nothing here imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from causalshift.config.shortcuts import CutOptions, Ruling, Rulings
from causalshift.files import read_json, write_json
from causalshift.shortcuts.cut import FIRST_TRIED, NO_CUT, Cut, Trial, best_trial

FORMAT = 2
AGREES, CONTRADICTS = "agrees", "contradicts"
Outcome = Literal["found", "suspected", "none", "untestable"]
Origin = Literal["column", "bias", "factor", "inferred"]


class Shortcut(BaseModel):
    """One suspect that the evidence, or the user, did not dismiss. Its cue has `kinds` values, or `states`.

    `before` and `after` are the accuracy on the `rows` that contradict it, without and with the repair, and `others`
    is that on the rest of their classes, without. `strength` is that gap in standard errors. `gain` is what its best
    repair adds to the balanced score, with a standard `error`. It `grew` if another's repair made it worse.
    `rare` lists what to collect, as a class, a description and a count. `resembles` names a column that is like it.
    `words` has those for two of its states, if a name fits.
    """

    name: str
    origin: Origin
    kinds: int
    outcome: Outcome
    ruling: Ruling | None = None
    rows: int
    before: float | None = None
    after: float | None = None
    others: float | None = None
    strength: float | None = None
    gain: float | None = None
    error: float | None = None
    separation: float | None = None
    grew: bool = False
    resembles: str | None = None
    states: list[str] = []
    rare: list[tuple[str, str, int]] = []
    words: dict[int, list[str]] = {}

    @property
    def in_words(self) -> str:
        """Such as "forest, bamboo vs ocean, lake", or nothing."""
        return " vs ".join(", ".join(self.words[state][:3]) or "none of those" for state in sorted(self.words))

    @property
    def inferred(self) -> bool:
        """Whether its cue is the class that an example's look points to."""
        return self.origin in ("inferred", "bias")

    @property
    def counts_as(self) -> Outcome:
        return "found" if self.ruling == "forced" else "none" if self.ruling == "kept" else self.outcome

    def column(self, what: Literal["cue", "contradicts", "value"]) -> str:
        """In a finding's table. The higher its `value`, the more surely a contradicting row is one."""
        return f"{what}:{self.name}"


class Finding(BaseModel):
    """`table` has a row for each source row: its id, cue, environment and weight in the score, its group under each
    way of inferring environments, and the columns of each of the `shortcuts`, which come strongest first.

    The `cue` has `kinds` values, and is the first shortcut's or else the best guess. `trials` are of the `repaired`
    ones together, or else of the first. A gain under `missed` might not have shown. `columns` are those that the
    user suspects, and `bias` describes a named bias that stood in for a search. `keys` are for `clean` to keep.
    """

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, populate_by_name=True)

    table: pd.DataFrame = Field(default_factory=pd.DataFrame, exclude=True)
    columns: list[str] = []
    kinds: int
    inferred: bool = True
    shortcut: bool
    tested: bool = False
    few_counterexamples: bool = Field(default=False, alias="thin")
    shortcuts: list[Shortcut] = []
    trials: list[Trial] = []
    rulings: Rulings = Rulings()
    suspects: int = 0
    missed: float | None = None
    notes: list[str] = []
    bias: dict[str, Any] | None = None
    diagnosis: list[dict[str, Any]] = []
    warnings: dict[str, str | None] = {}
    keys: list[str] = []

    @property
    def repaired(self) -> list[Shortcut]:
        return [each for each in self.shortcuts if each.counts_as == "found"]

    @property
    def outcome(self) -> Outcome:
        if self.shortcut:
            return "found"
        if any(each.counts_as == "suspected" for each in self.shortcuts):
            return "suspected"
        return "none" if self.tested else "untestable"

    @property
    def scores_cut(self) -> bool:
        """Whether the score rewards a cut, and rests on enough examples to choose its checkpoint."""
        return bool(self.shortcut or self.columns) and not self.few_counterexamples

    def cut(self, options: CutOptions) -> Cut:
        """The winner of the trials, where there is a shortcut or a suspect, or the user insists."""
        wanted = options.cut == "on" or (options.cut == "auto" and self.outcome in ("found", "suspected"))
        if not (wanted and self.tested):
            return NO_CUT
        best = best_trial(self.trials, Rulings() if options.strength else self.rulings)
        if self.trials and not best:
            return NO_CUT
        cut = best.cut if best else FIRST_TRIED[0]
        return Cut(cut.swap, options.strength or cut.strength, cut.weights_only)

    def save(self, stem: Path) -> None:
        write_json(stem.with_suffix(".json"), {"format": FORMAT} | self.model_dump(by_alias=True))
        self.table.to_parquet(stem.with_suffix(".parquet"), index=False)

    @classmethod
    def load(cls, stem: Path) -> "Finding":
        stored = read_json(stem.with_suffix(".json"), FORMAT)
        stored.setdefault("inferred", not stored["columns"])  # format 1 had one cue
        return cls(**stored, table=pd.read_parquet(stem.with_suffix(".parquet")))


def outcome_of(findings: Sequence[Finding]) -> Outcome:
    """Over splits: found in half of them, or else suspected if found in one or suspected in half."""
    outcomes = [finding.outcome for finding in findings]
    if 2 * outcomes.count("found") >= len(outcomes):
        return "found"
    if "found" in outcomes or 2 * outcomes.count("suspected") >= len(outcomes):
        return "suspected"
    return "untestable" if set(outcomes) == {"untestable"} else "none"
