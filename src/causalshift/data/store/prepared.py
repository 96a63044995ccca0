"""Read the prepared data: its splits and their rows."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from causalshift.errors import CausalShiftError, suggest
from causalshift.files import read_json

FORMAT = 1
META = "meta."
# Before the name of a numeric target, or of one of several labels. Only an audit has such columns.
TARGET = "target."


@dataclass(frozen=True)
class Split:
    """One division into source and test rows. `classes` come from the source rows; a test label may be none of them."""

    name: str
    folder: str
    holdout: tuple[str, ...]
    classes: tuple[str, ...]


def read_splits(prepared: Path) -> list[Split]:
    entries = read_json(prepared / "source" / "splits.json", FORMAT)["splits"]
    return [Split(each["name"], each["folder"], tuple(each["holdout"]), tuple(each["classes"])) for each in entries]


def source_rows(prepared: Path, split: Split) -> pd.DataFrame:
    """What training may see: id, key, label, domain, part (train or val) and meta.<column>, all text."""
    return pd.read_parquet(prepared / "source" / f"{split.folder}.parquet")


def deployment_rows(prepared: Path) -> pd.DataFrame:
    """What only the deployment stage may see: id, key and meta.<column>, with no label."""
    return pd.read_parquet(prepared / "deployment" / "rows.parquet")


def test_rows(prepared: Path, split: Split) -> pd.DataFrame:
    """What only evaluation may see: the same columns, with test_set in place of part."""
    return pd.read_parquet(prepared / "test" / f"{split.folder}.parquet")


test_rows.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it wherever it is imported


def column(rows: pd.DataFrame, name: str) -> pd.Series:
    """The label, the domain, or a metadata column by the user's name for it, in any letter case."""
    known = {str(stored).removeprefix(META): stored for stored in rows.columns if str(stored).startswith(META)}
    known |= {role: role for role in ("label", "domain") if role in rows}
    stored = known.get(name) or {key.casefold(): value for key, value in known.items()}.get(name.casefold())
    if stored is None:
        raise CausalShiftError(f"The data has no column {name!r}.{suggest(name, known)} It has: {', '.join(known)}.")
    return rows[stored]
