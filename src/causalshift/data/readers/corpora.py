"""Examples whose texts, single or in pairs, are in a table."""

import re
from collections.abc import Collection

import pandas as pd

from causalshift.config.data import TEXT_ROLES, DataOptions
from causalshift.data.examples import Examples, Table
from causalshift.data.names import code
from causalshift.data.readers.columns import interpret, text_columns
from causalshift.errors import CausalShiftError
from causalshift.words import counted, some

MAX_CHARACTERS = 100_000
TOO_LONG = f"is longer than the limit of {MAX_CHARACTERS:,} characters"
# SNLI's mark for a pair on which the annotators did not agree, and Hugging Face's code for a missing label.
NO_LABEL = ("", "-")
NO_CODE = "-1"
_BLANK = re.compile(r"[\s\ufeff\u200b\u200e\u200f\u2060\u00ad]*")


def is_blank(text: str) -> bool:
    return bool(_BLANK.fullmatch(text))


def read_corpus(table: Table, options: DataOptions, labelled: bool, kind: str) -> Examples:
    """Each row under an id that says where it is. Unlabelled, a malformed line keeps its row, to stay in step."""
    fields = text_columns(table, options.columns)
    if table.cells.empty:
        raise CausalShiftError(f"{table.source} has a header and no rows.")
    for name in fields:
        long = table.cells.index[table.cells[name].str.len() > MAX_CHARACTERS]
        table.faults |= dict.fromkeys(long, f"{name!r} {TOO_LONG}")
    faulty = table.cells.index.isin(table.faults)
    unreadable = {table.named(place): table.faults[place] for place in table.cells.index[faulty]}
    if faulty.all():
        place, fault = next(iter(unreadable.items()))
        raise CausalShiftError(f"No row of {table.source} can be read. The first is {place}: {fault}.")
    rows, reading = pd.DataFrame(index=table.cells.index), ""
    if labelled:
        void = (table.cells == "").all(axis=1).to_numpy() & ~faulty
        if places := [table.named(place) for place in table.cells.index[void]]:
            table.notes.append(f"Left out {counted(len(places), 'row')} with nothing in any column: {some(places)}.")
        table.cells = table.cells[~(faulty | void)]
        if table.cells.empty:
            raise CausalShiftError(f"Every row of {table.source} is empty or malformed.")
        rows, reading = interpret(table, options, texts=fields)
    ids = [table.named(place) for place in rows.index]
    texts = list(table.cells.loc[rows.index, list(fields)].itertuples(index=False, name=None))
    rows.insert(0, "id", ids)
    held = f"{kind}, with {'pairs' if len(fields) > 1 else 'texts'} from {' and '.join(map(repr, fields))}"
    layout = ", ".join(filter(None, (held, reading)))
    return Examples(
        rows.reset_index(drop=True),
        ids,
        lambda: iter(texts),
        [],
        layout,
        table.notes,
        list(table.cells),
        fields,
        unreadable,
        roles=table.roles | dict(zip(TEXT_ROLES, fields, strict=False)),
        questions=table.questions,
    )


def screened(examples: Examples, classes: Collection[str] | None = None) -> Examples:
    """The labelled texts that can be used, with the others left out as "empty" or "unlabelled".

    -1 is a label when it is one of `classes`. Without those, it is one when it lies on a scale such as -1, 0, 1.
    """
    rows = examples.rows
    labels = rows["label"].map({label: code(label) for label in rows["label"].unique().tolist()})
    if classes is None:
        seen = set(labels[rows["split"] != "test"] if "split" in rows else labels) - set(NO_LABEL)
        on_a_scale = NO_CODE in seen and ("-2" in seen or seen <= {NO_CODE, "0", "1", "+1"})
    else:
        on_a_scale = NO_CODE in map(code, classes)
    empty = pd.Series([any(map(is_blank, text)) for text in examples.items()], rows.index, bool)
    unlabelled = labels.isin(NO_LABEL if on_a_scale else (*NO_LABEL, NO_CODE)) & ~empty
    kept = examples.only((~(empty | unlabelled)).tolist())
    if empty.any():
        kept.notes.append(f"Left out {counted(empty.sum(), 'row')} with an empty text: {some(rows['id'][empty])}.")
    if unlabelled.any():
        marks = sorted(set(labels[unlabelled]))
        kept.notes.append(
            f"Left out {counted(unlabelled.sum(), 'row')} with no label (written as {some(marks)}): "
            f"{some(rows['id'][unlabelled])}.{' If that is a class, name it with data.names.' if any(marks) else ''}"
        )
    if on_a_scale and classes is None:
        kept.notes.append('-1 was read as a class. If it means no label, set data.names to {label: {"-1": "-"}}.')
    if not len(kept):
        raise CausalShiftError(" ".join([*kept.notes[len(examples.notes) :], "That is every row."]))
    kept.left_out = {"empty": rows["id"][empty].tolist(), "unlabelled": rows["id"][unlabelled].tolist()}
    return kept
