"""An audit's page: the answer, each finding's evidence, what else the model relies on, and all that was tested."""

from collections.abc import Iterator

from causalshift.evaluation.audited import Audited
from causalshift.evaluation.checked import Checked
from causalshift.reports import audit_answer, deployment_blocks, finding_blocks, finding_words
from causalshift.reports.blocks import Panel, Text
from causalshift.reports.html import render
from causalshift.words import counted


def page(run: Audited) -> str:
    facts = [counted(len(run.examples), run.kind.single), counted(run.examples["label"].nunique(), "class")]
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

    detection, who = run.detection, audit_answer.who(run)
    shown = finding_blocks.Shown(run.rows, run.examples["prediction"].to_numpy(), run.kind, run.originals, run.columns)
    for number, finding in enumerate(detection.findings, 1):
        blocks = [
            Text(f"{finding_words.called(finding)}.", title="What it is"),
            *finding_blocks.evidence(finding, who),
            *finding_blocks.examples(finding, detection.table, shown),
            *(deployment_blocks.examples(finding, run.checked) if run.checked else ()),
        ]
        if finding.contradicting:
            blocks.append(Text(f"examples.csv ranks them all, under {finding.name}.contradicts.", "note"))
        outcome = "kept" if finding.ruling == "kept" else finding.outcome
        yield Panel(f"finding-{number}", f"Finding {number}, {outcome}: {finding_words.title(finding)}", blocks)
    if run.checked:
        yield deployment_blocks.links_panel(run.checked)
    if detection.tested:
        yield Panel(
            "relies-on",
            "What it relies on, with no reason for doubt",
            list(finding_blocks.reliances(detection.relies_on, who)),
        )
        yield Panel("tested", "All that was tested", [finding_blocks.tested(detection)])
    read = audit_answer.reading_lines(run)
    yield Panel("reading", "How your data was read", [Text(line, title=title) for title, line in read])
    if notes := run.notes[run.outcome == "untestable" :]:
        yield Panel("notes", "Notes", [Text(note, "note") for note in notes])
