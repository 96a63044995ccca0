"""One pass over a data set, which `check` prints and `prepare` stores."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.data.examples import WARNING, Examples
from causalshift.data.kind import Reader
from causalshift.data.listing import list_examples
from causalshift.data.named_tests import list_test_set
from causalshift.data.names import fold, in_order, respell, usual_spellings
from causalshift.data.pitfalls import pitfalls
from causalshift.data.readers.columns import USUAL, column_key
from causalshift.data.readers.provenance import with_provenance
from causalshift.data.splits import holdouts
from causalshift.data.store.arrays import Writer
from causalshift.data.unlabelled import copies_warning, list_unlabelled, require_rows, without_labels
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some, unreadable_list


@dataclass(frozen=True)
class Listing:
    """A data set and its test sets, whose options have been checked and whose examples are still to be read."""

    kind: Reader
    examples: Examples
    tests: dict[str, Examples]
    deployment: Examples | None = None


@dataclass(frozen=True)
class Survey:
    """The readable rows with their keys, each unreadable file or line with its reason, and every note."""

    rows: pd.DataFrame
    unreadable: list[str]
    layout: str
    notes: list[str]
    kind: Reader
    left_out: dict[str, list[str]]
    tests: dict[str, "Survey"] = field(default_factory=dict)
    deployment: pd.DataFrame | None = None

    @property
    def test_rows(self) -> dict[str, pd.DataFrame]:
        return {name: test.rows for name, test in self.tests.items()}

    def unreadable_count(self) -> str:
        return counted(len(self.unreadable), self.kind.unit)

    def unreadable_text(self) -> str:
        return unreadable_list(self.unreadable, self.kind.unit, self.kind.most_named)

    def contents(self, spellings: tuple[str, ...] = ()) -> dict[str, Any]:
        """layout, examples, domains, classes and non-zero counts. `spellings` override the commonest ones."""
        chosen = usual_spellings(self.rows["label"]) | {fold(name): name for name in spellings}
        cells = self.rows[["domain"]].assign(label=respell(self.rows["label"], chosen)).value_counts().to_dict()
        domains, classes = (in_order(cell[side] for cell in cells) for side in (0, 1))
        down, across = ({name: place for place, name in enumerate(names)} for names in (domains, classes))
        counts = [[*cell, int(cells[cell])] for cell in sorted(cells, key=lambda at: (down[at[0]], across[at[1]]))]
        described = {"layout": self.layout, "examples": len(self.rows)}
        return described | {"domains": domains, "classes": classes, "counts": counts}


def open_listing(kind: Reader, options: DataOptions, *, ask: bool = True) -> Listing:
    """List the source, and refuse all that can be refused without decoding an example."""
    examples, tests = list_examples(kind, options, ask=ask), {}
    kind = kind.fitted(examples, options)
    if not options.generator_name:
        _refuse_unknown_names(examples, options.names, "data.names", options.source)
    examples = kind.screened(examples, None)
    for name, test in options.tests.items():
        listed = list_test_set(kind, name, options)
        _refuse_unknown_names(listed, test.names, f"data.tests.{name}.names", test.source)
        tests[name] = kind.screened(listed, examples.rows["label"].unique().tolist())
    holdouts(in_order(examples.rows["domain"].unique()), options.holdout)
    return Listing(kind, examples, tests, _list_deployment(kind, examples, options) if options.deployment else None)


def _list_deployment(kind: Reader, labelled: Examples, options: DataOptions) -> Examples:
    try:
        listed = list_unlabelled(kind, str(options.deployment), options, "data.deployment")
    except CausalShiftError as error:
        raise CausalShiftError(f"data.deployment must hold {kind.name}, as data.source does. {error}") from error
    require_rows(len(listed), "data.deployment")
    return without_labels(listed, set(labelled.rows))


def _refuse_unknown_names(examples: Examples, names: Iterable[str], where: str, source: str) -> None:
    columns = [*examples.columns, *(role for role in USUAL if role in examples.rows)]
    for key in names:
        if column_key(key) not in map(column_key, columns):
            raise CausalShiftError(
                f"{where} has the key {key!r}, which is not a column of {source}."
                f"{suggest(key, columns)} It has {some(examples.columns, 30)}."
            )


def survey(listing: Listing, options: DataOptions, writer: Writer | None = None) -> Survey:
    """Key every example, hand the readable ones to `writer`, and look the whole over."""
    found = _read(listing.kind, listing.examples, options, writer)
    domains = in_order(found.rows["domain"].unique())
    held = holdouts(in_order(listing.examples.rows["domain"].unique()), options.holdout)
    if len(held) == 1 and (lost := [name for name in held[0] if name not in domains]):
        raise CausalShiftError(f"{found.unreadable_text()}\nThat leaves nothing in the held-out {some(lost)}.")
    found.notes.extend(pitfalls(found.rows, held, listing.kind.noun, listing.examples.fields))
    for name, each in listing.tests.items():
        test = found.tests[name] = _read(listing.kind, each, options, writer)
        found.unreadable.extend(test.unreadable)
        for note in test.notes:
            found.notes.append(f"{WARNING * note.startswith(WARNING)}Test set {name!r}: {note.removeprefix(WARNING)}")
        for reason, ids in test.left_out.items():
            found.left_out[reason] = found.left_out[reason] + ids
    if listing.deployment is None:
        return found
    there = _read(listing.kind, listing.deployment, options, writer)
    require_rows(there.rows["key"].nunique(), "data.deployment")
    found.unreadable.extend(there.unreadable)
    found.notes.extend(f"Deployment data: {note}" for note in there.notes)
    labelled = listing.examples.only(_may_train(listing.examples.rows, held).tolist())
    known = found.rows["key"][_may_train(found.rows, held)]
    found.notes.extend(copies_warning(listing.kind, labelled, known, listing.deployment, there.rows))
    return replace(found, deployment=there.rows)


def _may_train(rows: pd.DataFrame, held: Sequence[Sequence[str]]) -> pd.Series:
    """Test rows may well be the deployment's."""
    held_out = rows["domain"].isin(held[0] if len(held) == 1 else ())
    return ~held_out & (rows["split"] != "test" if "split" in rows else True)


