"""The first five lines of a verdict, and the commands that it offers. Each command is run by a test."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from causalshift.config.names import BALANCED, BASELINE, CAUSAL, INVARIANT
from causalshift.evaluation.results import by_seed
from causalshift.evaluation.verdict import Choice
from causalshift.shortcuts.finding import Finding, Shortcut, outcome_of
from causalshift.stats.metrics import Z
from causalshift.words import repro_with

EXPORT = "causalshift export ../classifier"
# A fall from validation to test is in the headline from this size, if half of it is outside the noise.
LARGE_FALL = 0.1
SUGGESTED_CAP = 2


@dataclass(frozen=True)
class Case:
    """Some splits together. `rows` are their headline rows of results.csv.

    `searched` says whether the search was on, and `repairs` whether `invariant` made a cut.
    """

    choice: Choice
    findings: Sequence[Finding]
    rows: pd.DataFrame
    searched: bool = True
    repairs: bool = False

    @property
    def outcome(self) -> str:
        return outcome_of(self.findings)

    @property
    def finding(self) -> Finding:
        """The split that the lines speak of: the first with the strongest outcome."""
        order = ("found", "suspected", "none", "untestable")
        return min(self.findings, key=lambda finding: order.index(finding.outcome))

    @property
    def shown(self) -> list[Shortcut]:
        if self.outcome not in ("found", "suspected"):
            return []
        return [each for each in self.finding.shortcuts if each.counts_as == self.finding.outcome]

    def mean(self, method: str, figure: str) -> float:
        return float(by_seed(self.rows[self.rows["method"] == method])[figure].mean())


def headline(case: Case) -> str:
    """With no `rows` yet, it says nothing of the test data."""
    choice, bias, count = case.choice, case.finding.bias, len(case.shown)
    opening = {
        "found": "There is a shortcut." if count < 2 else f"There are {count} shortcuts.",
        "suspected": "A shortcut is suspected.",
        "none": "No shortcut was found.",
        "untestable": "No shortcut could be tested." if case.searched else "No shortcut was looked for.",
    }[case.outcome]
    if bias and not any(each.ruling for each in case.finding.shortcuts):
        opening = f"The bias {bias['name']} {'gives' if count else 'was not seen to give'} labels away."
    ship = f"Ship {choice.ship}."
    if choice.ship == BASELINE:
        ship = f"No method{' within your cap on the cost' * bool(choice.too_costly)} beat ERM: ship {BASELINE}."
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


def called(shortcut: Shortcut) -> str:
    """Its name, as params.yaml takes it, with what it is."""
    what = {
        "column": "a column of your data",
        "bias": "a bias that you named",
        "factor": "a feature of the inputs that no column names",
        "inferred": "a cue inferred from a model's mistakes",
    }[shortcut.origin]
    if shortcut.resembles:
        what = f"a cue much like the column {shortcut.resembles!r}"
    return f"{shortcut.name} ({shortcut.in_words or what})"


def effect(shortcut: Shortcut, rows: int) -> str:
    text = f"{shortcut.rows:,} of {rows:,} source examples contradict it"
    if shortcut.before is None or shortcut.others is None:
        return f"{text}."
    return f"{text}. A trial model gets {shortcut.before:.0%} of those right, and {shortcut.others:.0%} of the others."


def gain(shortcut: Shortcut) -> str:
    if shortcut.gain is None or shortcut.error is None:
        return "not tried"
    low, high = (100 * (shortcut.gain + side * Z * shortcut.error) for side in (-1, 1))
    return f"{100 * shortcut.gain:+.1f} points ({low:+.1f} to {high:+.1f})"


def to_collect(shortcut: Shortcut, rows: int) -> list[str]:
    words = {shortcut.states[at]: ", ".join(own[:3]) for at, own in shortcut.words.items() if shortcut.states}
    return [
        f"class {label!r} with {words.get(state) or state}: {count:,} of {rows:,} rows"
        for label, state, count in shortcut.rare
    ]


def _what(case: Case) -> str:
    if not case.shown:
        kept = [each.name for each in case.finding.shortcuts if each.ruling == "kept"]
        if kept:
            return f"Nothing but {', '.join(kept)}, which you keep as fair evidence."
        return "Nothing that a model leans on and is misled by." if case.outcome == "none" else "Nothing."
    first, *others = case.shown
    also = f" Also {', '.join(map(called, others))}." if others else ""
    return f"{called(first)}. {effect(first, len(case.finding.table))}{also}"


def _sure(case: Case) -> str:
    findings, notes = case.findings, case.finding.notes
    if case.outcome == "untestable":
        return f"Not at all. {notes[0]}" if notes else "Not at all."
    if not case.shown:
        return (
            f"A shortcut worth under about {100 * max(each.missed or 0 for each in findings):.0f} points could "
            "have been missed. So could one that no source example contradicts, or one that varies by degrees."
        )
    first, alike = case.shown[0], sum(each.outcome == case.finding.outcome for each in findings)
    splits = f" That is with {alike} of {len(findings)} domains held out." * (len(findings) > 1)
    if first.gain is None:
        why = "You forced it" if first.ruling else "It predicts the class by itself"
        return f"{why}. No trial has shown what a repair gains.{splits}"
    degree = "Confident" if case.outcome == "found" else "Not enough to act on"
    degree = "You forced it" if first.ruling and first.outcome != "found" else degree
    return f"{degree}. In trials on source data, a repair changes the balanced score by {gain(first)}.{splits}"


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
    if case.outcome == "suspected":
        look = "Look at the suspect's examples in the report. If it is no fair evidence of the class, run"
        return f"{look} `{_force(case, case.shown[0])}`."
    rare = to_collect(case.shown[0], len(case.finding.table)) if case.shown else []
    collect = f" The surest cure is more examples of {rare[0]}." if rare else ""
    return f"Run `{EXPORT}` to get {case.choice.ship} as a folder that predicts.{collect}"


def _force(case: Case, shortcut: Shortcut) -> str:
    return repro_with("findings.force", list(dict.fromkeys([*case.finding.rulings.force, shortcut.name])))


def commands(case: Case) -> dict[str, str]:
    """What else the user can do: each command, by its purpose."""
    rulings, offers = case.finding.rulings, {f"Export {case.choice.ship}": EXPORT}
    if offered := _offered(case):
        offers["Export the repaired model instead"] = f"{EXPORT} --method {offered}"
    for each in (each for each in case.finding.shortcuts if not each.ruling):
        offers[f"Keep {each.name} as fair evidence"] = repro_with("findings.keep", [*rulings.keep, each.name])
        if each.outcome == "suspected":
            offers[f"Treat {each.name} as a shortcut"] = _force(case, each)
    cost = case.choice.val_accuracy
    if cost and case.choice.ship != BASELINE and rulings.max_cost is None and -100 * cost.mean > SUGGESTED_CAP:
        offers[f"Give up at most {SUGGESTED_CAP} points of ordinary accuracy"] = repro_with(
            "findings.max_cost", SUGGESTED_CAP
        )
    return offers
