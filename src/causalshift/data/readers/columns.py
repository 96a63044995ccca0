"""Give a table's columns their meanings: text, label, domain, split, together, and metadata."""

import re
import shlex
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from causalshift.config.data import AUDIT_ONLY, TEXT_ROLES, AuditedData, Columns, DataOptions
from causalshift.data.examples import WARNING, Table, refuse_many_names
from causalshift.data.names import PARTS, code, fold, in_order, renamed
from causalshift.data.readers import targets
from causalshift.data.readers.contents import could_be_classes, could_be_ids, prose_columns
from causalshift.data.readers.label_choice import label_question, likely_label_advice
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


def look_up(wanted: Sequence[str], names: list[str], table: Table, who: str) -> list[str]:
    """The `wanted` columns as the `names` spell them."""
    known = {column_key(name): name for name in names}
    for name in (name for name in wanted if column_key(name) not in known):
        raise CausalShiftError(
            f"{table.source} has no column {name!r}, which {who}.{suggest(name, names)} It has {some(names, 30)}."
        )
    return [name if name in names else known[column_key(name)] for name in wanted]


def missing_column(role: str, table: Table, columns: Columns) -> MissingColumn:
    given, names = getattr(columns, role), list(table.cells)
    lacks = f"no column {given!r} to use as the {role}.{suggest(given, names)}" if given else f"no {role} column."
    other = ""
    if role == "path" and not given:
        lacks = "no path column, and was not read as text (see data.kind and data.columns.text)."
        other = " If paths are built from several columns, give --path-pattern, such as '{patient}/{slide}.png'."
    elif role == "label":
        other = without_one_label(table, [given] if given else list(USUAL[role]))
        if table.numbered or not (other or given):
            other = likely_label_advice(table, _with_other_roles(table.cells, columns))
    elif role == "text" and not given:
        prose = prose_columns(table.cells)[:3]
        other = "".join(f" For the prose in {name!r}, give `--column {shlex.quote(f'text={name}')}`." for name in prose)
    if table.numbered:
        lacks = f"no header, and so {lacks}"
    return MissingColumn(
        f"{table.source} has {lacks} It has {some(names, 30) or 'none'}. "
        f"Name one with data.columns.{role}, or --column {role}=NAME.{other}",
        role,
    )


def _with_other_roles(cells: pd.DataFrame, columns: Columns) -> tuple[str, ...]:
    return tuple(filter(None, (find_column(role, cells, columns) for role in ("domain", "split", "together"))))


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


def beside_prose(cells: pd.DataFrame, prose: Iterable[str], columns: Columns) -> list[str]:
    """The other columns that could be a label or an input: not ids, a model's predictions, or those with a role."""
    taken = {*prose, *_with_other_roles(cells, columns)}
    names = [name for name in cells if name not in taken and not re.match("y?pred|confidence", column_key(name))]
    return [name for name in names if (cells[name] != "").any() and not could_be_ids(cells[name])]


def with_likely_texts(table: Table, columns: Columns, labelled: bool) -> Columns:
    """Where names do not say, the only column of prose is the text, and the only one of classes beside it the label."""
    cells = table.cells
    fields = [name for role in TEXT_ROLES if getattr(columns, role) and (name := find_column(role, cells, columns))]
    if not columns.text and not (fields := [*usual_fields(cells), *fields]):
        fields = prose_columns(cells)
        # Where no label is needed, what was taken for a header may be the first text.
        if len(fields) != 1 or not (labelled or table.numbered):
            return columns
        table.notes.append(f"The text is taken to be {fields[0]!r}, the only column of prose.")
        columns = columns.model_copy(update={"text": fields[0]})
    if labelled and not (columns.label or find_column("label", cells, columns)):
        beside = beside_prose(cells, [*fields, *prose_columns(cells)], columns)
        others = [name for name in beside if cells[name].nunique() > 1]
        if len(others) == 1 and could_be_classes(cells[others[0]]):
            table.notes.append(f"The label is taken to be {others[0]!r}, the only column of classes.")
            columns = columns.model_copy(update={"label": others[0]})
    return columns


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


