"""The verdict and the results table in plain words."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from causalshift.config.names import BASELINE, CAUSAL, ORACLE
from causalshift.evaluation.verdict import Choice, found_shortcut
from causalshift.shortcuts.finding import AGREES, CONTRADICTS, Finding
from causalshift.stats.intervals import Lead
from causalshift.words import some


def headline(choice: Choice, shortcut: bool, tested: bool, searched: bool = True, bias: str | None = None) -> str:
    found = (
        "There is a shortcut." if shortcut else "No shortcut was found." if tested else "No shortcut could be tested."
    )
    found = found if searched or shortcut else "No shortcut was looked for."
    if bias:
        found = (
            f"The bias {bias} gives labels away." if shortcut else f"The bias {bias} was not seen to give labels away."
        )
    if choice.ship == BASELINE:
        return f"{found} No method beat ERM: ship {BASELINE}."
    unsure = choice.score and not choice.score.clear
    return (
        f"{found} Ship {choice.ship}{', though in validation its lead over ERM is within the noise' if unsure else ''}."
    )


def evidence(findings: Sequence[Finding]) -> str:
    """What the environments stage's trials showed, from a finding for each split."""
    notes = list(dict.fromkeys(note for finding in findings for note in finding.notes))
    if findings[0].bias:
        return " ".join([*_given_away([finding.bias or {} for finding in findings]), *notes])
    shortcut = found_shortcut(findings)
    tested = [finding for finding in findings if (finding.shortcut if shortcut else finding.tested)]
    if not tested:
        return " ".join(notes)
    columns, alike = findings[0].columns, next(filter(None, (each.resembles for each in findings)), None)
    cue = some(columns) if columns else "an inferred cue" + (f", much like the column {alike!r}," if alike else "")
    gain = sum(max(trial.gain for trial in finding.trials) for finding in tested) / len(tested)
    sentences = [
        f"Cutting the tie between the class and {cue} raised the balanced score by {'' if shortcut else 'only '}"
        f"{100 * gain:.1f} points in cross-fitted trials on source data."
    ]
    if len(findings) > 1:
        sentences.append(f"A shortcut showed in {sum(each.shortcut for each in findings)} of {len(findings)} splits.")
    if not shortcut:
        sentences.append("A shortcut that no source example contradicts would not show.")
        if (learnt := min(finding.trials[0].accuracy for finding in tested)) < 0.5:
            sentences.append(f"The trial models got only {learnt:.0%} right, so this says little. Raise train.steps.")
    return " ".join(sentences + notes)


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


def who_suffers(groups: pd.DataFrame, findings: Sequence[Finding], named_tests: bool = False) -> str:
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
    if found_shortcut(findings) and not findings[0].columns and {AGREES, CONTRADICTS} <= set(cells.index):
        few, most = cells.loc[CONTRADICTS], cells.loc[AGREES]
        cue = "bias" if findings[0].bias else "cue"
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
        return [f"{choice.ship} has the best balanced score. Enable compare.{BASELINE} to learn whether it beats ERM."]
    role = choice.best if choice.ship == choice.best else f"The best other method, {choice.best},"
    sentences = [
        f"{role} is {_against(choice.score)} on the balanced score of source validation data.",
        f"In ordinary validation accuracy it is {_against(choice.val_accuracy)}.",
        f"On test data{', which played no part in the choice,' * (splits == 1)} its accuracy is "
        f"{_against(choice.test_accuracy)}.",
    ]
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


def _against(lead: Lead) -> str:
    if lead.low == lead.high == 0:
        return "the same as ERM"
    noise = "outside" if lead.low > 0 or lead.high < 0 else "within"
    return (
        f"{abs(100 * lead.mean):.1f} points {'above' if lead.mean >= 0 else 'below'} ERM "
        f"({100 * lead.low:+.1f} to {100 * lead.high:+.1f}, {noise} the noise)"
    )


def diagnoses(findings: Sequence[Finding], columns: Sequence[str]) -> list[str]:
    """On the columns that methods take as their groups."""
    advice = {
        "too coarse": "are cut too coarse: most of the variance in a reference model's risk stays inside them",
        "too fine, or no shift": "are cut too fine, or do not shift: a reference model's risk is the same in all",
    }
    rows = pd.DataFrame([row for finding in findings for row in finding.diagnosis], columns=["column", "grain"])
    usual = rows[rows["column"].isin(columns)].groupby("column")["grain"].agg(lambda grains: grains.mode()[0])
    return [f"The environments under {name!r} {advice[grain]}." for name, grain in usual.items() if grain in advice]


def verdict(choice: Choice, findings: Sequence[Finding], groups: pd.DataFrame, about: dict[str, Any]) -> dict[str, Any]:
    """For some splits together: the choice with its headline and sentences. `about` says how the run was set up."""
    shortcut, first = found_shortcut(findings), findings[0]
    sentences = [
        evidence(findings),
        who_suffers(groups, findings, bool(about["named_tests"])),
        " ".join(comparison(choice, len(about["seeds"]), len(findings))),
        *diagnoses(findings, ("domain", *first.columns)),
    ]
    tested, bias = any(finding.tested for finding in findings), first.bias["name"] if first.bias else None
    said = headline(choice, shortcut, tested, about["searched"], bias)
    return {"shortcut": shortcut, **asdict(choice), "headline": said, "sentences": sentences}


def rule_notes(rules: Sequence[str], share: float, results: pd.DataFrame) -> list[str]:
    notes = []
    if rules:
        notes.append(f"reports/tables has the results under the other rules: {', '.join(rules)}.")
    if ORACLE in rules:
        notes.append(f"The oracle chooses on {share:.0%} of each test set, and every figure is on the rest.")
    if "leave_one_out" in rules and not results["selection"].str.startswith("leave_one_out").any():
        notes.append("leave_one_out is left out: it needs two source domains or more.")
    return notes
