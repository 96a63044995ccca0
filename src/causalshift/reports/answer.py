"""The first five lines of a verdict, and the commands that it offers. Each command is run by a test."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from causalshift.config.names import BALANCED, BASELINE, CAUSAL, INVARIANT
from causalshift.detect.finding import OUTCOMES, Finding, outcome_of
from causalshift.evaluation.results import by_seed
from causalshift.evaluation.verdict import Choice
from causalshift.reports import finding_words as words
from causalshift.shortcuts.stored import SplitDetection
from causalshift.words import repro_with

EXPORT = "causalshift export ../classifier"
# A fall from validation to test is in the headline from this size, if half of it is outside the noise.
LARGE_FALL = 0.1
SUGGESTED_CAP = 2
WHO = "A trial model"


@dataclass(frozen=True)
class Case:
    """Some splits together. `rows` are their headline rows of results.csv.

    `searched` says whether the search was on, and `repairs` whether `invariant` made a cut.
    """

    choice: Choice
    detections: Sequence[SplitDetection]
    rows: pd.DataFrame
    searched: bool = True
    repairs: bool = False

    @property
    def outcome(self) -> str:
        return outcome_of(self.detections)

    @property
    def detection(self) -> SplitDetection:
        """The split that the lines speak of: the first with the strongest outcome."""
        return min(self.detections, key=lambda each: OUTCOMES.index(each.outcome))

    @property
    def shown(self) -> list[Finding]:
        if self.outcome not in ("found", "suspected"):
            return []
        return [each for each in self.detection.findings if each.outcome == self.detection.outcome]

    def mean(self, method: str, figure: str) -> float:
        return float(by_seed(self.rows[self.rows["method"] == method])[figure].mean())


def headline(case: Case) -> str:
    """With no `rows` yet, it says nothing of the test data."""
    choice, bias, count = case.choice, case.detection.bias, len(case.shown)
    opening = words.opening(case.outcome, count)
    if case.outcome == "untestable" and not case.searched:
        opening = "No shortcut was looked for."
    if bias and not any(each.ruling for each in case.detection.findings):
        opening = f"The bias {bias['name']} {'gives' if count else 'was not seen to give'} labels away."
    ship = f"Ship {choice.ship}."
    if choice.ship == BASELINE:
        ship = f"No method beat ERM{' without costing accuracy' * bool(choice.too_costly)}: ship {BASELINE}."
    elif choice.ship == BALANCED:
        ship = f"Ship {BALANCED}, which is ERM with every class weighing the same."
    return " ".join([opening, *([] if case.rows.empty else _fall(case)), ship])


def _fall(case: Case) -> list[str]:
    method, name = (BASELINE, "ERM") if (case.rows["method"] == BASELINE).any() else (CAUSAL, CAUSAL)
    before, after = case.mean(method, "val_accuracy"), case.mean(method, "accuracy")
    if before - after < LARGE_FALL or before - case.mean(method, "high") < LARGE_FALL / 2:
        return []
    opening = "" if case.outcome in ("found", "suspected") else "Even so, "
    return [f"{opening}{name} falls from {before:.0%} in validation to {after:.0%} on the test data."]


def lines(case: Case) -> dict[str, str]:
    """The four that follow the headline, by their titles."""
    return {"Found": _what(case), "How sure": _sure(case), "Cost": _cost(case), "Next": _next(case)}


def _what(case: Case) -> str:
    if not case.shown:
        kept = [each.name for each in case.detection.findings if each.ruling == "kept"]
        if kept:
            return f"Nothing but {', '.join(kept)}, which you keep as fair evidence."
        if case.outcome == "none" and case.detection.relies_on:
            return f"Nothing doubtful. A trial model relies on {words.reliances(case.detection.relies_on)}"
        return "Nothing that a model leans on and is misled by." if case.outcome == "none" else "Nothing."
    first, *others = case.shown
    also = f" Also {'; '.join(map(words.called, others))}." if others else ""
    return f"{words.called(first)}. {words.why(first)} {words.effect(first, WHO)}{also}"


def _sure(case: Case) -> str:
    detections, notes = case.detections, case.detection.notes
    if case.outcome == "untestable":
        return f"Not at all. {notes[0]}" if notes else "Not at all."
    if not case.shown:
        return words.could_miss(detections)
    alike = sum(each.outcome == case.detection.outcome for each in detections)
    splits = f" That is with {alike} of {len(detections)} domains held out." if len(detections) > 1 else ""
    forced = "You forced it. " if case.shown[0].ruling else ""
    return forced + words.sureness(case.shown[0]) + splits


def _cost(case: Case) -> str:
    offered = _offered(case)
    method = offered or case.choice.ship
    if method == BASELINE:
        return "None, since ERM is ordinary training."
    if not (case.rows["method"] == BASELINE).any():
        return "Not known, since ERM was not run."
    own, plain = (
        [f"{case.mean(name, figure):.1%}" for figure in ("val_accuracy", "score")] for name in (method, BASELINE)
    )
    text = f"In validation, {'the repaired model, ' * bool(offered)}{method}{',' * bool(offered)} has an ordinary "
    text += f"accuracy of {own[0]} where ERM has {plain[0]}"
    return f"{text}." if offered else f"{text}, and a balanced score of {own[1]} where ERM has {plain[1]}."


def _offered(case: Case) -> str | None:
    """The model that is repaired for a suspect, and not shipped."""
    trained = (case.rows["method"] == INVARIANT).any() and case.repairs
    return INVARIANT if case.outcome == "suspected" and trained and case.choice.ship != INVARIANT else None


def _next(case: Case) -> str:
    export = f"Run `{EXPORT}` to get {case.choice.ship} as a folder that predicts."
    if not case.shown:
        return export
    first = case.shown[0]
    if first.remedy == "data":
        return f"No training can repair it, since too few examples contradict it. {words.advice(first)}"
    if case.outcome == "suspected":
        look = "Look at the suspect's examples in the report. If it is no fair evidence of the class, run"
        return f"{look} `{_force(case, first)}`."
    return f"{export} The surest cure is more examples of {first.collect[0]}." if first.collect else export


def _force(case: Case, finding: Finding) -> str:
    """Columns that leak go together, since a model without one would read the next."""
    names = [each.name for each in case.shown if each.span and each.reason == finding.reason] if finding.span else []
    return repro_with("findings.force", list(dict.fromkeys([*case.detection.overrides.force, finding.name, *names])))


def commands(case: Case) -> dict[str, str]:
    """What else the user can do: each command, by its purpose."""
    overrides, offers = case.detection.overrides, {f"Export {case.choice.ship}": EXPORT}
    if offered := _offered(case):
        offers["Export the repaired model instead"] = f"{EXPORT} --method {offered}"
    if BALANCED in case.choice.too_costly and case.outcome != "found":
        offers["If rare classes matter as much as common ones"] = f"{EXPORT} --method {BALANCED}"
    for each in (each for each in case.detection.findings if not each.ruling):
        offers[f"Keep {each.name} as fair evidence"] = repro_with("findings.keep", [*overrides.keep, each.name])
        if each.outcome == "suspected" and each.remedy != "data":
            offers[f"Treat {each.name} as a shortcut"] = _force(case, each)
    cost = case.choice.val_accuracy
    if cost and case.choice.ship != BASELINE and overrides.max_cost is None and -100 * cost.mean > SUGGESTED_CAP:
        offers[f"Give up at most {SUGGESTED_CAP} points of ordinary accuracy"] = repro_with(
            "findings.max_cost", SUGGESTED_CAP
        )
    return offers
