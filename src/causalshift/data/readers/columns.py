"""Give a table's columns their meanings: text, label, domain, split, together, and metadata."""

import re
from collections.abc import Iterable

import pandas as pd

from causalshift.config.data import TEXT_ROLES, Columns, DataOptions
from causalshift.data.examples import Table, refuse_many_names
from causalshift.data.names import PARTS, code, fold, in_order, renamed
from causalshift.data.readers.labels import as_classes, one_hot, without_one_label
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some

USUAL = {
    "path": ("path", "filepath", "image_path", "img_path", "image", "img", "file", "filename", "img_filename"),
    "label": ("label", "class", "y", "labels", "class_name", "target", "category"),
    "domain": ("domain",),
    "split": ("split",),
    "together": ("together",),
    "vector": ("vector", "embedding", "embeddings", "features", "x"),
}
# The evidence or premise comes first, and what is judged against it second.
USUAL_FIELDS = (
    ("premise", "hypothesis"),
    ("evidence", "claim"),
    ("evidence_sentence", "claim"),
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("text_a", "text_b"),
    ("text",),
    ("sentence",),
)
GOLD_LABEL = "gold_label"
# The codes of Waterbirds and CelebA.
NUMBERED_PARTS = {"0": "train", "1": "val", "2": "test"}


class MissingColumn(CausalShiftError):
    """The data lacks a column that is needed or was named. Other names may yet fit it."""

    def __init__(self, message: str, role: str = "label") -> None:
        super().__init__(message)
        self.role = role


def column_key(name: str) -> str:
    """What `File Name`, `file_name` and `filename` have in common."""
    return re.sub(r"[ _-]", "", fold(name))


def candidates(role: str, columns: Columns) -> list[str]:
    """The keys of the names that a role's column may have, the likeliest first."""
    given = getattr(columns, role)
    return [column_key(name) for name in ((given,) if given else USUAL[role])]


def find_column(role: str, names: Iterable[str], columns: Columns) -> str | None:
    names = list(names)
    if (given := getattr(columns, role)) in names:
        return str(given)
    return next((name for key in candidates(role, columns) for name in names if column_key(name) == key), None)


def missing_column(role: str, table: Table, columns: Columns) -> MissingColumn:
    given, names = getattr(columns, role), list(table.cells)
    lacks = f"no column {given!r} to use as the {role}.{suggest(given, names)}" if given else f"no {role} column."
    if role == "path" and not given:
        lacks = "no path column, and was not read as text (see data.kind and data.columns.text)."
    other = without_one_label(table, [given] if given else list(USUAL[role])) if role == "label" else ""
    if role == "path" and not given:
        other = " If paths are built from several columns, give --path-pattern, such as '{patient}/{slide}.png'."
    return MissingColumn(
        f"{table.source} has {lacks} It has {some(names, 30) or 'none'}. "
        f"Name one with data.columns.{role}, or --column {role}=NAME.{other}",
        role,
    )


def header_keys(columns: Columns, texts: bool) -> set[str]:
    """The keys of the names by which a header is known."""
    keys = {key for role in USUAL if role != "vector" for key in candidates(role, columns)}
    if texts:
        given = filter(None, (columns.text, columns.pair))
        keys |= set(map(column_key, (*given, GOLD_LABEL, *(name for names in USUAL_FIELDS for name in names))))
    return keys


def usual_fields(names: Iterable[str]) -> tuple[str, ...]:
    """The one or two columns whose names say that they hold the texts, or none."""
    known = {column_key(name): name for name in reversed(list(names))}
    for fields in USUAL_FIELDS:
        if all(column_key(name) in known for name in fields):
            return tuple(known[column_key(name)] for name in fields)
    return ()


def text_columns(table: Table, columns: Columns) -> tuple[str, ...]:
    """The columns of the text and of its pair. Naming the text alone asks for single texts."""
    fields = [] if columns.text else list(usual_fields(table.cells)[: 1 if columns.pair else 2])
    if not fields and not columns.text:
        raise missing_column("text", table, columns)
    for role in TEXT_ROLES:
        if getattr(columns, role):
            if not (found := find_column(role, table.cells, columns)):
                raise missing_column(role, table, columns)
            fields.append(found)
    if len(set(fields)) < len(fields):
        raise CausalShiftError(f"data.columns.text and data.columns.pair are both {fields[0]!r}. Name two columns.")
    return tuple(fields)


def with_gold_label(table: Table, columns: Columns) -> Columns:
    """The NLI corpora's name for the label, which yields to `label` and to no other usual name."""
    keys = set(map(column_key, table.cells))
    if columns.label or "label" in keys or column_key(GOLD_LABEL) not in keys:
        return columns
    return columns.model_copy(update={"label": GOLD_LABEL})


