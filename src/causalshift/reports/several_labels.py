"""The answer and the page for several labels an example, from the audit of each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalshift.detect.finding import OUTCOMES, Outcome
from causalshift.evaluation.audited import Audited
from causalshift.evaluation.checked import TO_LABEL
from causalshift.reports import audit_answer, audit_page, comparison_words, deployment_words, finding_blocks
from causalshift.reports import finding_words as words
from causalshift.reports.blocks import Block, Panel, Table, Text
from causalshift.reports.html import render
from causalshift.words import counted, some

# The findings that are shown with their examples, and the cues that have a column in the table of labels.
MAX_SHOWN, MAX_COLUMNS = 12, 4
BY_LABEL = (
    "Each label is tested as two classes, and the chance of a false alarm is shared among them all. A cue's cell has "
    "its outcome, and the gap in accuracy in points with a 95% interval."
)


def strongest_first(parts: Sequence[Audited]) -> list[Audited]:
    def strength(run: Audited) -> tuple[int, float]:
        return OUTCOMES.index(run.outcome), -max((each.gap or 0 for each in run.open_findings), default=0)

    return sorted(parts, key=strength)


def outcome(parts: Sequence[Audited]) -> Outcome:
    """The worst. Labels that are too rare to test do not hide the answer for the others."""
    return min((each.outcome for each in parts), key=OUTCOMES.index)


def headline(parts: Sequence[Audited]) -> str:
    """Here and below, the strongest come first."""
    first, opening = parts[0], words.OPENINGS[outcome(parts)]
    if not first.open_findings:
        return opening
    count = sum(each.outcome == first.outcome for each in parts)
    effect = words.effect(first.open_findings[0], audit_answer.who(first))
    return f"{opening.removesuffix('.')}, for {count} of the {len(parts)} labels. {effect}"


def lines(parts: Sequence[Audited]) -> dict[str, str]:
    first, accuracy = parts[0], np.mean([each.accuracy for each in parts])
    model = f"It is right about a label {accuracy:.1%} of the time, over {counted(len(first.examples), 'example')}."
    said = {"Model": f"{audit_answer.stand_in(first)}{model}"}
    for kind in ("found", "suspected"):
        labels: dict[str, list[str]] = {}
        for run in parts:
            for finding in (each for each in run.open_findings if each.outcome == kind):
                labels.setdefault(words.short(finding), []).append(str(run.target))
        if labels:
            said[kind.capitalize()] = "; ".join(f"{cue}, for {some(own)}" for cue, own in labels.items()) + "."
    if compared := [(run, each) for run in parts if run.comparison for each in run.comparison.changes]:
        changes = (f"{each.name} {comparison_words.STATUS[each.status]}, for {run.target!r}" for run, each in compared)
        said["Before and after"] = "; ".join(changes) + "."
    if before := [each.comparison.before for each in parts if each.comparison]:
        said["Cost"] = f"Accuracy went from {np.mean(before):.1%} to {accuracy:.1%}."
    if untested := [str(each.target) for each in parts if each.outcome == "untestable"]:
        said["Not tested"] = f"{some(untested)}. The page says why."
    if first.open_findings:
        advice = f"{words.advice(first.open_findings[0])}{audit_answer.own_training(first)}"
        return said | {"Next": f"Look at the table of labels, and at the examples. {advice}"}
    return said | {
        "Next": "Look at the table of labels. To test another cue, add it as a column, or name it as a suspect."
    }


def merged(parts: Sequence[Audited], texts: Sequence[Sequence[str]]) -> list[str]:
    """Each label's warnings or notes, each said once, with the labels that it is of unless it is of all."""
    labels: dict[str, list[str]] = {}
    for run, own in zip(parts, texts, strict=True):
        for text in dict.fromkeys(own):
            labels.setdefault(text, []).append(str(run.target))
    return [text if len(own) == len(parts) else f"For {some(own)}: {text}" for text, own in labels.items()]


def forecast(parts: Sequence[Audited]) -> dict[str, Any] | None:
    """The mean over the labels. They may fail together, so the intervals' ends are averaged too."""
    own = [each.checked.check.forecast for each in parts if each.checked]
    if not own:
        return None
    means = {
        key: float(np.mean([getattr(each, key) for each in own])) for key in ("accuracy", "low", "high", "validation")
    }
    causes = list(dict.fromkeys(cause for each in own for cause in each.causes))
    return means | {"causes": causes, "labels": max(each.labels for each in own)}


