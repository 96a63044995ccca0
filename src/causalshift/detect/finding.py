"""What the detector says. A finding has this one schema in an audit, a verdict and an estimator."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, computed_field

from causalshift.config.shortcuts import CutOptions, Overrides, Ruling
from causalshift.core.attribute import Attribute
from causalshift.core.target import Measure
from causalshift.detect.candidate import Origin, Reason
from causalshift.mitigate.cut import FIRST_TRIED, NO_CUT, Cut, Trial, best_trial
from causalshift.words import interleaved

Outcome = Literal["found", "suspected", "none", "untestable"]
OUTCOMES: tuple[Outcome, ...] = ("found", "suspected", "none", "untestable")
TableColumn = Literal["cue", "contradicts", "value"]
# The name of a finding for which deployment data shows two signals to have parted, and not which of them is the cue.
PARTED = "parted-signals"


def table_key(what: TableColumn, name: str) -> str:
    """A cue's column in a detection's table. The higher its `value`, the more surely a contradicting row is one."""
    return f"{what}:{name}"


class End(BaseModel):
    """The rows of one class that have one of some `values`: how many `examples`, and how many of them are `right`.

    `state` describes exactly those rows. `words` name them, where any fit. For a numeric target, a
    prediction is right in the right half, and the rows have a `mean_error`.
    """

    state: str
    values: list[int]
    words: list[str] = []
    right: int
    examples: int
    mean_error: float | None = None


class Cell(BaseModel):
    """The same for one class and one state, and whether its rows `contradict` the cue."""

    label: str
    state: str
    right: int
    examples: int
    contradicts: bool
    mean_error: float | None = None


class Marks(BaseModel):
    """A `state` that goes with a class: `inside` of its `of_class` rows have it, and `outside` of the `others`."""

    label: str
    value: int
    state: str
    inside: int
    of_class: int
    outside: int
    others: int


class Side(BaseModel):
    """One value of a cue in deployment data: its `state` in words, and the `share` of the rows that have it there.

    In the source it has a `source_share`, and goes with the class `label`, which `source_rate` of its rows have.
    """

    state: str
    value: int
    words: list[str] = []
    share: float
    source_share: float | None = None
    label: str | None = None
    source_rate: float | None = None


class Transfer(BaseModel):
    """Whether a cue's link to the class `holds` in deployment data, has `changed`, or is `unknown`, and then `why`.

    `kept` is the part of the link that is left, with a standard `error`: 1 for all, 0 for none, less for a reversal.
    """

    status: Literal["holds", "changed", "unknown"]
    kept: float | None = None
    error: float | None = None
    sides: list[Side] = []
    why: str = ""


class Effect(BaseModel):
    """What an `edit` of the cue `name` in a model's input did: it `changed` the answers for so many `examples`.

    They are of the class `label`, where one stands out. Predicted numbers `moved` by so much on average. An edit is
    `decisive` where it is exact enough to overrule the gap.
    """

    model_config = ConfigDict(populate_by_name=True)

    name: str
    edit: str
    label: str | None = Field(default=None, alias="class")
    changed: int
    examples: int
    moved: float | None = None
    outcome: Literal["follows", "ignores", "unclear"]
    decisive: bool

    @computed_field  # type: ignore[prop-decorator]
    @property
    def share(self) -> float:
        return self.changed / self.examples


class Cue(BaseModel):
    """Something that a model relies on.

    So many rows are `contradicting`, and accuracy on them is lower by a `gap`, with a standard `error`, than on
    comparable rows. Those are of the same class and, where the gap is `adjusted`, alike in a table's other columns.
    In the class `label`, which shows it best, `rare` is some of them and `usual` is not.

    Where the model was not shown to have `followed` it, it is listed for a value that `marks` a class. With
    deployment data, `deployment` says what became of its link there. `effects` are of editing it in the input.

    Where the `measure` is the error, the target is a number, and gaps and gains are in its units.
    """

    model_config = ConfigDict(populate_by_name=True)

    name: str
    origin: Origin
    about: str
    values: list[str]
    label: str | None = Field(default=None, alias="class")
    usual: End | None = None
    rare: End | None = None
    cells: list[Cell] = []
    contradicting: int
    gap: float | None = None
    error: float | None = None
    adjusted: bool = False
    followed: bool = True
    marks: Marks | None = None
    column: str | None = None
    phrase: str | None = None
    resembles: str | None = None
    note: str = ""
    deployment: Transfer | None = None
    effects: list[Effect] = []
    measure: Measure = "accuracy"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def words(self) -> list[str]:
        """Those of both ends in turn."""
        if self.phrase:
            return [self.phrase]
        own = interleaved(end.words for end in (self.usual, self.rare) if end)
        return own or interleaved(side.words for side in (self.deployment.sides if self.deployment else ()))

    @property
    def latent(self) -> bool:
        return self.origin in ("factor", "inferred", "parted")

    @property
    def points_to_class(self) -> bool:
        """Whether its value is the class that an example's look points to."""
        return self.origin in ("inferred", "bias")

    def called(self, end: End) -> str:
        """One of its ends, by its words if it has no name of its own."""
        other = self.rare if end is self.usual else self.usual
        if self.latent and end.words:
            return ", ".join(end.words[:3])
        if self.latent and other and other.words:
            return f"without {', '.join(other.words[:3])}"
        return end.state

    def key(self, what: TableColumn) -> str:
        return table_key(what, self.name)

    def contradicting_rows(self, table: pd.DataFrame) -> np.ndarray:
        """Their places, the surest first."""
        rows = np.flatnonzero(table[self.key("contradicts")])
        return rows[np.argsort(-table[self.key("value")].to_numpy()[rows], kind="stable")]


