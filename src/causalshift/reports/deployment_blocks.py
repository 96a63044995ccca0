"""The parts of a page on deployment data: the forecast, each link, and the deployment's own examples."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from causalshift.detect.finding import Finding
from causalshift.evaluation.checked import Checked
from causalshift.reports import deployment_words, finding_blocks, finding_words
from causalshift.reports.blocks import Block, Panel, Table, Text

STATUS = {"holds": "Holds", "changed": "Changed", "unknown": "Cannot be told"}
LINKS = (
    "Everything else in an input says something of its label. A link is how far a cue agrees with that. The table "
    "shows the part that is left in the deployment data, with a 95% interval: 100% is all, and under 0 a reversal."
)


def forecast_panel(run: Checked, warnings: list[str]) -> Panel:
    lines = deployment_words.lines(run.check, run.how_to_label)
    blocks: list[Block] = [Text(each, "warning", "Warning") for each in warnings]
    blocks += [Text(line, title=title) for title, line in lines.items()]
    return Panel("forecast", deployment_words.forecast(run.check), blocks)


def examples(finding: Finding, run: Checked) -> Iterator[Block]:
    if not finding.deployment or finding.name not in run.check.examples:
        return
    shown = _shown(run)
    for side, places in zip(finding.deployment.sides, run.check.examples[finding.name], strict=True):
        order = (
            "Those furthest along come first." if finding.origin == "parted" else "The likeliest mistakes come first."
        )
        if len(places):
            title = f"In deployment, with [{side.state}]"
            yield finding_blocks.listed(
                title, f"They have no labels. {order}", places[: finding_blocks.TYPICAL], finding, shown
            )


def _shown(run: Checked) -> finding_blocks.Shown:
    return finding_blocks.Shown(run.rows, run.answers, run.kind, run.originals, run.columns)


def links(run: Checked) -> Iterator[Block]:
    rows = []
    for cue in run.check.deployed.links:
        if transfer := cue.deployment:
            side = transfer.sides[0] if transfer.sides else None
            common = f"[{side.state}]: {side.source_share:.0%}, now {side.share:.0%}" if side else ""
            rows.append(
                (
                    finding_words.short(cue),
                    STATUS[transfer.status],
                    finding_words.part_left(transfer),
                    common,
                    transfer.why,
                )
            )
    if rows:
        frame = pd.DataFrame(rows, columns=["Relies on", "Its link there", "Part left", "How common", "Why"])
        yield Table(frame if frame["Why"].any() else frame.drop(columns="Why"), LINKS, prose=True)
    if run.check.deployed.shares:
        shares = sorted(run.check.deployed.shares, key=lambda each: -abs(each.deployment - each.source))[:20]
        what = "Target" if run.check.error else "Class"
        cells = [(each.label, f"{each.source:.0%}", f"{each.deployment:.0%}") for each in shares]
        yield Table(
            pd.DataFrame(cells, columns=[what, "Labelled data", "Deployment, estimated"]),
            title="The shares of high and low targets" if run.check.error else "The classes' shares",
        )
    first = np.argsort(run.check.table["label_rank"].to_numpy())[: finding_blocks.TYPICAL]
    caption = "They are a sample of easy and hard rows alike, so that their labels give a fair estimate."
    yield finding_blocks.listed("The first rows to label", caption, first, None, _shown(run))


def links_panel(run: Checked) -> Panel:
    return Panel("deployment", "The deployment data", list(links(run)))
