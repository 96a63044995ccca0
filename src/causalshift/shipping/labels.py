"""Match a site's labels to a model's classes: by spelling, by the user's renames, and as merges of several classes."""

from collections.abc import Iterable

import pandas as pd

from causalshift.data.names import fold, in_order, renamed, respell, usual_spellings
from causalshift.data.readers.columns import column_key
from causalshift.errors import CausalShiftError, suggest
from causalshift.shipping.folder import Header
from causalshift.words import some

Merge = dict[str, tuple[str, ...]]


def as_classes(labels: pd.Series, header: Header, renames: Iterable[str]) -> pd.Series:
    """The labels in the classes' own spellings. Each of `renames` is LABEL=CLASS."""
    classes = {fold(name): name for name in header.classes}
    found = usual_spellings(labels)
    # The project's names for its label codes hold here too, whatever this site calls the column.
    label_keys = {"label", column_key(header.columns.get("label", "label"))}
    coded = {
        code: classes[fold(name)]
        for key, names in header.names.items()
        for code, name in names.items()
        if column_key(key) in label_keys and fold(name) in classes and fold(code) not in classes
    }
    given = dict(_rename(text, found, classes) for text in renames)
    coded = {code: name for code, name in coded.items() if fold(code) not in map(fold, given)}
    labels = renamed(labels, coded | given)
    return respell(labels, usual_spellings(labels) | classes)


def _rename(text: str, labels: dict[str, str], classes: dict[str, str], flag: str = "--rename") -> tuple[str, str]:
    """A name may itself hold "=", so each one is tried as the divider."""
    readings = [(text[:at], fold(text[at + 1 :])) for at, letter in enumerate(text) if letter == "="]
    if not readings:
        raise CausalShiftError(f"{flag} takes LABEL=CLASS, not {text!r}.")
    label, name = max(readings, key=lambda pair: (fold(pair[0]) in labels) + (pair[1] in classes))
    for given, known, what in ((fold(label), labels, "the data's labels"), (name, classes, "the model's classes")):
        if given not in known:
            raise CausalShiftError(
                f"{flag} {text}: {given!r} is not one of {what}.{suggest(given, known.values())} They are "
                f"{some(in_order(known.values()), 20)}."
            )
    return label, classes[name]


def merges(labels: Iterable[str], header: Header, given: Iterable[str]) -> Merge:
    """The classes that a label stands for: as `given`, each a LABEL=CLASS, or else as in the project's test sets."""
    found, classes = ({fold(name): name for name in names} for names in (labels, header.classes))
    merge: Merge = {}
    for text in given:
        label, name = _rename(text, found, classes, "--merge")
        label = found[fold(label)]
        merge[label] = tuple(dict.fromkeys((*merge.get(label, ()), name)))
    for label, members in header.merge.items():
        if fold(label) in found and fold(label) not in classes:
            merge.setdefault(found[fold(label)], members)
    meaning = {name: name for name in found.values() if name not in merge}
    for label, members in merge.items():
        if label in header.classes and label not in members:
            raise CausalShiftError(f"--merge: {label!r} is a class too, so add --merge {label}={label}.")
        for name in members:
            if meaning.setdefault(name, label) != label:
                raise CausalShiftError(
                    f"The labels {meaning[name]!r} and {label!r} both stand for the class {name!r}, so they cannot be "
                    "scored together. Score them apart, or change one with --rename."
                )
    return merge