class Finding(Cue):
    """A cue with a `reason` for doubt. One that the user keeps as fair evidence has the outcome `none`.

    settles             the share of a blind guess's mistakes that it takes away, alone or with its `partners`
    before, after       accuracy, or mean error, on the contradicting rows: the model's, and a probe's after the repair
    others              the model's on the rest of their classes
    gain, gain_error    what its best repair adds to the balanced score, and the standard error of that
    grew                whether another's repair made it worse
    remedy              what can be done: leave its `column` out, `repair` by its contradicting rows, or only change
                        the `data`. `span` has that column's features
    """

    outcome: Outcome
    reason: Reason
    ruling: Ruling | None = None
    settles: float | None = None
    partners: list[str] = []
    before: float | None = None
    after: float | None = None
    others: float | None = None
    gain: float | None = None
    gain_error: float | None = None
    grew: bool = False
    separation: float | None = None
    remedy: Literal["column", "repair", "data"] = "repair"
    span: tuple[int, ...] = ()
    in_table: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rows(self) -> int:
        return self.contradicting

    @computed_field  # type: ignore[prop-decorator]
    @property
    def collect(self) -> list[str]:
        """The rare examples that would help. A table's rows are facts, and nobody can go and get other ones."""
        if self.in_table or not self.rare:
            return []
        which = f"[{self.label}]" if self.measure == "error" else f"class {self.label!r}"
        return [f"{which} with [{self.called(self.rare)}]: you have {self.rare.examples:,}"]

    @property
    def removable(self) -> bool:
        """Whether it is found, and is a column or a phrase that can be taken out of the inputs."""
        return self.outcome == "found" and (self.remedy == "column" or bool(self.phrase))

    def attribute(self, table: pd.DataFrame) -> Attribute:
        return Attribute(table[self.key("cue")].to_numpy(), len(self.values), self.points_to_class, self.span)


class Tested(BaseModel):
    """One candidate, whatever came of it: its counts, its gap with a 95% interval, and its `outcome` in a few words."""

    name: str
    origin: Origin
    values: int
    contradicting: int
    contradicting_right: int
    others: int
    others_right: int
    gap: float | None
    low: float | None
    high: float | None
    outcome: str
    reason: Reason | None = None
    contradicting_error: float | None = None
    others_error: float | None = None


class Detection(BaseModel):
    """Two answers: what the model `relies_on` with no reason for doubt, and the `findings`. The strongest come first.

    `table` has a row for each example, with the model's `prediction` and the columns of both. `trials` are of the
    findings that are `cut_along` together: those that are found or, failing those, suspected. A gap under `missed`
    might not have shown. Where nothing was `testable`, the first of the `notes` says why. Deployment data may have
    `settled` the cut, in place of the trials. `ignored` are likely shortcuts that a given model does not follow.
    `asked` has the effect of every edit that a model was called with.
    """

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, populate_by_name=True)

    table: pd.DataFrame = Field(default_factory=pd.DataFrame, exclude=True)
    findings: list[Finding] = []
    relies_on: list[Cue] = []
    ignored: list[Cue] = []
    tested: list[Tested] = []
    asked: list[Effect] = []
    testable: bool = False
    cut_along: list[str] = []
    trials: list[Trial] = []
    settled: Cut | None = None
    overrides: Overrides = Overrides()
    missed: float | None = None
    notes: list[str] = []

    @property
    def outcome(self) -> Outcome:
        outcomes = {each.outcome for each in self.findings}
        if "found" in outcomes:
            return "found"
        if "suspected" in outcomes:
            return "suspected"
        return "none" if self.testable else "untestable"

    @property
    def repaired(self) -> list[Finding]:
        """Those that are repaired by default."""
        return [each for each in self.findings if each.outcome == "found" and each.name in self.cut_along]

    def answers(self) -> dict[str, list[dict[str, Any]]]:
        """As audit.json and verdict.json hold them."""
        return self.model_dump(mode="json", by_alias=True, include={"findings", "relies_on", "tested"})

    def attributes(self) -> list[Attribute]:
        """Those that a cut takes away."""
        named = {each.name: each for each in self.findings}
        return [named[name].attribute(self.table) for name in self.cut_along]

    @property
    def can_cut(self) -> bool:
        """Whether there is a cue to cut along, if only a guess."""
        return self.testable

    def cut(self, options: CutOptions) -> Cut:
        """The winner of the trials, where there is a shortcut or a suspect, or the user insists."""
        wanted = options.cut == "on" or (options.cut == "auto" and bool(self.cut_along))
        if not (wanted and self.can_cut):
            return NO_CUT
        if self.settled:
            return self.settled
        best = best_trial(self.trials, Overrides() if options.strength else self.overrides)
        if self.trials and not best:
            return NO_CUT
        cut = best.cut if best else FIRST_TRIED[0]
        return Cut(cut.swap, options.strength or cut.strength, cut.weights_only, cut.columns_only)


def outcome_of(detections: Sequence[Detection]) -> Outcome:
    """Over splits: found in half of them, or else suspected if found in one or suspected in half."""
    outcomes = [each.outcome for each in detections]
    if 2 * outcomes.count("found") >= len(outcomes):
        return "found"
    if "found" in outcomes or 2 * outcomes.count("suspected") >= len(outcomes):
        return "suspected"
    return "untestable" if set(outcomes) == {"untestable"} else "none"
