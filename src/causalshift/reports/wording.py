"""The verdict and the results table in plain words."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from causalshift.config.names import ABLATION, BASELINE, CAUSAL, ORACLE
from causalshift.detect.finding import outcome_of
from causalshift.evaluation.verdict import DEFAULT_CAP, Choice, Fits
from causalshift.reports import finding_words as words
from causalshift.reports.answer import WHO, Case, commands, headline, lines
from causalshift.shortcuts.stored import AGREES, CONTRADICTS, SplitDetection
from causalshift.stats.intervals import Lead
from causalshift.stats.score import SMALL_CELL
from causalshift.words import repro_with

ONE_CLASS = "It predicts one class for everything in"


def evidence(case: Case) -> str:
    """What the search showed beyond the first lines."""
    detections, detection = case.detections, case.detection
    sentences = _given_away([each.bias or {} for each in detections]) if detection.bias else []
    for each in detection.findings:
        if each.grew and each.after is not None and each.before is not None and each.after < each.before:
            sentences.append(
                f"The repair made {words.called(each)} worse: on the examples that contradict it, a trial model went "
                f"from {each.before:.0%} right to {each.after:.0%}."
            )
        elif each not in case.shown[:1]:
            status = "You keep as fair evidence" if each.ruling == "kept" else f"Also {each.outcome}:"
            sentences.append(f"{status} {words.called(each)}. {words.effect(each, WHO)}")
    if case.shown and detection.relies_on:
        sentences.append(f"A trial model also relies on {words.reliances(detection.relies_on)}")
    if any(each.few_counterexamples and not each.repaired[0].span for each in detections):
        sentences.append(
            f"Fewer than {SMALL_CELL} validation examples contradict the shortcut, too few for the balanced score to "
            "rank models."
            + " The trials decide instead, and a repaired model keeps its last checkpoint."
            * bool(detection.trials)
        )
    said = detection.notes[:1] if case.outcome == "untestable" else []
    return " ".join(
        [*sentences, *dict.fromkeys(note for each in detections for note in each.notes if note not in said)]
    )


def _given_away(biases: Sequence[dict[str, Any]]) -> list[str]:
    """From what the bias stage measured in each split."""

    def mean(section: str, name: str) -> float:
        return sum(bias[section][name] for bias in biases) / len(biases)

    first, sentences = biases[0], []
    if first["given_away"]:
        sentences.append(
            f"A model that sees only {first['sees']} gets {mean('given_away', 'accuracy'):.1%} of source examples "
            f"right, against {mean('prior', 'accuracy'):.1%} for always naming the commonest class; as the mean over "
            f"classes, {mean('given_away', 'balanced'):.1%} against {mean('prior', 'balanced'):.1%}."
        )
    if first["usual"] is not None and len({bias["usual"] for bias in biases}) == 1:
        easy, present = mean("rows", "easy"), mean("rows", "easy") + mean("rows", "challenge")
        sentences.append(
            f"In {present:,.0f} of {mean('rows', 'all'):,.0f} source examples {first['feature']}, and "
            f"{easy / present:.1%} of those are labelled {first['usual']}."
        )
    return sentences


def who_suffers(groups: pd.DataFrame, detections: Sequence[SplitDetection], named_tests: bool = False) -> str:
    """From the rows of groups.csv: ERM's if it ran, and else the causal model's. Named test sets are not pooled."""
    method = BASELINE if (groups["method"] == BASELINE).any() else CAUSAL
    own, name = groups[groups["method"] == method], "ERM" if method == BASELINE else method
    if named_tests:
        own = own.assign(group=own["group"].mask(own["part"] == "test", own["group"] + " (" + own["test_set"] + ")"))

    def table(part: str, by: str) -> pd.DataFrame:
        rows = own[(own["part"] == part) & (own["by"] == by)]
        return rows.groupby("group")[["accuracy", "n"]].mean().sort_values("accuracy", kind="stable")

    worst = table("test", "group").reset_index().iloc[0]
    text = f"On test data, {name}'s worst group is {worst['group']}: {worst['accuracy']:.1%} of {worst['n']:,.0f}."
    cells = table("val", "environment")
    if (
        outcome_of(detections) == "found"
        and detections[0].cue_points_to_class
        and {AGREES, CONTRADICTS} <= set(cells.index)
    ):
        few, most = cells.loc[CONTRADICTS], cells.loc[AGREES]
        cue = "bias" if detections[0].bias else "cue"
        suffer = "suffer" if few["accuracy"] < most["accuracy"] else "do not suffer"
        opening = f"Examples that contradict the {cue} {suffer}: in validation"
        return (
            f"{opening}, {name} gets {few['accuracy']:.1%} of those "
            f"{few['n']:,.0f} right, and {most['accuracy']:.1%} of the rest. {text}"
        )
    return text


def comparison(choice: Choice, seeds: int, splits: int = 1) -> list[str]:
    """The lead on the score that decided, its cost, and what the test data says of it."""
    if not (choice.score and choice.val_accuracy and choice.test_accuracy):
        return [f"To learn whether {choice.ship} beats ERM, run `{repro_with(f'compare.{BASELINE}.enabled', True)}`."]
    role = choice.best if choice.ship == choice.best else f"The best other method, {choice.best},"
    sentences = [
        f"{role} is {_against(choice.score)} on the balanced score of source validation data.",
        f"In ordinary validation accuracy it is {_against(choice.val_accuracy)}.",
        f"On test data{', which played no part in the choice,' * (splits == 1)} its accuracy is "
        f"{_against(choice.test_accuracy)}.",
    ]
    if choice.balanced:
        sentences.insert(1, f"It is {_against(choice.balanced, 'class-balanced ERM')} on that score.")
    if choice.top not in (None, choice.ship):
        sentences.append(f"{choice.top} has a higher score than {choice.ship}, but not by enough to tell them apart.")
    if choice.too_costly:
        sentences.append(
            "These score higher, but cost more ordinary accuracy than findings.max_cost allows (with no shortcut to "
            f"repair, {DEFAULT_CAP} point unless you set it): {', '.join(choice.too_costly)}."
        )
    if choice.in_distribution:
        sentences.append(f"That is under shift; on test data in distribution it is {_against(choice.in_distribution)}.")
    if splits > 1:
        sentences.append(
            "Each test domain is source data in the other splits, so only each split's own verdict is blind to it."
        )
    if seeds == 2:
        sentences.append("Two seeds say little about the noise between runs, so the intervals can be very wide.")
    if seeds == 1:
        sentences.append("With one seed, these intervals leave out the noise between runs.")
    return sentences


def _against(lead: Lead, other: str = "ERM") -> str:
    if lead.low == lead.high == 0:
        return f"the same as {other}"
    noise = "outside" if lead.low > 0 or lead.high < 0 else "within"
    return (
        f"{abs(100 * lead.mean):.1f} points {'above' if lead.mean >= 0 else 'below'} {other} "
        f"({100 * lead.low:+.1f} to {100 * lead.high:+.1f}, {noise} the noise)"
    )


def diagnoses(detections: Sequence[SplitDetection], columns: Sequence[str]) -> list[str]:
    """On the columns that methods take as their groups."""
    advice = {
        "too coarse": "are cut too coarse: most of the variance in a reference model's risk stays inside them",
        "too fine, or no shift": "are cut too fine, or do not shift: a reference model's risk is the same in all",
    }
    rows = pd.DataFrame([row for detection in detections for row in detection.diagnosis], columns=["column", "grain"])
    usual = rows[rows["column"].isin(columns)].groupby("column")["grain"].agg(lambda grains: grains.mode()[0])
    return [f"The environments under {name!r} {advice[grain]}." for name, grain in usual.items() if grain in advice]


def verdict(case: Case, groups: pd.DataFrame, about: dict[str, Any], warnings: Sequence[str]) -> dict[str, Any]:
    """What verdict.json holds for some splits together. `about` says how the run was set up."""
    choice, detections, detection = case.choice, case.detections, case.detection
    sentences = [
        evidence(case),
        who_suffers(groups, detections, bool(about["named_tests"])),
        " ".join(comparison(choice, len(about["seeds"]), len(detections))),
        *diagnoses(detections, ("domain", *detection.columns)),
    ]
    return {
        "outcome": case.outcome,
        "shortcut": case.outcome == "found",
        **asdict(choice),
        "headline": headline(case),
        "answer": lines(case),
        "warnings": list(warnings),
        **detection.answers(),
        "could_miss": max((each.missed for each in detections if each.missed), default=None),
        "sentences": list(filter(None, sentences)),
        "commands": commands(case),
    }


def one_class(splits: Sequence[Fits]) -> list[str]:
    """A warning for each method, but the ablation's, of which some seed says one class for a whole test set."""
    fits = [fit for split in splits for name in split if name not in ABLATION for fit in split[name]]
    return [f"{fit.method}: {ONE_CLASS} {name}." for fit in fits for name in fit.one_class]


def rule_notes(rules: Sequence[str], share: float, results: pd.DataFrame) -> list[str]:
    notes = []
    if rules:
        notes.append(f"reports/tables has the results under the other rules: {', '.join(rules)}.")
    if ORACLE in rules:
        notes.append(f"The oracle chooses on {share:.0%} of each test set, and every figure is on the rest.")
    if "leave_one_out" in rules and not results["selection"].str.startswith("leave_one_out").any():
        notes.append("leave_one_out is left out: it needs two source domains or more.")
    return notes
