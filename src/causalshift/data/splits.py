"""Divide rows into train, validation and test. Nothing on the source side depends on a held-out label."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalshift.config.data import EACH_DOMAIN, DataOptions
from causalshift.data.leaks import copies, shared_ids
from causalshift.data.named_tests import with_test_sets
from causalshift.data.names import fold, in_order, respell, usual_spellings
from causalshift.data.readers.provenance import FILE
from causalshift.data.set_aside import by_count, by_draw, by_quota, units_of
from causalshift.data.store.prepared import META, Split
from causalshift.errors import CausalShiftError, suggest
from causalshift.keys import slug
from causalshift.words import counted, some

NO_HOLDOUT = "none"


@dataclass(frozen=True)
class Division:
    """`leaks` are those of the `notes` that the verdict repeats as warnings."""

    split: Split
    source: pd.DataFrame
    test: pd.DataFrame
    notes: list[str]
    leaks: list[str]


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


def divide(
    rows: pd.DataFrame, options: DataOptions, tests: Mapping[str, pd.DataFrame] | None = None, noun: str = "example"
) -> Iterator[Division]:
    """Each split of `rows`: id, key, label, domain, and optionally split, together and meta.<column>.

    `tests` holds the rows of the named test sets, which join every split.
    """
    rows = rows.sort_values(["key", "id"], ignore_index=True)
    for holdout in holdouts(in_order(rows["domain"].unique()), options.holdout):
        yield _divide(rows, holdout, options, tests or {}, noun)


def _divide(
    rows: pd.DataFrame, holdout: tuple[str, ...], options: DataOptions, tests: Mapping[str, pd.DataFrame], noun: str
) -> Division:
    name = "+".join(holdout) or NO_HOLDOUT
    where = f"With {some(holdout)} held out, " if holdout else "In this split, "
    notes, leaks = [], []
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
            leaks.append(
                f"{where}training leaves out {counted(related.sum(), 'example')} related to test examples by "
                f"data.columns.together ({some(in_order(source['together'][related]), 3)})."
            )
            source = source[~related]
    if not (source["part"] == "train").any():
        raise CausalShiftError(f"{where}no example is marked for training. Check the split column or folders.")
    source, test = _respelt(source, test)

    units = units_of(source, options.split_rule)
    straddling = (source["part"] == "train") & units.isin(units[source["part"] == "val"])
    if straddling.any():
        notes.append(
            f"{where}training leaves out {counted(straddling.sum(), 'example')} identical or related to validation "
            f"examples ({some(source['id'][straddling], 3)})."
        )
        source = source[~straddling]
    provisional: set[str] = set()

    def carve(pool: pd.DataFrame, share: float, part: str, keep: int) -> np.ndarray:
        if options.split_rule == "exact":
            return by_quota(pool, units, share, f"{options.seed} {part}", keep)
        chosen, against_draw = by_draw(pool, units, share, f"{options.seed} {part}", keep)
        provisional.update(pool["id"][against_draw])
        return chosen

    share = options.val_fraction
    tested_elsewhere = any(options.tests[name].in_distribution for name in tests)
    if test.empty and not tested_elsewhere:
        pool = source[source["part"] == "train"]
        test = pool[carve(pool, options.test_fraction, "test", keep=2)]
        source = source.drop(test.index)
        share /= 1 - options.test_fraction
        called = " 'test'" if tests else ""
        notes.append(
            f"No domain is held out and no example is marked as test, so {counted(len(test), 'example')} drawn from "
            f"the same data are the test set{called}. It shows accuracy on data like this, not on "
            "an unseen domain."
        )
    if not (source["part"] == "val").any():
        source = source.assign(part=np.where(carve(source, share, "val", keep=1), "val", "train"))
    if provisional:
        notes.append(
            f"{where}small classes or domains would miss a part, so the stable rule makes an exception of "
            f"{counted(len(provisional), 'example')} ({some(sorted(provisional), 3)}). Adding {noun}s may move those."
        )

    if options.sample and options.sample < len(pool := source[source["part"] == "train"]):
        chosen = by_count(pool, units, options.sample, f"{options.seed} sample")
        source = source.drop(pool.index[~chosen])
        notes.append(f"{where}data.sample keeps {chosen.sum():,} of {counted(len(pool), 'training example')}.")

    classes = in_order(source["label"].unique())
    trained = in_order(source["label"][source["part"] == "train"].unique())
    if len(trained) < 2:
        found = f"only the class {some(trained)}" if trained else "no example"
        raise CausalShiftError(f"{where}{found} is left to train on. A classifier needs two classes or more.")
    untested = test.empty and not tested_elsewhere
    if untested or not (source["part"] == "val").any():
        raise CausalShiftError(
            f"{where}there are too few examples to set some aside for {'testing' if untested else 'validation'}. "
            f"A class needs three different {noun}s, or three values of data.columns.together if that is set."
        )
    if unseen := in_order(set(test["label"].unique()) - set(trained)):
        wrong = test["id"][test["label"].isin(unseen)]
        notes.append(
            f"{where}the test set has {counted(len(unseen), 'class')} that training lacks: {some(unseen)}. "
            f"That makes {counted(len(wrong), 'test example')} wrong for every model ({some(in_order(wrong), 3)})."
        )
    shared = ["id", "key", "label", "domain"]
    meta = [stored for stored in rows if stored.startswith((META, FILE))]
    for test_set, own in test.groupby("test_set"):
        leaks += copies(source, own, str(test_set))
    related_by = ["unit"] if "together" in rows else []
    test = test.assign(unit=units_of(test, "exact"))[[*shared, "test_set", *related_by, *meta]].reset_index(drop=True)
    if tests:
        test, remarks, overlaps = with_test_sets(test, source, tests, options)
        notes += [f"{where}{remark[0].lower()}{remark[1:]}" for remark in remarks] if holdout else remarks
        leaks += overlaps
    leaks += [] if related_by else shared_ids(source, test)
    return Division(
        Split(name, slug(name), holdout, tuple(classes)),
        source.assign(unit=units)[[*shared, "part", *related_by, *meta]].reset_index(drop=True),
        test,
        notes + leaks,
        leaks,
    )


def _respelt(source: pd.DataFrame, test: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One spelling for each name. The source rows choose it, so that a test label cannot change a source table."""
    source, test = source.copy(), test.copy()
    for name in source:
        if name == "label" or name.startswith(META):
            spellings = usual_spellings(test[name]) | usual_spellings(source[name])
            source[name], test[name] = respell(source[name], spellings), respell(test[name], spellings)
    return source, test