def _target_source(table: Table, options: AuditedData, names: list[str]) -> tuple[list[str], pd.DataFrame]:
    """The columns among `names` that hold a number or several labels, and those as `targets.as_targets` has them."""
    found = find_column("label", names, options.columns)
    if options.task == "regression":
        if not found:
            hint = suggest(options.columns.label or "", names)
            raise MissingColumn(
                f"{table.source} has no column {options.columns.label or 'label'!r} to use as the target.{hint} It has "
                f"{some(names, 30)}. Name one with --column label=NAME."
            )
        cells = targets.number_cells(targets.read_numbers(table.cells[found], table))
        return [found], targets.as_targets(pd.DataFrame({found: cells}, table.cells.index), cells)
    own = list(dict.fromkeys(look_up(options.targets, names, table, "--targets names")))
    unused = set(map(column_key, options.unused))
    usable = [name for name in names if column_key(name) not in unused]
    if found and not own:
        own, ticks = [found], targets.ticks_of_cells(table.cells[found])
    elif own := own or targets.tick_columns(table, usable, options.columns.label):
        ticks = pd.DataFrame({name: targets.read_ticks(table.cells[name], table) for name in own}, table.cells.index)
    else:
        raise MissingColumn(
            f"{table.source} has neither a column of labels such as cat|dog, nor neighbouring columns of 0 and 1. It "
            f"has {some(names, 30)}. Name the first with --column label=NAME, or the others with --targets."
        )
    if ticks.empty:
        raise CausalShiftError(f"No row of {table.source} has any label in {own[0]!r}.")
    return own, targets.as_targets(ticks.astype(int), targets.tick_cells(ticks.to_numpy(np.float32)))


def interpret(
    table: Table, options: DataOptions, image: str | None = None, texts: tuple[str, ...] = (), *, inputs: bool = False
) -> tuple[pd.DataFrame, str]:
    """The cells under their roles' names or meta.<column>, but for the inputs' columns; and that reading in words.

    One of `texts` may also be the `together` column. A text's label may be empty, since corpora have such rows.
    Where the other columns are `inputs`, any of them may be one-hot, so only those with a label's name count.
    """
    names = [name for name in table.cells if name != image]
    others = [name for name in names if name not in texts]
    labelling: tuple[list[str], pd.Series | pd.DataFrame] | None
    if isinstance(options, AuditedData) and options.task in AUDIT_ONLY:
        labelling = _target_source(table, options, others)
    elif not (labelling := label_source(table, options.columns, others, guess=not inputs)):
        raise missing_column("label", table, options.columns)
    roles = {"label": labelling[0][0]}
    for role in ("domain", "split", "together"):
        if found := find_column(role, names if role == "together" else others, options.columns):
            roles[role] = found
        elif getattr(options.columns, role):
            raise missing_column(role, table, options.columns)
    _question_label(table, [name for name in others if name == roles["label"] or name not in roles.values()], options)
    stored = roles | {META + name: name for name in others if name not in (*roles.values(), *labelling[0])}
    rows = pd.DataFrame({target: table.cells[name] for target, name in stored.items()})
    if isinstance(labelling[1], pd.DataFrame):
        rows = pd.concat([rows.drop(columns="label"), labelling[1]], axis=1)
    else:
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


def _question_label(table: Table, names: list[str], options: DataOptions) -> None:
    if options.columns.label or not (chosen := find_column("label", names, options.columns)):
        return
    unused = set(map(column_key, options.unused))
    keys = {name: column_key(name) for name in names if name == chosen or column_key(name) not in unused}
    if question := label_question(table, chosen, keys, candidates("label", options.columns)):
        table.questions.append(question)
        table.notes.append(f"{WARNING}{question} Until then it is {chosen!r}.")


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
