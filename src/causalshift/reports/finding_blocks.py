"""The parts of a page by which a reader can check a finding: its chart, its examples, and all else that was tested."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from causalshift.data.readers.provenance import FILE
from causalshift.data.store.arrays import Store
from causalshift.data.store.prepared import META
from causalshift.detect.finding import Cell, Cue, Detection, Finding
from causalshift.detect.phrases import pattern_of
from causalshift.inputs.kinds.base import Kind
from causalshift.reports import finding_words as words
from causalshift.reports.blocks import Bar, Bars, Block, Card, Cards, Table, Text
from causalshift.words import figure

TYPICAL, RANKED, MAX_CLASSES, MAX_COLUMNS, SIDE, MAX_LETTERS = 8, 16, 3, 12, 160, 240
TESTED = (
    "The gap is how much less often the model is right on the examples that contradict a candidate than on comparable "
    "ones of their classes, with a 95% interval. For a table's column, comparable rows are alike in the other columns, "
    "so the gap can differ from the two counts."
)
TESTED_NUMBERS = (
    "The gap is how much larger the mean error is on the examples that contradict a candidate than on others with a "
    "like target, in the target's units and with a 95% interval. So it can differ from the two plain means."
)
ASKED = (
    "Each edit changed one thing in a copy of some inputs, and the model was called again. An edit that decides is "
    "exact enough to prove reliance, or to clear the model, whatever the gap. The others are only evidence."
)
ORIGINS = {
    "column": "column",
    "missing": "gap or code for one",
    "file": "of the image's file",
    "phrase": "word or phrase",
    "bias": "named bias",
    "factor": "unnamed pattern in the inputs",
    "parted": "two signals that have parted",
    "inferred": "look behind the model's mistakes",
}


@dataclass(frozen=True)
class Shown:
    """The examples that were searched: their `rows`, and in `answers` [n] the class that the model gave each.

    An array has these `columns`, or else x0, x1 and so on. A numeric target has its true `numbers` [n].
    """

    rows: pd.DataFrame
    answers: np.ndarray
    kind: Kind
    originals: Store
    columns: Sequence[str] = ()
    numbers: np.ndarray | None = None


def evidence(finding: Finding, who: str) -> Iterator[Block]:
    yield Text(f"{words.why(finding)} {finding.note}".strip(), title=f"Reason ({finding.reason})")
    unnamed = f" {words.NO_NAME}" if finding.latent and not finding.words else ""
    yield Text(f"{words.effect(finding, who)} {words.sureness(finding)}{unnamed}")
    if finding.effects and words.asked(finding) != words.effect(finding, who):
        yield Text(words.asked(finding), title="Asked")
    if (change := words.change(finding)) and change != words.effect(finding, who):
        yield Text(change, title="In deployment")
    if finding.ruling != "kept":
        yield Text(words.advice(finding), title="What to do")
    if finding.cells:
        yield chart(finding, who)


def chart(cue: Cue, who: str) -> Bars:
    named = {end.state: cue.called(end) for end in (cue.usual, cue.rare) if end}
    groups, largest = {}, max(each.mean_error or 0 for each in cue.cells) or 1

    def bar(name: str, cell: Cell) -> Bar:
        if cell.mean_error is not None:
            return Bar(
                name, cell.mean_error / largest, figure(cell.mean_error), f"of {cell.examples:,}", cell.contradicts
            )
        share = cell.right / cell.examples
        return Bar(name, share, f"{share:.0%}", f"{cell.right:,} of {cell.examples:,}", cell.contradicts)

    for label, cells in groupby(cue.cells, lambda cell: cell.label):
        own = named if label == cue.label else {}  # another class's usual look is another
        groups[label if cue.measure == "error" else f"Class {label}"] = [
            bar(own.get(each.state, each.state), each) for each in cells
        ]
    if cue.measure == "error":
        return Bars("Mean error by target and cue", groups, f"{who}'s errors. Orange examples contradict the cue.")
    return Bars("Accuracy by class and cue", groups, f"{who}'s right answers. Orange examples contradict the cue.")


def examples(cue: Finding, table: pd.DataFrame, shown: Shown) -> Iterator[Block]:
    """Some that show its link to a class, some of each end, and those that contradict it most."""
    codes, labels = table[cue.key("cue")].to_numpy(), shown.rows["label"].to_numpy()
    sides = {(cue.label, cue.called(end)): end.values for end in (cue.usual, cue.rare) if end}
    if cue.origin == "parted":
        yield from _of_each_class(cue, shown)
    elif cue.reason == "deployment" and cue.deployment and not cue.latent:
        sides = {(side.label, side.state): [side.value] for side in cue.deployment.sides} | sides
    if cue.marks:
        sides = {(cue.marks.label, cue.marks.state): [cue.marks.value]} | sides
        if not cue.rare:  # for contrast, what is commonest in the other classes
            others = pd.DataFrame({"label": labels, "value": codes})[labels != cue.marks.label]
            label, value = others.value_counts().index[0]
            sides[label, cue.values[value]] = [value]
    for (label, state), values in sides.items():
        rows = np.flatnonzero((labels == label) & np.isin(codes, values))
        if shown.numbers is None:
            caption = f"{(shown.answers[rows] == label).sum():,} of {len(rows):,} such examples are right."
        else:
            error = np.abs(shown.answers[rows] - shown.numbers[rows]).sum() / max(len(rows), 1)
            caption = f"On the {len(rows):,} such examples, the mean error is {figure(error)}."
        places = np.random.default_rng(0).permutation(rows)[:TYPICAL]
        yield listed(f"{_heading(cue, label)} with [{state}]", f"Drawn at random. {caption}", places, cue, shown)
    if len(ranked := cue.contradicting_rows(table)[:RANKED]):
        caption = "Check their labels: a wrong label looks just like a contradiction."
        yield listed("The examples that contradict it most", caption, ranked, cue, shown)


def _heading(cue: Cue, label: str | None) -> str:
    return f"[{label}]" if cue.measure == "error" else f"Class {label!r}"


def _of_each_class(cue: Cue, shown: Shown) -> Iterator[Block]:
    labels = shown.rows["label"]
    for label in labels.value_counts().index[:MAX_CLASSES]:
        places = np.random.default_rng(0).permutation(np.flatnonzero(labels == label))[:TYPICAL]
        yield listed(f"{_heading(cue, label)} in the labelled data", "Drawn at random.", places, cue, shown)


def listed(title: str, caption: str, places: np.ndarray, cue: Cue | None, shown: Shown) -> Block:
    """Some examples, with the cue marked. They may have no labels."""
    rows, answers, kind = shown.rows.iloc[places], shown.answers[places], shown.kind
    if numeric := answers.dtype.kind == "f":
        answers = np.array(list(map(figure, answers)))
        rows = rows if shown.numbers is None else rows.assign(label=list(map(figure, shown.numbers[places])))
    cue = cue or Cue(name="", origin="parted", about="", values=[], contradicting=0)
    if not (kind.pictured or kind.reads_text):
        cells = _cells(rows, answers, cue, shown)
        return Table(
            cells.rename(columns={"Class": "Target"}) if numeric else cells, caption, title, marked_column=cue.column
        )
    cards = []
    for item, said, (_, row) in zip(shown.originals.take(rows["key"]), answers, rows.iterrows(), strict=True):
        name, wrong = row["id"], said != row.get("label", said)
        answer = f"{row['label']}, taken for {said}" if wrong else row.get("label", f"taken for {said}")
        wrong = wrong and not numeric
        value = row.get(FILE + cue.name, row.get(META + cue.name, row.get(cue.column or "")))
        note = "" if value is None or cue.phrase or cue.latent else f"{cue.name}: {value or 'none'}"
        if kind.pictured:
            Image.fromarray(item).resize((SIDE, SIDE)).save(stream := io.BytesIO(), "JPEG", quality=85)
            name = "/".join(Path(name).parts[-2:]) if Path(name).is_absolute() else name
            cards.append(Card(answer, wrong, name, note, jpeg=stream.getvalue()))
        else:
            cards.append(Card(answer, wrong, name, note, text=excerpt(" | ".join(item), cue)))
    return Cards(title, cards, caption)


def excerpt(text: str, cue: Cue) -> list[str]:
    """A part of a text that holds the cue, in pieces of which every second is to be marked."""
    patterns = [pattern_of(word) for word in ([cue.phrase] if cue.phrase else cue.words if cue.latent else [])]
    found = sorted(match.span() for pattern in patterns for match in pattern.finditer(text))
    start = max(found[0][0] - MAX_LETTERS // 3, 0) if found and found[0][1] > MAX_LETTERS else 0
    end, pieces, done = start + MAX_LETTERS, [], start
    for first, last in found:
        if done <= first < end:
            pieces += [text[done:first], text[first:last]]
            done = last
    pieces.append(text[done:end] + "…" * (len(text) > max(end, done)))
    return ["…" * bool(start) + pieces[0], *pieces[1:]]


def _cells(rows: pd.DataFrame, answers: np.ndarray, cue: Cue, shown: Shown) -> pd.DataFrame:
    """The cue's column comes first, after what names a row."""
    known = rows.filter(regex=f"^{META}|^domain$").rename(columns=lambda name: name.removeprefix(META))
    if rows["domain"].nunique() == 1 and cue.column != "domain":
        known = known.drop(columns="domain")
    if shown.kind.bare_numbers and cue.column and cue.column not in known:
        numbers = pd.DataFrame(shown.originals.take(rows["key"]), rows.index).add_prefix("x")
        numbers.columns = list(shown.columns) or numbers.columns
        known = pd.concat([numbers.map("{:.4g}".format), known], axis=1)
    order = sorted(known, key=lambda name: name != cue.column)[:MAX_COLUMNS]
    named = pd.DataFrame({"Example": rows["id"], "Class": rows.get("label"), "Model's answer": answers})
    named = named if "label" in rows else named.drop(columns="Class")
    return pd.concat([named, known[order]], axis=1)


