"""What lies on both sides of a split, and so flatters its test figures. These warnings go on to the verdict."""

import re

import pandas as pd

from causalshift.core.column_names import words_of
from causalshift.data.names import fold, in_order
from causalshift.data.store.prepared import META
from causalshift.words import counted, repro_with, some

PEOPLE = ("patient", "subject", "participant", "person", "speaker", "lesion", "mrn")
IDENTIFIERS = ("id", "uid", "uuid", "user", "author", "case", "study", "series", "session", "video")
# A column of another name looks like an id if it has many values, with a few rows each that nearly all share a class.
FEWEST_IDS, MOST_ROWS_AN_ID, ONE_CLASS = 20, 20, 0.95


def identity(text: str) -> str:
    """What all spellings of an id have in common. Spreadsheets write 7 as 7.0, and drop the zeros of 007."""
    whole = re.fullmatch(r"0*([0-9]+)(\.0*|,0)?", folded := fold(text))
    return whole[1] if whole else folded


def identities(values: pd.Series) -> pd.Series:
    return values.map({value: identity(value) for value in values.unique().tolist()})


def copies(source: pd.DataFrame, test: pd.DataFrame, name: str) -> list[str]:
    """For one test set. Both have id and key."""
    if not (copied := test["key"].isin(source["key"])).any():
        return []
    first = source.drop_duplicates("key").set_index("key")["id"]
    shown = "; ".join(f"{row.id!r} = {first[row.key]!r}" for row in test[copied].head(3).itertuples())
    return [
        f"The test set {name!r} has {counted(copied.sum(), 'duplicate')} of training or validation examples, "
        f"{copied.mean():.0%} of it ({shown}{'; ...' * int(copied.sum() > 3)}). They are kept, and flatter its "
        "figures."
    ]


def shared_ids(source: pd.DataFrame, test: pd.DataFrame) -> list[str]:
    """Where data.columns.together is not set: the columns that look like ids, and that training shares."""
    train, others, found = source[source["part"] == "train"], pd.concat([source[source["part"] == "val"], test]), []
    for stored in (name for name in source if name.startswith(META)):
        ids, name = identities(train[stored]), stored.removeprefix(META)
        shared = identities(others[stored].fillna("")).isin(set(ids) - {""})
        if shared.any() and _looks_like_id(name, ids[ids != ""], train["label"][ids != ""]):
            found.append(
                f"The column {name!r} looks like an id, and training shares it with "
                f"{counted(shared.sum(), 'validation or test example')} ({some(in_order(others[stored][shared]), 3)}). "
                "That flatters the figures. To keep each id on one side, run "
                f"`{repro_with('data.columns.together', name)}`."
            )
    return found


def _looks_like_id(name: str, ids: pd.Series, labels: pd.Series) -> bool:
    words, count = words_of(name), ids.nunique()
    # "patient_id" is one, and "patient_age" is not.
    if re.sub(r" ?(id|no|number|name|code)$", "", words) in PEOPLE:
        return count > 2
    if count < FEWEST_IDS:
        return False
    if words.rpartition(" ")[2] in IDENTIFIERS:
        return not re.match(r"class|label|category", words)
    repeated = labels[ids.duplicated(keep=False)].groupby(ids).nunique()
    alike = len(repeated) >= FEWEST_IDS and (repeated == 1).mean() >= ONE_CLASS > labels.value_counts(True).max() ** 2
    return bool(alike) and len(ids) <= MOST_ROWS_AN_ID * count
