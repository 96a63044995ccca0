"""The deployment data: what changed there, and the model that was trained for it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from causalshift.config.names import BASELINE, FOR_DEPLOYMENT
from causalshift.evaluation.results import Results, deployment_file, headline_rows
from causalshift.reports import deployment_blocks, deployment_words, finding_blocks
from causalshift.reports.answer import WHO
from causalshift.reports.blocks import Block, Panel, Table, Text
from causalshift.reports.deployment_verdict import SAW
from causalshift.reports.finding_words import called
from causalshift.reports.summary import SHOWN, results_table


def panels(run: Results) -> Iterator[Panel]:
    for found in run.splits:
        if not (found.checked and found.adjusted and run.kind):
            continue
        ship, table = run.verdict_of(found.split)["ship"], found.adjusted.table
        blocks: list[Block] = [Text(f"For {ship}: {deployment_words.forecast(found.checked.check)}", "heading")]
        answers = np.array(found.split.classes)[table["prediction"]] if "prediction" in table else np.empty(0)
        shown = finding_blocks.Shown(found.rows, answers, run.kind, run.originals)
        for each in (each for each in found.adjusted.findings if each.reason == "deployment"):
            blocks += [Text(f"{called(each)}: found", "heading"), *finding_blocks.evidence(each, WHO)]
            blocks += finding_blocks.examples(each, table, shown) if "prediction" in table else ()
            blocks += deployment_blocks.examples(each, found.checked)
        blocks += deployment_blocks.links(found.checked)
        blocks.append(Text(f"`reports/tables/{deployment_file(found.split)}`", title="Every row, with its label_rank"))
        rows = headline_rows(pd.concat([run.table[run.table["method"] == BASELINE], run.saw_deployment]))
        frame = results_table(rows[rows["holdout"] == found.split.name], SHOWN)
        blocks.append(Table(frame, f"In percent. {FOR_DEPLOYMENT} {SAW}.", "The repair for this deployment"))
        yield Panel("deployment", "The deployment data", blocks, found.split.name)
