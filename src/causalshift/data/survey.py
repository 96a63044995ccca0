"""One pass over a data set, which `check` prints and `prepare` stores."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from causalshift.config.data import DIGITS, DataOptions
from causalshift.data.examples import Examples, texts_of
from causalshift.data.named_tests import list_test_set
from causalshift.data.names import fold, in_order, respell, usual_spellings
from causalshift.data.pitfalls import findings
from causalshift.data.readers.columns import USUAL, column_key
from causalshift.data.readers.corpora import screened
from causalshift.data.readers.decoding import read_images
from causalshift.data.readers.images import UnreadableImage, pixel_key
from causalshift.data.readers.paths import existing
from causalshift.data.readers.sources import list_examples
from causalshift.data.splits import holdouts
from causalshift.data.store.texts import text_key
from causalshift.errors import CausalShiftError, suggest
from causalshift.words import counted, some

NEARLY_BLACK = 20
MOST_LINES_NAMED = 50
Store = Callable[[str, np.ndarray], None]


@dataclass(frozen=True)
class Listing:
    """A data set whose options have been checked, and whose images, of `size` pixels a side, are still to be read.

    Texts are in the rows, and `left_out` has the ids of those that cannot be used, by the reason.
    """

    rows: pd.DataFrame
    locations: list[str]
    images: Iterator[np.ndarray | UnreadableImage]
    size: int
    layout: str
    notes: list[str]
    fields: tuple[str, ...] = ()
    malformed: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    tests: dict[str, "Listing"] = field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    """The readable rows with their keys, each unreadable file or line with its reason, and every finding."""

    rows: pd.DataFrame
    unreadable: list[str]
    layout: str
    notes: list[str]
    fields: tuple[str, ...]
    left_out: dict[str, list[str]]
    tests: dict[str, "Survey"] = field(default_factory=dict)

    @property
    def test_rows(self) -> dict[str, pd.DataFrame]:
        return {name: test.rows for name, test in self.tests.items()}

    def unreadable_count(self) -> str:
        return counted(len(self.unreadable), "line" if self.fields else "image")

    def unreadable_text(self) -> str:
        shown = self.unreadable[: MOST_LINES_NAMED if self.fields else None]
        more = [f"and {rest:,} more"] if (rest := len(self.unreadable) - len(shown)) else []
        return "\n  ".join([f"Cannot read {self.unreadable_count()}:", *shown, *more])

    def contents(self, spellings: tuple[str, ...] = ()) -> dict[str, Any]:
        """layout, examples, domains, classes and non-zero counts. `spellings` override the commonest ones."""
        chosen = usual_spellings(self.rows["label"]) | {fold(name): name for name in spellings}
        cells = self.rows[["domain"]].assign(label=respell(self.rows["label"], chosen)).value_counts().to_dict()
        domains, classes = (in_order(cell[side] for cell in cells) for side in (0, 1))
        down, across = ({name: place for place, name in enumerate(names)} for names in (domains, classes))
        counts = [[*cell, int(cells[cell])] for cell in sorted(cells, key=lambda at: (down[at[0]], across[at[1]]))]
        described = {"layout": self.layout, "examples": len(self.rows)}
        return described | {"domains": domains, "classes": classes, "counts": counts}


def open_listing(options: DataOptions) -> Listing:
    """List the source, and refuse all that can be refused without opening an image."""
    if name := options.generator_name:
        from causalshift.data.builtin.synthetic import generate

        made = generate(name, options.seed, None if options.source == DIGITS else existing(options.source))
        layout = f"the built-in data set {name!r}"
        listing = Listing(made.rows, made.rows["id"].tolist(), iter(made.pixels), made.pixels.shape[1], layout, [])
    else:
        examples = list_examples(options)
        _refuse_unknown_names(examples, options.names, "data.names", options.source)
        listing = _listing(examples, options)
        classes, tests = listing.rows["label"].unique().tolist(), {}
        for name, test in options.tests.items():
            examples = list_test_set(name, options, listing.fields)
            _refuse_unknown_names(examples, test.names, f"data.tests.{name}.names", test.source)
            tests[name] = _listing(examples, options, classes)
        listing = replace(listing, tests=tests)
    holdouts(in_order(listing.rows["domain"].unique()), options.holdout)
    return listing


def _refuse_unknown_names(examples: Examples, names: Iterable[str], where: str, source: str) -> None:
    columns = [*examples.columns, *(role for role in USUAL if role in examples.rows)]
    for key in names:
        if column_key(key) not in map(column_key, columns):
            raise CausalShiftError(
                f"{where} has the key {key!r}, which is not a column of {source}."
                f"{suggest(key, columns)} It has {some(examples.columns, 30)}."
            )


def _listing(examples: Examples, options: DataOptions, classes: list[str] | None = None) -> Listing:
    if not examples.fields:
        images = read_images(examples, options.size, options.resize)
        return Listing(examples.rows, examples.locations, images, options.size, examples.layout, examples.notes)
    kept, left_out = screened(examples, classes)
    return Listing(kept.rows, [], iter(()), 0, kept.layout, kept.notes, kept.fields, kept.unreadable, left_out)


def survey(listing: Listing, options: DataOptions, store: Store | None = None) -> Survey:
    """Key every example, hand the readable images to `store` with their keys, and look the whole over."""
    found = _read(listing, options, store)
    domains = in_order(found.rows["domain"].unique())
    held = holdouts(in_order(listing.rows["domain"].unique()), options.holdout)
    if len(held) == 1 and (lost := [name for name in held[0] if name not in domains]):
        raise CausalShiftError(f"{found.unreadable_text()}\nThat leaves nothing in the held-out {some(lost)}.")
    found.notes.extend(findings(found.rows, held, options.noun))
    for name, each in listing.tests.items():
        test = found.tests[name] = _read(each, options, store)
        found.unreadable.extend(test.unreadable)
        found.notes.extend(f"Test set {name!r}: {note}" for note in test.notes)
        for reason, ids in test.left_out.items():
            found.left_out[reason] = found.left_out[reason] + ids
    return found


def _read(listing: Listing, options: DataOptions, store: Store | None) -> Survey:
    if listing.fields:
        keys, dark = list(map(text_key, texts_of(listing.rows))), list[int]()
        unreadable = [f"{place}: {fault}" for place, fault in listing.malformed.items()]
    else:
        keys, unreadable, dark = _read_images(listing, store)
    rows = listing.rows.assign(key=keys)
    readable = rows["key"] != ""
    skipped = [*listing.malformed, *rows["id"][~readable]]
    left_out = listing.left_out | {"unreadable": skipped}
    kept = rows[readable].reset_index(drop=True)
    found = Survey(kept, unreadable, listing.layout, list(listing.notes), listing.fields, left_out)
    if not readable.any():
        raise CausalShiftError(f"{found.unreadable_text()}\nThat is every image.")
    if unreadable and options.skip_unreadable:
        what = "malformed line" if listing.fields else "unreadable image"
        found.notes.append(f"Left out {counted(len(unreadable), what)}: {some(skipped)}.")
    if dark:
        found.notes.append(
            f"Nearly black, as 12-bit scans in 16-bit files are: {counted(len(dark), 'image')} "
            f"({some(rows['id'].iloc[dark], 3)}). Stretch such scans to the full range first."
        )
    return found


def _read_images(listing: Listing, store: Store | None) -> tuple[list[str], list[str], list[int]]:
    """Each row's key, empty if it is unreadable; why each of those is; and the rows that are nearly black."""
    keys, unreadable, dark = [], [], []
    for location, pixels in zip(listing.locations, listing.images, strict=True):
        if isinstance(pixels, UnreadableImage):
            unreadable.append(f"{location}: {pixels.reason}")
            keys.append("")
        else:
            keys.append(pixel_key(pixels))
            if pixels.max() < NEARLY_BLACK:
                dark.append(len(keys) - 1)
            if store:
                store(keys[-1], pixels)
    return keys, unreadable, dark
