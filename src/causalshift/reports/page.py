"""The pipeline's report: its panels, in order."""

from collections.abc import Callable, Iterable

import matplotlib

from causalshift.config.backbone import NO_BACKBONE
from causalshift.evaluation.results import Results
from causalshift.reports.blocks import Panel
from causalshift.reports.html import render
from causalshift.reports.panels import biases, comparison, data, deployment, galleries, groups, shortcut, verdict
from causalshift.words import counted

PANELS: list[Callable[[Results], Iterable[Panel]]] = [
    verdict.panels,
    deployment.panels,
    shortcut.panels,
    comparison.panels,
    biases.panels,
    groups.panels,
    galleries.panels,
    comparison.ablation,
    data.panels,
]


def draw_panels(run: Results) -> list[Panel]:
    with matplotlib.rc_context():
        return [panel for panels in PANELS for panel in panels(run)]


def page(run: Results, panels: Iterable[Panel]) -> str:
    title = f"Shortcuts and generalisation on {run.about['setup']['data'] if run.about else 'your data'}"
    facts, alarm = (
        _facts(run) if run.about and run.dataset else [],
        run.verdict.get("outcome") in ("found", "suspected"),
    )
    return render(title, facts, panels, alarm, [each.split.name for each in run.splits])


def _facts(run: Results) -> list[str]:
    setup, held = run.about["setup"], run.splits[0].split.holdout
    return [
        counted(run.dataset["examples"], run.kind.noun if run.kind else "example"),
        counted(len(run.dataset["classes"]), "class"),
        f"{len(run.splits)} domains held out in turn"
        if len(run.splits) > 1
        else (f"held out: {', '.join(held)}" if held else "no domain held out"),
        *[setup["backbone"] + ", tuned" * setup["tuned"]] * (setup["backbone"] != NO_BACKBONE),
        f"{setup['steps']} steps",
        f"seed{'s' * (len(run.seeds) > 1)} {', '.join(map(str, run.seeds))}",
    ]
