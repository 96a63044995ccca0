"""What to ask where a table has no column with a label's name, or more than one."""

import shlex
from collections.abc import Mapping

import pandas as pd

from causalshift.data.examples import Table
from causalshift.data.names import fold, in_order
from causalshift.data.readers.contents import could_be_classes
from causalshift.words import some

FEW = 30
# These name a label, but as often something else: a product's category, a passenger's class.
VAGUE = ("class", "category")
# These are never taken for the label unasked, but they put a vague name in doubt.
SUGGESTIVE = ("outcome", "diagnosis", "survived", "churn", "groundtruth", "truelabel", "ytrue")


def label_flag(name: str) -> str:
    return f"`--column {shlex.quote(f'label={name}')}`"


def likely_label_advice(table: Table, taken: tuple[str, ...] = ()) -> str:
    """Labels mostly stand last or first."""
    if table.cells.shape[1] == 1:
        return " If each line holds its label too, part that from the rest with a tab, in a .tsv file."
    fitting = [name for name in table.cells if name not in taken and could_be_classes(table.cells[name])]
    likely = dict.fromkeys([*fitting[-1:], *(name for name in fitting[:1] if table.cells[name].nunique() <= FEW)])
    return "".join(
        f" For the classes {some(in_order(table.cells[name].unique()), 3)}, give {label_flag(name)}." for name in likely
    )


def label_question(table: Table, chosen: str, keys: Mapping[str, str], usual: list[str]) -> str | None:
    """If another column could be the label too, and does not just restate it. `keys` has each column's key."""
    rival_keys = {*usual, *SUGGESTIVE} if keys[chosen] in VAGUE else set(usual) - {"category"}
    if "x" in keys.values() and keys[chosen] == "label":  # then y is a coordinate
        rival_keys.discard("y")
    rivals = [
        name
        for name, key in keys.items()
        if key in rival_keys
        and could_be_classes(table.cells[name])
        and not _one_to_one(table.cells[chosen], table.cells[name])
    ]
    if not rivals:
        return None
    names = [chosen, *rivals]
    return (
        f"In {table.source}, the label could be {' or '.join(map(repr, names))}. Choose with "
        f"{' or '.join(map(label_flag, names))} (data.columns.label)."
    )


def _one_to_one(one: pd.Series, other: pd.Series) -> bool:
    pairs = pd.DataFrame({"one": one, "other": other}).drop_duplicates().map(fold).drop_duplicates()
    pairs = pairs[(pairs != "").all(axis=1)]
    return pairs["one"].is_unique and pairs["other"].is_unique
