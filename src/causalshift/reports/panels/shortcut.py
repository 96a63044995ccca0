"""The evidence on a shortcut: what the environments hold, the trials of each cut, and what was cut."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from causalshift.config.training import INFERRED
from causalshift.detect.finding import Finding
from causalshift.evaluation.results import Results, SplitResults, contradicting_file
from causalshift.keys import slug
from causalshift.reports import cut_pictures, finding_blocks
from causalshift.reports.answer import WHO
from causalshift.reports.blocks import Block, Panel, Picture, Table, Text, drawn
from causalshift.reports.finding_words import called
from causalshift.reports.panels.verdict import opening
from causalshift.shortcuts.stored import AGREES, CONTRADICTS, SplitDetection

WAYS = {
    "inferred": "Examples that agree with the inferred cue, and those that contradict it.",
    "eiil": "EIIL's closed form: the split by the sign of the reference model's IRM gradient.",
    "eiil_mlp": "EIIL's MLP form: soft assignments that raise the reference model's IRM penalty.",
    "clusters": "k-means on the reference model's latents, the naive baseline.",
}
DIAGNOSIS = (
    "The share of the variance in a reference model's risk, within classes, that lies between a column's values. None "
    "means too fine, or no shift. Far less than the shortcut explains means too coarse."
)


def panels(run: Results) -> Iterator[Panel]:
    for found in run.splits:
        if not (detection := found.detection):
            continue
        blocks: list[Block] = [
            *_findings(run, found, detection),
            *_cut(run, found, detection),
            *_environments(run, found, detection),
        ]
        if len(run.splits) > 1:
            verdict = run.verdict_of(found.split)
            blocks[:0] = [Text(verdict["headline"], "heading"), *opening(verdict), Text(" ".join(verdict["sentences"]))]
        if rows := [
            (row["column"], row["environments"], f"{row['share']:.1%}", row["grain"]) for row in detection.diagnosis
        ]:
            table = pd.DataFrame(rows, columns=["Column", "Environments", "Risk explained", "As environments"])
            blocks.append(Table(table, DIAGNOSIS, "Do the data's own columns make good environments?"))
        yield Panel("shortcut", "The evidence on a shortcut", blocks, found.split.name)


def _findings(run: Results, found: SplitResults, detection: SplitDetection) -> Iterator[Block]:
    assert run.kind is not None
    for each in detection.findings:
        yield Text(f"{called(each)}: {'kept' if each.ruling == 'kept' else each.outcome}", "heading")
        yield from finding_blocks.evidence(each, WHO)
        if each.after is not None and each.remedy == "repair":
            yield Text(f"With the best repair, it gets {each.after:.0%} of the contradicting examples right.")
        yield Text(f"`reports/tables/{contradicting_file(found.split, each.name)}`", title="The contradicting examples")
        if run.kind.pictured:
            yield _sides(run, found, detection.table, each)
        elif "prediction" in detection.table:
            answers = np.array(found.split.classes)[detection.table["prediction"]]
            shown = finding_blocks.Shown(found.rows, answers, run.kind, run.originals)
            yield from finding_blocks.examples(each, detection.table, shown)
    if detection.tested:
        yield Text("What a trial model relies on, with no reason for doubt", "heading")
        yield from finding_blocks.reliances(detection.relies_on, WHO)
        yield finding_blocks.tested(detection)


def _sides(run: Results, found: SplitResults, table: pd.DataFrame, finding: Finding) -> Picture:
    assert run.kind is not None
    against = table[finding.key("contradicts")]
    sides = np.where(against, CONTRADICTS, AGREES)
    if not finding.points_to_class:
        sides = np.array(finding.values)[table[finding.key("cue")]]
    order = np.argsort(-table[finding.key("value")].where(against, -np.inf).to_numpy(), kind="stable")
    fig = cut_pictures.environments_picture(found.rows.iloc[order], pd.Series(sides[order]), run.kind, run.originals)
    caption = "Source examples with their classes, and on the right how many each side holds of each class."
    return drawn(found.split.name, f"finding-{slug(finding.name)}", fig, f"The sides of {finding.name}", caption)


def _environments(run: Results, found: SplitResults, detection: SplitDetection) -> Iterator[Picture]:
    def picture(name: str, column: str, title: str, caption: str) -> Picture:
        assert run.kind is not None
        fig = cut_pictures.environments_picture(found.rows, detection.table[column], run.kind, run.originals)
        return drawn(found.split.name, name, fig, title, caption)

    if detection.columns and not any(each.origin == "column" for each in detection.findings):
        yield picture("given", "environment", "Given environments", f"The values of {', '.join(detection.columns)}.")
    # A finding's own picture stands for the inferred environments.
    shown = set(run.about["inferred"]) - ({"inferred"} if detection.findings or detection.bias else set())
    for way in (name for name in INFERRED if name in shown):
        caption = WAYS[way] + ("" if way == "inferred" else f" Seed {run.seeds[0]}.")
        if (alike := found.between_seeds["agreement"][way]) is not None:
            caption += f" Between seeds its adjusted Rand index is {alike:.2f}, where 1 is the same split and 0 chance."
        if warning := found.between_seeds["warnings"].get(way):
            caption += f" Warning: this split may mean nothing, as {warning}."
        yield picture(way, way, f"Inferred environments: {way}" if way != "inferred" else "Inferred cue", caption)


def _cut(run: Results, found: SplitResults, detection: SplitDetection) -> Iterator[Block]:
    cut, picture = found.cut, partial(drawn, found.split.name)
    if detection.trials:
        caption = "Short trials on source data, each example scored by a model that did not see it."
        caption += f" Ringed is the one that invariant took: {cut['name']}." if cut.get("cut") else ""
        cap = detection.overrides.max_cost
        caption += "" if cap is None else f" The dashed line is your cap of {cap:g} points."
        chart = cut_pictures.trade_off_chart(detection.trials, cut["name"] if cut.get("cut") else None, cap)
        yield picture("trade-off", chart, "What each repair gains and costs", caption)
    if cut.get("cut") and run.kind and not run.kind.pictured:
        yield Text(f"The pictures of what was cut are made of pixels, so {run.kind.noun}s have none.", "note")
    if "before" in cut:
        caption, after = "Training examples under another cue, with their labels kept.", found.swapped
        if after is None:
            caption += " The swap is made on features, so the real image nearest to each result stands in for it."
        yield picture("swap", cut_pictures.swap_picture(cut, after, run.originals), "The swap", caption)
    if cut.get("directions"):
        caption = "The examples at the two ends of each direction in which the cue moves an input, with its share."
        yield picture(
            "directions", cut_pictures.directions_picture(cut["directions"], run.originals), "What was cut", caption
        )
