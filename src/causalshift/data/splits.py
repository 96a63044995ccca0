"""Divide rows into train, validation and test. Nothing on the source side depends on a held-out label."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalshift.config.data import EACH_DOMAIN, DataOptions
from causalshift.data.names import counted, fold, in_order, respell, some, usual_spellings
from causalshift.data.store import META, Split
from causalshift.errors import CausalShiftError, suggest
from causalshift.files import slug

NO_HOLDOUT = "none"


@dataclass(frozen=True)
class Division:
    split: Split
    source: pd.DataFrame
    test: pd.DataFrame
    notes: list[str]


def holdouts(domains: list[str], wanted: tuple[str, ...]) -> list[tuple[str, ...]]:
    """The domains that each split holds out, in the data's own spelling."""
    if wanted == (EACH_DOMAIN,):
        return [(domain,) for domain in domains] if len(domains) > 1 else [()]
    known = {fold(domain): domain for domain in domains}
    for name in wanted:
        if fold(name) not in known:
            raise CausalShiftError(
                f"data.holdout names {name!r}, which is not a domain.{suggest(name, domains)} The domains are "
                f"{some(domains, 50)}. Name some, or write all to hold out each in turn, or null for none."
            )
    held = in_order(known[fold(name)] for name in wanted)
    if len(held) == len(domains):
        raise CausalShiftError(f"data.holdout names every domain ({some(held)}), which leaves nothing to train on.")
    return [tuple(held)]


def divide(rows: pd.DataFrame, options: DataOptions) -> Iterator[Division]:
    """Each split of `rows`: id, key, label, domain, and optionally split, together and meta.<column>."""
    rows = rows.sort_values(["key", "id"], ignore_index=True)
    for holdout in holdouts(in_order(rows["domain"].unique()), options.holdout):
        yield _divide(rows, holdout, options)


def _divide(rows: pd.DataFrame, holdout: tuple[str, ...], options: DataOptions) -> Division:
    name = "+".join(holdout) or NO_HOLDOUT
    where = f"With {some(holdout)} held out, " if holdout else "In this split, "
    notes = []
    held = rows["domain"].isin(holdout)
    rows = rows.assign(part=rows.get("split", "train"), test_set=rows["domain"].where(held, "test"))
    rows.loc[held, "part"] = "test"
    source, test = rows[rows["part"] != "test"], rows[rows["part"] == "test"]

    if "together" in rows:
        related = source["together"].isin(test["together"]) & (source["together"] != "")
        if related.any():
            if related.all():
                raise CausalShiftError(
                    f"{where}every other example shares its data.columns.together value with a test example, which "
                    "leaves nothing to train on. Hold out another domain, or set data.holdout to null."
                )
            notes.append(
                f"{where}training leaves out {counted(related.sum(), 'example')} related to test examples by "
                f"data.columns.together ({some(in_order(source['together'][related]), 3)})."
            )
            source = source[~related]
    if not (source["part"] == "train").any():
        raise CausalShiftError(f"{where}no example is marked for training. Check the split column or folders.")
    source, test = _respelt(source, test)

    units = _units(source)
    straddling = (source["part"] == "train") & units.isin(units[source["part"] == "val"])
    if straddling.any():
        notes.append(
            f"{where}training leaves out {counted(straddling.sum(), 'example')} identical or related to validation "
            f"examples ({some(source['id'][straddling], 3)})."
        )
        source = source[~straddling]
    share = options.val_fraction
    if test.empty:
        pool = source[source["part"] == "train"]
        test = pool[_carve(pool, units, options.test_fraction, f"{options.seed} test", keep=2)]
        source = source.drop(test.index)
        share /= 1 - options.test_fraction
        notes.append(
            f"No domain is held out and no example is marked as test, so {counted(len(test), 'example')} drawn from "
            "the same data are the test set. It shows accuracy on data like this, not on an unseen domain."
        )
    if not (source["part"] == "val").any():
        source = source.assign(
            part=np.where(_carve(source, units, share, f"{options.seed} val", keep=1), "val", "train")
        )

    classes = in_order(source["label"].unique())
    trained = in_order(source["label"][source["part"] == "train"].unique())
    if len(trained) < 2:
        found = f"only the class {some(trained)}" if trained else "no example"
        raise CausalShiftError(f"{where}{found} is left to train on. A classifier needs two classes or more.")
    if test.empty or not (source["part"] == "val").any():
        raise CausalShiftError(
            f"{where}there are too few examples to set some aside for {'testing' if test.empty else 'validation'}. "
            "A class needs three different images, or three values of data.columns.together if that is set."
        )
    shared = ["id", "key", "label", "domain"]
    meta = [stored for stored in rows if stored.startswith(META)]
    return Division(
        Split(name, slug(name), holdout, tuple(classes)),
        source[[*shared, "part", *meta]].reset_index(drop=True),
        test[[*shared, "test_set", *meta]].reset_index(drop=True),
        notes,
    )


def _respelt(source: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One spelling for each name. The source rows choose it, so that a test label cannot change a source table."""
    source, test = source.copy(), test.copy()
    for name in source:
        if name == "label" or name.startswith(META):
            spellings = usual_spellings(test[name]) | usual_spellings(source[name])
            source[name], test[name] = respell(source[name], spellings), respell(test[name], spellings)
    return source, test


def _units(rows: pd.DataFrame) -> pd.Series:
    """For each row, the lowest key among the rows tied to it by identical pixels or a `together` value."""
    if "together" not in rows:
        return rows["key"]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    images, keys = pd.factorize(rows["key"])
    values, names = pd.factorize(rows["together"])
    tied = (rows["together"] != "").to_numpy()
    edges = (np.ones(tied.sum()), (images[tied], len(keys) + values[tied]))
    _, components = connected_components(coo_array(edges, shape=(len(keys) + len(names),) * 2), directed=False)
    return rows["key"].groupby(components[images]).transform("first")  # rows are sorted by key


def _carve(rows: pd.DataFrame, units: pd.Series, share: float, salt: str, keep: int) -> np.ndarray:
    """Choose whole units that hold about `share` of each (domain, class), and one at least where that leaves `keep`.

    Units are taken in the order of a salted hash of their pixels. A unit of several classes counts under its rarest.
    """
    unit_of = units[rows.index].tolist()
    labels, domains = rows["label"].tolist(), rows["domain"].tolist()
    members: dict[str, list[int]] = defaultdict(list)
    for row, unit in enumerate(unit_of):
        members[unit].append(row)
    units_left = Counter(label for label, _ in set(zip(labels, unit_of, strict=True)))
    strata: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for unit, inside in members.items():
        strata[min((units_left[labels[row]], labels[row], domains[row]) for row in inside)[1:]].append(unit)
    # Strata too small to give a unit may still give one between them.
    for label, domain in [stratum for stratum, found in strata.items() if len(found) <= keep]:
        strata[label, None] += strata.pop((label, domain))

    chosen = np.zeros(len(rows), bool)
    for stratum in sorted(strata, key=str):
        found = sorted(strata[stratum], key=lambda unit: hashlib.sha256(f"{salt} {unit}".encode()).digest())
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
