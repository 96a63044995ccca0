"""An audit's page: the answer, then each finding's two sides and the examples that contradict it most."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from causalshift.evaluation.audited import Audited
from causalshift.reports import audit_words
from causalshift.reports.blocks import Block, Card, Cards, Panel, Text
from causalshift.reports.html import render
from causalshift.words import counted

RANKED, SIDE, MOST_LETTERS = 16, 160, 240


def page(run: Audited) -> str:
    facts = [counted(len(run.examples), run.kind.single), counted(run.examples["label"].nunique(), "class")]
    return render(f"Audit of {run.name}", facts, panels(run), alarm=bool(run.findings))


def panels(run: Audited) -> Iterator[Panel]:
    answer = [Text(line, title=title) for title, line in audit_words.lines(run).items()]
    yield Panel(
        "verdict", audit_words.headline(run), [*(Text(each, "warning", "Warning") for each in run.warnings), *answer]
    )
    for number, (finding, sides) in enumerate(zip(run.findings, run.sides, strict=True), 1):
        yield Panel(
            f"finding-{number}", f"{finding['name']}: {finding['outcome']}", list(_finding(run, finding, sides))
        )
    if notes := run.notes[run.outcome == "untestable" :]:
        yield Panel("notes", "Notes", [Text(note, "note") for note in notes])


def _finding(run: Audited, finding: dict[str, Any], sides: Sequence[list[int]]) -> Iterator[Block]:
    unnamed = "" if finding["words"] else f" {audit_words.NO_NAME}"
    yield Text(f"{audit_words.effect(run, finding)} {audit_words.sureness(finding)}{unnamed}")
    ends = finding["usual"], finding["rare"]
    for end, other, places in zip(ends, ends[::-1], sides, strict=True):
        caption = (
            f"Drawn at random. {end['right']:,} of {end['examples']:,} such examples are right, in the half of the "
            "data that did not pick this class."
        )
        yield Cards(f"{finding['class']} with {audit_words.called(end, other)}", _cards(run, places), caption)
    against = run.examples[f"{finding['name']}.contradicts"].to_numpy()
    ranked = np.argsort(-against, kind="stable")[: min(RANKED, int((against > 0).sum()))]
    caption = f"examples.csv ranks them all, under {finding['name']}.contradicts."
    yield Cards("The examples that contradict it most", _cards(run, ranked.tolist()), caption)


def _cards(run: Audited, places: list[int]) -> list[Card]:
    rows, cards = run.rows.iloc[places], []
    shown: Any = run.originals.take(rows["key"]) if run.kind.pictured else run.kind.preview(rows, run.originals)
    for item, (name, label, said) in zip(shown, run.examples.iloc[places, :3].to_numpy(), strict=True):
        answer = label if label == said else f"{label}, taken for {said}"
        if run.kind.pictured:
            Image.fromarray(item).resize((SIDE, SIDE)).save(stream := io.BytesIO(), "JPEG", quality=85)
            name = "/".join(Path(name).parts[-2:]) if Path(name).is_absolute() else name
            cards.append(Card(answer, label != said, name, jpeg=stream.getvalue()))
        else:
            text = " | ".join(part for part in item if part != name)
            cards.append(Card(answer, label != said, name, text[:MOST_LETTERS] + "…" * (len(text) > MOST_LETTERS)))
    return cards
