"""The rules that set some of the rows aside. All move whole units: rows that may not be parted."""

import hashlib
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from causalshift.config.data import SplitRule

DRAWS = 2**256


def units_of(rows: pd.DataFrame, rule: SplitRule) -> pd.Series:
    """For each row, a name that it shares with all rows tied to it by identical content or a `together` value."""
    if "together" not in rows:
        return rows["key"]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    images, keys = pd.factorize(rows["key"])
    values, names = pd.factorize(rows["together"])
    tied = (rows["together"] != "").to_numpy()
    edges = (np.ones(tied.sum()), (images[tied], len(keys) + values[tied]))
    _, components = connected_components(coo_array(edges, shape=(len(keys) + len(names),) * 2), directed=False)
    own = rows["key"]
    if rule == "stable":
        # A patient's lowest key changes with a new scan, and the patient's name does not. "+" sorts before any key.
        own = own.mask(tied, "+" + rows["together"].str.casefold())
    ranks, ordered = pd.factorize(own, sort=True)
    lowest = pd.Series(ranks).groupby(components[images]).transform("min").to_numpy()
    return pd.Series(ordered[lowest], index=rows.index)


def by_quota(rows: pd.DataFrame, units: pd.Series, share: float, salt: str, keep: int) -> np.ndarray:
    """Choose whole units that hold about `share` of each (domain, class), and one at least where that leaves `keep`.

    Units are taken in the order of a salted hash of their content. A unit of several classes counts under its rarest.
    """
    labels, domains = rows["label"].tolist(), rows["domain"].tolist()
    members, units_left = _members(rows, units)
    strata: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for unit, inside in members.items():
        strata[min((units_left[labels[row]], labels[row], domains[row]) for row in inside)[1:]].append(unit)
    # Strata too small to give a unit may still give one between them.
    for label, domain in [stratum for stratum, found in strata.items() if len(found) <= keep]:
        strata[label, None] += strata.pop((label, domain))

    chosen = np.zeros(len(rows), bool)
    for stratum in sorted(strata, key=str):
        found = sorted(strata[stratum], key=lambda unit: _draw(salt, unit))
        quota, taken, spare = share * sum(len(members[unit]) for unit in found), 0, len(found) - keep
        for unit in found:
            inside = members[unit]
            if spare <= 0 or (taken and taken + len(inside) / 2 > quota):
                break
            classes = {labels[row] for row in inside}
            if all(units_left[label] > 1 for label in classes):
                units_left.subtract(classes)
                chosen[inside] = True
                taken, spare = taken + len(inside), spare - 1
    return chosen


def by_draw(rows: pd.DataFrame, units: pd.Series, share: float, salt: str, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """Choose the units whose own hash falls under `share`, which no other image can change.

    No rule that looks at one unit alone can promise a small class its place in every part. So a class keeps `keep`
    units whatever they drew, and a class or domain that drew none gives its lowest. Returns the chosen rows, and the
    rows that went against their draw: only those can move when images are added.
    """
    labels, domains = rows["label"].tolist(), rows["domain"].tolist()
    members, units_left = _members(rows, units)
    draws = {unit: _draw(salt, unit) / DRAWS for unit in members}
    order = sorted(members, key=draws.__getitem__)
    chosen, drawn = np.zeros((2, len(rows)), bool)

    def take(inside: list[int]) -> bool:
        classes = {labels[row] for row in inside}
        if spare := all(units_left[label] > keep for label in classes):
            units_left.subtract(classes)
            chosen[inside] = True
        return spare

    for unit in order:
        if draws[unit] < share:
            drawn[members[unit]] = True
            take(members[unit])
    for names in (labels, domains):
        missing = set(names) - {names[row] for row in np.flatnonzero(chosen)}
        for unit in order:
            inside = members[unit]
            if any(names[row] in missing for row in inside) and take(inside):
                missing -= {names[row] for row in inside}
    return chosen, chosen != drawn


def by_count(rows: pd.DataFrame, units: pd.Series, count: int, salt: str) -> np.ndarray:
    """Choose whole units of `count` rows at most, in the order of a salted hash, after the first of each class."""
    labels = rows["label"].tolist()
    members, _ = _members(rows, units)
    order = sorted(members, key=lambda unit: _draw(salt, unit))
    firsts = {labels[row]: unit for unit in reversed(order) for row in members[unit]}
    chosen = np.zeros(len(rows), bool)
    chosen[[row for unit in firsts.values() for row in members[unit]]] = True
    room = count - int(chosen.sum())
    for unit in order:
        if len(inside := members[unit]) <= room and not chosen[inside[0]]:
            chosen[inside] = True
            room -= len(inside)
    return chosen


def _members(rows: pd.DataFrame, units: pd.Series) -> tuple[dict[str, list[int]], Counter[str]]:
    """The row numbers of each unit, and the number of units that hold each class."""
    unit_of = units[rows.index].tolist()
    members: dict[str, list[int]] = defaultdict(list)
    for row, unit in enumerate(unit_of):
        members[unit].append(row)
    return members, Counter(label for label, _ in set(zip(rows["label"].tolist(), unit_of, strict=True)))


def _draw(salt: str, unit: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{salt} {unit}".encode()).digest())