def forecast_lines(parts: Sequence[Audited]) -> list[str]:
    checked = [(run, run.checked) for run in parts if run.checked]
    if not (mean := forecast(parts)):
        return []
    worst, own = min(checked, key=lambda each: each[1].check.forecast.accuracy - each[1].check.forecast.validation)
    count = min(max(TO_LABEL, 2 * mean["labels"]), len(own.rows))
    return [
        f"Expect about {mean['accuracy']:.0%} there for the average label ({100 * mean['low']:.0f} to "
        f"{100 * mean['high']:.0f}), against {mean['validation']:.0%} in validation.",
        f"For {worst.target!r}, whose outlook is the worst: {deployment_words.forecast(own.check)}",
        f"To narrow that, label the first {count} rows by label_rank. {own.how_to_label}",
    ]


def page(parts: Sequence[Audited]) -> str:
    first = parts[0]
    facts = [counted(len(first.examples), first.kind.single), counted(len(parts), "label")]
    return render(f"Audit of {first.name}", facts, _panels(parts), alarm=bool(first.open_findings))


def _panels(parts: Sequence[Audited]) -> Iterator[Panel]:
    if first := forecast_lines(parts):
        yield Panel("forecast", first[0], list(map(Text, first[1:])))
    warnings = [Text(each, "warning", "Warning") for each in merged(parts, [each.warnings for each in parts])]
    yield Panel(
        "verdict", headline(parts), [*warnings, *(Text(line, title=title) for title, line in lines(parts).items())]
    )
    yield Panel("labels", "Label by label", [_by_label(parts)])
    findings = [(run, finding) for run in parts for finding in run.detection.findings]
    findings.sort(key=lambda each: OUTCOMES.index(each[1].outcome))
    for number, (run, finding) in enumerate(findings[:MAX_SHOWN], 1):
        yield audit_page.finding_panel(run, finding, number)

    tested: list[Block] = []
    for run in (run for run in parts if run.detection.tested):
        title = f"{run.target}: {counted(len(run.detection.tested), 'candidate')}"
        tested.append(replace(finding_blocks.tested(run.detection), title=title, fold="closed"))
        if run.detection.asked:
            tested.append(replace(finding_blocks.asked(run.detection), title=f"{run.target}: the edits", fold="closed"))
    if tested:
        yield Panel("tested", "All that was tested", tested)
    notes = merged(parts, [each.notes for each in parts])
    if len(findings) > MAX_SHOWN:
        notes.append(f"The first {MAX_SHOWN} findings are shown with examples. audit.json has all {len(findings)}.")
    yield from audit_page.closing_panels(parts[0], notes)


def _by_label(parts: Sequence[Audited]) -> Table:
    """The user's suspects have a column, as do the domains and the named cues that are findings for any label."""
    wanted = [*map(str.casefold, parts[0].suspects), "domain"]
    wanted += [each.name.casefold() for run in parts for each in run.open_findings if not each.latent]
    spelt = {each.name.casefold(): each.name for run in parts for each in run.detection.tested}
    cues = [spelt[name] for name in dict.fromkeys(wanted) if name in spelt][:MAX_COLUMNS]
    rows = []
    for run in parts:
        tested = {each.name: each for each in run.detection.tested}
        row = [run.target, f"{(run.examples['label'] == run.target).sum():,}", f"{run.accuracy:.1%}", run.outcome]
        row += [
            f"{tested[name].outcome} {words.tested_gap(tested[name])}".strip() if name in tested else ""
            for name in cues
        ]
        row.append(", ".join(words.short(each) for each in run.detection.relies_on[:3]))
        if run.checked:
            own = run.checked.check.forecast
            row.append(f"{own.accuracy:.0%} ({100 * own.low:.0f} to {100 * own.high:.0f})")
        rows.append(row)
    titles = ["Label", "Examples with it", "Accuracy", "Outcome", *cues, "Also relies on"]
    titles += ["Expect in deployment"] if any(each.checked for each in parts) else []
    return Table(pd.DataFrame(rows).set_axis(titles[: max(map(len, rows))], axis=1).fillna(""), BY_LABEL, prose=True)
