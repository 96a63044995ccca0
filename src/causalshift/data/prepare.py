"""The only step that reads the user's files: check them, split them, and store rows with pixels or texts."""

import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from causalshift.config.data import DataOptions
from causalshift.data.examples import texts_of
from causalshift.data.splits import divide
from causalshift.data.store.pixels import ShardWriter
from causalshift.data.store.prepared import FORMAT
from causalshift.data.store.texts import Text, write_texts
from causalshift.data.survey import Listing, Survey, open_listing, survey
from causalshift.errors import CausalShiftError, notice
from causalshift.files import atomic_folder, write_json
from causalshift.words import counted


def prepare(options: DataOptions, out: Path) -> None:
    """Write the prepared data into `out`, whole or not at all."""
    listing = open_listing(options)
    with atomic_folder(out) as folder:
        shards = None if listing.fields else _open_shards(listing, folder)
        found = survey(listing, options, shards.add if shards else None)
        if found.unreadable:
            if not options.skip_unreadable:
                raise CausalShiftError(
                    f"{found.unreadable_text()}\nMend or remove them, or set data.skip_unreadable to true."
                )
            notice(found.unreadable_text())
        # Before the splits, since a finding often explains why one is refused.
        for note in found.notes:
            notice(note)
        splits, notes, used = [], [], set[str]()
        for division in divide(found.rows, options, found.test_rows):
            _write_rows(division.source, folder / "source" / f"{division.split.folder}.parquet")
            _write_rows(division.test, folder / "test" / f"{division.split.folder}.parquet")
            splits.append(division.split)
            notes += division.notes
            used.update(division.source["key"].tolist(), division.test["key"].tolist())
        # Stages depend on both folders, so the one that this kind of data does not use holds a marker.
        write_texts(folder, listing.fields, _texts(found, used) if listing.fields else {})
        if shards:
            shards.finish()
        else:
            write_json(folder / "pixels" / "unused.json", {"format": FORMAT})
        described = {"format": FORMAT, "size": listing.size, "channels": 3, "splits": list(map(asdict, splits))}
        write_json(folder / "source" / "splits.json", described)
        contents = found.contents(splits[0].classes if len(splits) == 1 else ())
        if listing.fields:
            contents |= {"fields": listing.fields, "left_out": found.left_out}
        if found.tests:
            contents["tests"] = {name: test.contents() for name, test in found.tests.items()}
        write_json(folder / "dataset.json", described | contents | {"notes": found.notes + notes})
    for note in notes:
        notice(note)


def _texts(found: Survey, used: set[str]) -> dict[str, Text]:
    """Only the texts that a split uses, so that no later stage works on those that data.sample left out."""
    tables = [rows[rows["key"].isin(used)] for rows in (found.rows, *found.test_rows.values())]
    return {key: text for rows in tables for key, text in zip(rows["key"].tolist(), texts_of(rows), strict=True)}


def _open_shards(listing: Listing, folder: Path) -> ShardWriter:
    count = sum(len(each.rows) for each in (listing, *listing.tests.values()))
    needed, free = count * listing.size**2 * 3, shutil.disk_usage(folder).free
    if needed > free:
        raise CausalShiftError(
            f"{counted(count, 'image')} at {listing.size} px take {needed / 1e9:,.1f} GB, and as much "
            f"again in DVC's cache; this disk has {free / 1e9:,.1f} GB free. Lower data.size, or free some space."
        )
    return ShardWriter(folder / "pixels", listing.size, count)


def _write_rows(rows: pd.DataFrame, path: Path) -> None:
    """Plain string columns with no pandas metadata, so that the bytes depend on the text alone."""
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({name: pa.array(rows[name].tolist(), pa.string()) for name in rows}), path)