def reliances(cues: Sequence[Cue], who: str) -> Iterator[Block]:
    yield Text("A model has to rely on something. No reason was found to doubt these, and none is repaired.")
    rows = [(words.called(each), words.effect(each, who), _gap(each), each.note) for each in cues]
    gap = f"Gap in {cues[0].measure if cues else 'accuracy'}"
    frame = pd.DataFrame(rows, columns=["Relies on", "For example", gap, "Note"])
    if not rows:
        yield Text("Nothing else that was tested stands out.", "note")
    else:
        yield Table(frame if frame["Note"].any() else frame.drop(columns="Note"), prose=True)


def _gap(cue: Cue) -> str:
    return (
        "Not measured: too few examples contradict it"
        if cue.gap is None or cue.error is None
        else words.interval(cue.gap, cue.error, numeric=cue.measure == "error")
    )


def tested(detection: Detection) -> Table:
    """Folded away where it is long."""
    numeric = any(each.others_error is not None for each in detection.tested)

    def side(right: int, count: int, error: float | None) -> str:
        if numeric:
            return "" if error is None else f"{figure(error)} on {count:,}"
        return f"{right:,} of {count:,}"

    rows = [
        (
            each.name,
            ORIGINS[each.origin],
            side(each.contradicting_right, each.contradicting, each.contradicting_error),
            side(each.others_right, each.others, each.others_error),
            words.tested_gap(each),
            each.outcome + (f": {each.reason}" if each.reason else ""),
        )
        for each in detection.tested
    ]
    titles = ["Candidate", "What it is", "Right where it misleads", "Right elsewhere", "Gap, points", "Outcome"]
    if numeric:
        titles[2:5] = "Error where it misleads", "Error elsewhere", "Gap"
    title = f"All {len(rows):,} candidates" if len(rows) > 1 else "The candidate"
    caption = TESTED_NUMBERS if numeric else TESTED
    return Table(pd.DataFrame(rows, columns=titles), caption, title, fold="open" if len(rows) <= 40 else "closed")


def asked(detection: Detection) -> Table:
    answers = {"follows": "It follows it", "ignores": "It ignores it", "unclear": "Unclear"}
    rows = [
        (each.name, words.edit_result(each), answers[each.outcome], "Yes" if each.decisive else "No")
        for each in detection.asked
    ]
    return Table(pd.DataFrame(rows, columns=["Cue", "Effect", "The model", "Decides"]), ASKED, prose=True)
