"""An audit's page: the answer, each finding's evidence, what else the model relies on, and all that was tested."""

from collections.abc import Iterator

from causalshift.detect.finding import Finding
from causalshift.evaluation.audited import Audited
from causalshift.evaluation.checked import Checked
from causalshift.reports import audit_answer, comparison_words, deployment_blocks, finding_blocks, finding_words
from causalshift.reports.blocks import Panel, Text
from causalshift.reports.html import render
from causalshift.words import counted


def page(run: Audited) -> str:
    target = "a numeric target" if run.numeric else counted(run.examples["label"].nunique(), "class")
    facts = [counted(len(run.examples), run.kind.single), target]
    return render(f"Audit of {run.name}", facts, panels(run), alarm=bool(run.open_findings))


def monitor_page(name: str, run: Checked, warnings: list[str], notes: list[str]) -> str:
    """With no labelled example to show."""
    found = [deployment_blocks.forecast_panel(run, warnings)]
    for number, finding in enumerate(run.check.findings, 1):
        blocks = [
            Text(f"{finding_words.called(finding)}.", title="What it is"),
            *finding_blocks.evidence(finding, "The model"),
            *deployment_blocks.examples(finding, run),
        ]
        found.append(Panel(f"finding-{number}", f"Finding {number}, found: {finding_words.title(finding)}", blocks))
    found.append(deployment_blocks.links_panel(run))
    if notes:
        found.append(Panel("notes", "Notes", [Text(note, "note") for note in notes]))
    return render(f"Monitoring {name}", [counted(len(run.rows), run.kind.single)], found, bool(run.check.findings))


def panels(run: Audited) -> Iterator[Panel]:
    warnings = [] if run.checked else [Text(each, "warning", "Warning") for each in run.warnings]
    if run.checked:
        yield deployment_blocks.forecast_panel(run.checked, run.warnings)
    answer = [Text(line, title=title) for title, line in audit_answer.lines(run).items()]
    yield Panel("verdict", audit_answer.headline(run), [*warnings, *answer])
    if run.comparison and run.comparison.changes:
        yield Panel("comparison", "Before and after", [comparison_words.table(run.comparison, run.numeric)])

    detection, who = run.detection, audit_answer.who(run)
    for number, finding in enumerate(detection.findings, 1):
        yield finding_panel(run, finding, number)
    if run.checked:
        yield deployment_blocks.links_panel(run.checked)
    if detection.tested:
        yield Panel(
            "relies-on",
            "What it relies on, with no reason for doubt",
            list(finding_blocks.reliances(detection.relies_on, who)),
        )
        if detection.asked:
            yield Panel("asked", "What the model was asked", [finding_blocks.asked(detection)])
        yield Panel("tested", "All that was tested", [finding_blocks.tested(detection)])
    yield from closing_panels(run, run.notes[run.outcome == "untestable" :])


def finding_panel(run: Audited, finding: Finding, number: int) -> Panel:
    numbers = run.examples["label"].to_numpy() if run.numeric else None
    answers = run.examples["prediction"].to_numpy()
    shown = finding_blocks.Shown(run.rows, answers, run.kind, run.originals, run.columns, numbers)
    blocks = [
        Text(f"{finding_words.called(finding)}.", title="What it is"),
        *finding_blocks.evidence(finding, audit_answer.who(run)),
        *finding_blocks.examples(finding, run.detection.table, shown),
        *(deployment_blocks.examples(finding, run.checked) if run.checked else ()),
    ]
    column, of_label = (f"{run.target}.", f", for {run.target}") if run.target else ("", "")
    if finding.contradicting:
        blocks.append(Text(f"examples.csv ranks them all, under {column}{finding.name}.contradicts.", "note"))
    outcome = "kept" if finding.ruling == "kept" else finding.outcome
    return Panel(f"finding-{number}", f"Finding {number}, {outcome}: {finding_words.title(finding)}{of_label}", blocks)


def closing_panels(run: Audited, notes: list[str]) -> Iterator[Panel]:
    read = audit_answer.reading_lines(run)
    yield Panel("reading", "How your data was read", [Text(line, title=title) for title, line in read])
    if notes:
        yield Panel("notes", "Notes", [Text(note, "note") for note in notes])
