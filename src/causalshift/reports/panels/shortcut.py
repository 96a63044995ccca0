"""The evidence on a shortcut: what the environments hold, the trials of each cut, and what was cut."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from causalshift.config.training import INFERRED
from causalshift.evaluation.results import Results, SplitResults, contradicting_file
from causalshift.keys import slug
from causalshift.reports import cut_pictures
from causalshift.reports.answer import called, effect, gain, to_collect
from causalshift.reports.blocks import Block, Panel, Picture, Table, Text, drawn
from causalshift.reports.panels.verdict import opening
from causalshift.shortcuts.finding import AGREES, CONTRADICTS, Finding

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
        if not (finding := found.finding):
            continue
        blocks: list[Block] = [
            *_findings(run, found, finding),
            *_cut(run, found, finding),
            *_environments(run, found, finding),
        ]
        if len(run.splits) > 1:
            verdict = run.verdict_of(found.split)
            blocks[:0] = [Text(verdict["headline"], "heading"), *opening(verdict), Text(" ".join(verdict["sentences"]))]
        if rows := [
            (row["column"], row["environments"], f"{row['share']:.1%}", row["grain"]) for row in finding.diagnosis
        ]:
            table = pd.DataFrame(rows, columns=["Column", "Environments", "Risk explained", "As environments"])
            blocks.append(Table(table, DIAGNOSIS, "Do the data's own columns make good environments?"))
        yield Panel("shortcut", "The evidence on a shortcut", blocks, found.split.name)


def _findings(run: Results, found: SplitResults, finding: Finding) -> Iterator[Block]:
    table, rows = finding.table, len(finding.table)
    for each in finding.shortcuts:
        ruled = {"kept": ", and kept by you as fair evidence", "forced": ", and forced by you", None: ""}[each.ruling]
        outcome = "too weak to be found" if each.outcome == "none" else each.outcome
        yield Text(f"{called(each)}: {outcome}{ruled}", "heading")
        after = "" if each.after is None else f" With the best repair it gets {each.after:.0%} of those right."
        tried = "" if each.gain is None else f" Repairing it changes the balanced score by {gain(each)}."
        yield Text(effect(each, rows) + after + tried)
        yield Text(f"More examples of {'; '.join(to_collect(each, rows))}.", title="Collect")
        yield Text(f"`reports/tables/{contradicting_file(found.split, each.name)}`", title="The contradicting examples")
        against = table[each.column("contradicts")]
        sides = (
            np.where(against, CONTRADICTS, AGREES)
            if each.inferred
            else np.array(each.states)[table[each.column("cue")]]
        )
        order = np.argsort(-table[each.column("value")].where(against, -np.inf).to_numpy(), kind="stable")
        assert run.kind is not None
        fig = cut_pictures.environments_picture(
            found.rows.iloc[order], pd.Series(sides[order]), run.kind, run.originals
        )
        caption = "Source examples with their classes, and on the right how many each side holds of each class."
        yield drawn(found.split.name, f"finding-{slug(each.name)}", fig, f"The sides of {each.name}", caption)


def _environments(run: Results, found: SplitResults, finding: Finding) -> Iterator[Picture]:
    def picture(name: str, column: str, title: str, caption: str) -> Picture:
        assert run.kind is not None
        fig = cut_pictures.environments_picture(found.rows, finding.table[column], run.kind, run.originals)
        return drawn(found.split.name, name, fig, title, caption)

    if finding.columns and not any(each.origin == "column" for each in finding.shortcuts):
        yield picture("given", "environment", "Given environments", f"The values of {', '.join(finding.columns)}.")
    # A finding's own picture stands for the inferred environments.
    shown = set(run.about["inferred"]) - ({"inferred"} if finding.shortcuts or finding.bias else set())
    for way in (name for name in INFERRED if name in shown):
        caption = WAYS[way] + ("" if way == "inferred" else f" Seed {run.seeds[0]}.")
        if (alike := found.between_seeds["agreement"][way]) is not None:
            caption += f" Between seeds its adjusted Rand index is {alike:.2f}, where 1 is the same split and 0 chance."
        if warning := found.between_seeds["warnings"].get(way):
            caption += f" Warning: this split may mean nothing, as {warning}."
        yield picture(way, way, f"Inferred environments: {way}" if way != "inferred" else "Inferred cue", caption)


def _cut(run: Results, found: SplitResults, finding: Finding) -> Iterator[Block]:
    cut, picture = found.cut, partial(drawn, found.split.name)
    if finding.trials:
        caption = "Short trials on source data, each example scored by a model that did not see it."
        caption += f" Ringed is the one that invariant took: {cut['name']}." if cut.get("cut") else ""
        cap = finding.rulings.max_cost
        caption += "" if cap is None else f" The dashed line is your cap of {cap:g} points."
        chart = cut_pictures.trade_off_chart(finding.trials, cut["name"] if cut.get("cut") else None, cap)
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