def _read(kind: Reader, examples: Examples, options: DataOptions, writer: Writer | None) -> Survey:
    keys, doubted = [], defaultdict[str, list[str]](list)
    unreadable = [f"{place}: {fault}" for place, fault in examples.unreadable.items()]
    read, told = kind.keyed(examples), []
    for name, location, (key, item, provenance) in zip(examples.rows["id"], examples.locations, read, strict=True):
        told.append(provenance)
        keys.append(key)
        if not keys[-1]:
            unreadable.append(f"{location}: {item.reason}")
            continue
        if doubt := kind.doubt(item):
            doubted[doubt].append(name)
        if writer:
            writer.add(keys[-1], item)
    rows = with_provenance(examples.rows.assign(key=keys), told)
    readable = rows["key"] != ""
    skipped = [*examples.unreadable, *rows["id"][~readable]]
    left_out = examples.left_out | {"unreadable": skipped}
    found = Survey(
        rows[readable].reset_index(drop=True), unreadable, examples.layout, [*examples.notes], kind, left_out
    )
    if not readable.any():
        raise CausalShiftError(f"{found.unreadable_text()}\nThat is every {kind.unit}.")
    if unreadable and options.skip_unreadable:
        found.notes.append(f"Left out {counted(len(unreadable), f'unreadable {kind.unit}')}: {some(skipped)}.")
    found.notes.extend(
        doubt.format(f"{counted(len(ids), kind.noun)} ({some(ids, 3)})") for doubt, ids in doubted.items()
    )
    return found
