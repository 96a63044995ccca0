"""The only step that reads the user's files: check them, split them, and store rows and pixels."""

import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from causalshift.config.data import DataOptions
from causalshift.data.names import counted
from causalshift.data.shards import ShardWriter
from causalshift.data.splits import divide
from causalshift.data.store import FORMAT
from causalshift.data.survey import Listing, open_listing, survey
from causalshift.errors import CausalShiftError, notice
from causalshift.files import atomic_folder, write_json


def prepare(options: DataOptions, out: Path) -> None:
    """Write the prepared data into `out`, whole or not at all."""
    listing = open_listing(options)
    with atomic_folder(out) as folder:
        _refuse_many_pixels(listing, folder)
        shards = ShardWriter(folder / "pixels", listing.size, len(listing.rows))
        found = survey(listing, options, shards.add)
        if found.unreadable:
            if not options.skip_unreadable:
                raise CausalShiftError(
                    f"{found.unreadable_text()}\nMend or remove them, or set data.skip_unreadable to true."
                )
            notice(found.unreadable_text())
        # Before the splits, since a finding often explains why one is refused.
        for note in found.notes:
            notice(note)
        splits, notes = [], []
        for division in divide(found.rows, options):
            _write_rows(division.source, folder / "source" / f"{division.split.folder}.parquet")
            _write_rows(division.test, folder / "test" / f"{division.split.folder}.parquet")
            splits.append(division.split)
            notes += division.notes
        shards.finish()
        described = {"format": FORMAT, "size": listing.size, "channels": 3, "splits": list(map(asdict, splits))}
        write_json(folder / "source" / "splits.json", described)
        contents = found.contents(splits[0].classes if len(splits) == 1 else ())
        write_json(folder / "dataset.json", described | contents | {"notes": found.notes + notes})
    for note in notes:
        notice(note)


def _refuse_many_pixels(listing: Listing, folder: Path) -> None:
    needed, free = len(listing.rows) * listing.size**2 * 3, shutil.disk_usage(folder).free
    if needed > free:
        raise CausalShiftError(
            f"{counted(len(listing.rows), 'image')} at {listing.size} px take {needed / 1e9:,.1f} GB, and as much "
            f"again in DVC's cache; this disk has {free / 1e9:,.1f} GB free. Lower data.size, or free some space."
        )


def _write_rows(rows: pd.DataFrame, path: Path) -> None:
    """Plain string columns with no pandas metadata, so that the bytes depend on the text alone."""
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({name: pa.array(rows[name].tolist(), pa.string()) for name in rows}), path)
