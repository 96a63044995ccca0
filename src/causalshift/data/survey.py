"""One pass over a data set, which `check` prints and `prepare` stores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalshift.config.data import DIGITS, DataOptions
from causalshift.data.columns import USUAL, column_key
from causalshift.data.decoding import read_images
from causalshift.data.findings import findings
from causalshift.data.images import UnreadableImage, pixel_key
from causalshift.data.names import counted, fold, in_order, respell, some, usual_spellings
from causalshift.data.paths import existing
from causalshift.data.sources import list_examples
from causalshift.data.splits import holdouts
from causalshift.errors import CausalShiftError, suggest

NEARLY_BLACK = 20


@dataclass(frozen=True)
class Listing:
    """A data set whose options have been checked, and whose images, of `size` pixels a side, are still to be read."""

    rows: pd.DataFrame
    locations: list[str]
    images: Iterator[np.ndarray | UnreadableImage]
    size: int
    layout: str
    notes: list[str]


@dataclass(frozen=True)
class Survey:
    """The readable rows with their keys, each unreadable file with its reason, and every finding."""

    rows: pd.DataFrame
    unreadable: list[str]
    layout: str
    notes: list[str]

    def unreadable_text(self) -> str:
        return "\n  ".join([f"Cannot read {counted(len(self.unreadable), 'image')}:", *self.unreadable])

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
        from causalshift.data.synthetic import generate

        made = generate(name, options.seed, None if options.source == DIGITS else existing(options.source))
        layout = f"the built-in data set {name!r}"
        listing = Listing(made.rows, made.rows["id"].tolist(), iter(made.pixels), made.pixels.shape[1], layout, [])
    else:
        examples = list_examples(options)
        columns = [*examples.columns, *(role for role in USUAL if role in examples.rows)]
        for key in options.names:
            if column_key(key) not in map(column_key, columns):
                raise CausalShiftError(
                    f"data.names has the key {key!r}, which is not a column of {options.source}."
                    f"{suggest(key, columns)} It has {some(examples.columns, 30)}."
                )
        images = read_images(examples, options.size, options.resize)
        listing = Listing(examples.rows, examples.locations, images, options.size, examples.layout, examples.notes)
    holdouts(in_order(listing.rows["domain"].unique()), options.holdout)
    return listing


def survey(listing: Listing, options: DataOptions, store: Callable[[str, np.ndarray], None] | None = None) -> Survey:
    """Read every image, hand the readable ones to `store` with their keys, and look the whole over."""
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
    rows = listing.rows.assign(key=keys)
    readable = rows["key"] != ""
    found = Survey(rows[readable].reset_index(drop=True), unreadable, listing.layout, list(listing.notes))
    if not readable.any():
        raise CausalShiftError(f"{found.unreadable_text()}\nThat is every image.")
    domains = in_order(found.rows["domain"].unique())
    held = holdouts(in_order(rows["domain"].unique()), options.holdout)
    if len(held) == 1 and (lost := [name for name in held[0] if name not in domains]):
        raise CausalShiftError(f"{found.unreadable_text()}\nThat leaves nothing in the held-out {some(lost)}.")
    if unreadable and options.skip_unreadable:
        found.notes.append(f"Left out {counted(len(unreadable), 'unreadable image')}: {some(rows['id'][~readable])}.")
    if dark:
        found.notes.append(
            f"Nearly black, as 12-bit scans in 16-bit files are: {counted(len(dark), 'image')} "
            f"({some(rows['id'].iloc[dark], 3)}). Stretch such scans to the full range first."
        )
    found.notes.extend(findings(found.rows, held))
    return found
