"""The test sets that data.tests names: how each is listed, and how it joins a split without touching its source."""

import re
from collections.abc import Mapping

import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.examples import Examples
from causalshift.data.kind import Reader
from causalshift.data.leaks import copies, identities
from causalshift.data.listing import list_like
from causalshift.data.names import ONE_DOMAIN, fold, in_order, respell, usual_spellings
from causalshift.data.readers.paths import existing
from causalshift.data.set_aside import units_of
from causalshift.data.store.prepared import META, column
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some


def list_test_set(kind: Reader, name: str, options: DataOptions) -> Examples:
    """The set's examples, read by the source's columns and names where it has none of its own."""
    test, key = options.tests[name], f"data.tests.{name}"
    names = test.names | {role: values for role, values in options.names.items() if role not in test.names}
    own = DataOptions(
        source=str(existing(test.source, key).absolute()),
        labels=test.labels,
        columns=test.columns,
        names=names,
        **test.hints,
    )
    try:
        examples = list_like(kind, own, options.columns.model_dump(exclude_none=True, exclude={"split"}))
        kind.fitted(examples, own)
    except CausalShiftError as error:
        cause = re.sub(
            r"\bdata(?=\.(columns|labels|encoding|threshold|positive|name_pattern|path_pattern)\b)",
            lambda _: key,
            str(error),
        )
        raise CausalShiftError(f"{key}: {cause}") from error
    rows = examples.rows
    if "split" in rows and (trained := int((rows["split"] == "train").sum())):
        examples.notes.append(f"It marks {counted(trained, 'row')} as train. Every row is tested all the same.")
    examples.rows = rows.drop(columns="split", errors="ignore").assign(
        id=f"{name}: " + rows["id"], domain=rows["domain"].replace(ONE_DOMAIN, name)
    )
    examples.unreadable = {f"{name}: {place}": fault for place, fault in examples.unreadable.items()}
    for group in test.groups:
        try:
            column(examples.rows, group)
        except CausalShiftError as error:
            raise CausalShiftError(f"{key}.groups: {error}") from error
    return examples


def with_test_sets(
    test: pd.DataFrame, source: pd.DataFrame, named: Mapping[str, pd.DataFrame], options: DataOptions
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """A split's own test rows followed by each named set's, in the source's spellings; then notes, and leaks."""
    classes = in_order(source["label"][source["part"] == "train"].unique())
    parts, notes, leaks = [test], [], []
    # One column for all the spellings of its name, since columns are looked up in any letter case.
    stored = {fold(name): name for name in test if name.startswith(META)}
    for name, rows in named.items():
        if fold(name) in map(fold, test["test_set"].unique()):
            raise CausalShiftError(f"data.tests.{name}: a test set from data.source has that name. Choose another.")
        merge = options.tests[name].merge
        _check_merge(name, merge, classes)
        rows = rows.sort_values(["key", "id"], ignore_index=True)
        meta = {each: stored.setdefault(fold(each), each) for each in rows if each.startswith(META)}
        rows = rows.rename(columns=meta)
        for each in ("label", *meta.values()):
            spellings = usual_spellings(rows[each]) | (usual_spellings(source[each]) if each in source else {})
            if each == "label":
                spellings |= {fold(label): label for label in merge}
            rows[each] = respell(rows[each], spellings)
        notes += _unknown_labels(name, rows, classes, merge)
        leaks += _overlap(name, rows, source, options)
        rows = rows.assign(test_set=name, unit=units_of(rows, "exact"))
        parts.append(rows[["id", "key", "label", "domain", "test_set", *["unit"] * ("unit" in test), *meta.values()]])
    return pd.concat(parts, ignore_index=True).fillna(""), notes, leaks


def _check_merge(name: str, merge: Mapping[str, tuple[str, ...]], classes: list[str]) -> None:
    for label, members in merge.items():
        key = f"data.tests.{name}.merge.{label}"
        for member in members:
            if member not in classes:
                raise CausalShiftError(
                    f"{key}: {member!r} is not a class.{suggest(member, classes)} The classes are {some(classes, 20)}."
                )
        if fold(label) in map(fold, classes) and label not in members:
            raise CausalShiftError(f"{key}: that label is a class too. List it, spelt the same, among its classes.")


def _unknown_labels(
    name: str, rows: pd.DataFrame, classes: list[str], merge: Mapping[str, tuple[str, ...]]
) -> list[str]:
    key, labels = f"data.tests.{name}", in_order(rows["label"].unique())
    unknown = ~rows["label"].isin([*classes, *merge])
    if unknown.all():
        raise CausalShiftError(
            f"{key}: none of its labels ({some(labels)}) is a class ({some(classes)}). Match them with {key}.names."
        )
    for label, members in merge.items():
        if label not in labels:
            raise CausalShiftError(
                f"{key}.merge: no row has the label {label!r}.{suggest(label, labels)} It has {some(labels)}."
            )
        if twice := [member for member in members if member in labels and member != label]:
            raise CausalShiftError(
                f"{key}.merge: {label!r} stands for {some(twice)}, which the set has as a label too. Rename it to "
                f"{label!r} with {key}.names, or take it out of the merge."
            )
    if not unknown.any():
        return []
    return [
        f"The test set {name!r} has labels that training lacks: {some(in_order(rows['label'][unknown].unique()))}. "
        f"That makes {counted(unknown.sum(), 'example')} wrong for every model "
        f"({some(in_order(rows['id'][unknown]), 3)}). If a label stands for several classes, set {key}.merge."
    ]


def _overlap(name: str, rows: pd.DataFrame, source: pd.DataFrame, options: DataOptions) -> list[str]:
    notes = copies(source, rows, name)
    if "together" in rows and "together" in source:
        known = set(identities(source["together"])) - {""}
        if (related := identities(rows["together"]).isin(known) & ~rows["key"].isin(source["key"])).any():
            notes.append(
                f"The test set {name!r} has {counted(related.sum(), 'example')} whose "
                f"{options.columns.together or 'together'!r} is in the training or validation examples too "
                f"({some(in_order(rows['id'][related]), 3)}). They are kept."
            )
    return notes