def refuse_other_fields(found: tuple[str, ...], trained: tuple[str, ...], source: str) -> None:
    """A model of pairs needs pairs, and in the order that it was trained on."""
    swapped = len(found) == 2 and any(
        column_key(a) == column_key(b) for a, b in zip(found[::-1], trained, strict=False)
    )
    if trained and (len(found) != len(trained) or (swapped and len(trained) == 2)):
        raise MissingColumn(
            f"{source} is read by {' and '.join(map(repr, found))}, and training is on "
            f"{' and '.join(map(repr, trained))}. Match them with data.columns.text and data.columns.pair, or "
            "--column text=NAME and --column pair=NAME.",
            "text",
        )


def label_source(table: Table, columns: Columns, names: list[str], guess: bool) -> tuple[list[str], pd.Series] | None:
    """The column among `names` that holds the labels, or the one-hot columns that do, and the labels."""
    if found := find_column("label", names, columns):
        return [found], table.cells[found]
    return one_hot(
        table, names, [columns.label] if columns.label else list(USUAL["label"]), guess and not columns.label
    )


def interpret(
    table: Table, options: DataOptions, image: str | None = None, texts: tuple[str, ...] = (), *, inputs: bool = False
) -> tuple[pd.DataFrame, str]:
    """The cells under their roles' names or meta.<column>, but for the inputs' columns; and that reading in words.

    One of `texts` may also be the `together` column. A text's label may be empty, since corpora have such rows.
    Where the other columns are `inputs`, any of them may be one-hot, so only those with a label's name count.
    """
    names = [name for name in table.cells if name != image]
    others = [name for name in names if name not in texts]
    if not (labelling := label_source(table, options.columns, others, guess=not inputs)):
        raise missing_column("label", table, options.columns)
    roles = {"label": labelling[0][0]}
    for role in ("domain", "split", "together"):
        if found := find_column(role, names if role == "together" else others, options.columns):
            roles[role] = found
        elif getattr(options.columns, role):
            raise missing_column(role, table, options.columns)
    stored = roles | {META + name: name for name in others if name not in (*roles.values(), *labelling[0])}
    rows = pd.DataFrame({target: table.cells[name] for target, name in stored.items()})
    rows["label"] = as_classes(labelling[1], table, options)
    for key, mapping in options.names.items():
        for target, name in stored.items():
            if column_key(key) in (column_key(name), target):
                rows[target] = renamed(rows[target], mapping)
    for role in ("domain", "split") if texts else ("label", "domain", "split"):
        if role in rows:
            blank = [value for value in rows[role].unique().tolist() if not fold(value)]
            refuse_rows(table, rows[role].isin(blank), f"no {role} in the column {roles[role]!r}")
    refuse_many_names(rows, table.source)
    if "split" in rows:
        rows["split"] = _parts(rows["split"], table)
    table.roles |= roles | {"label": ", ".join(labelling[0])} | ({"path": image} if image else {})
    return rows, ", ".join(f"{role} from {some(labelling[0] if role == 'label' else [roles[role]])}" for role in roles)


def refuse_rows(table: Table, faulty: pd.Series, fault: str) -> None:
    """Stop if any row is faulty, and say where the first few are."""
    if faulty.any():
        places = faulty.index[faulty].tolist()
        shown = ", ".join(places[:5]) + (", ..." if len(places) > 5 else "")
        raise CausalShiftError(
            f"{table.source} has {counted(len(places), 'row')} with {fault} ({shown}). Fill in or remove each."
        )


def _parts(values: pd.Series, table: Table) -> pd.Series:
    known = PARTS | NUMBERED_PARTS
    folded = {value: code(value) for value in values.unique().tolist()}
    if unknown := [value for value, name in folded.items() if name not in known]:
        first = values.index[values.isin(unknown)][0]
        raise CausalShiftError(
            f"{table.source} has split values that are not train, val or test: {some(in_order(unknown))} (first at "
            f"{first}). Say which each is with data.names, such as {{split: {{{unknown[0]!r}: test}}}}."
        )
    if set() < (numbers := set(folded.values()) & set(NUMBERED_PARTS)) < set(NUMBERED_PARTS):
        read = ", ".join(f"{number} as {NUMBERED_PARTS[number]}" for number in sorted(numbers))
        table.notes.append(f"The split column was read with {read}. Set data.names if the numbers mean otherwise.")
    return values.map({value: known[name] for value, name in folded.items()})
