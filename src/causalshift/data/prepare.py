"""The only step that reads the user's files: check them, split them, and store their rows and examples."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from causalshift.config.data import DataOptions
from causalshift.data.kind import Reader
from causalshift.data.splits import divide
from causalshift.data.store.prepared import FORMAT
from causalshift.data.survey import open_listing, survey
from causalshift.errors import CausalShiftError
from causalshift.files import write_json


def prepare(kind: Reader, options: DataOptions, out: Path, notify: Callable[[str], object]) -> None:
    """Write the prepared data into the empty folder `out`."""
    listing = open_listing(kind, options, ask=False)
    kind = listing.kind
    writer = kind.writer(out, sum(map(len, (listing.examples, *listing.tests.values(), listing.deployment or ()))))
    found = survey(listing, options, writer)
    if found.unreadable and not options.skip_unreadable:
        raise CausalShiftError(f"{found.unreadable_text()}\nMend or remove them, or set data.skip_unreadable to true.")
    # Before the splits, since a finding often explains why one is refused.
    for note in [found.unreadable_text()] * bool(found.unreadable) + found.notes:
        notify(note)
    splits, notes, leaks, used = [], [], {}, set[str]()
    for division in divide(found.rows, options, found.test_rows, kind.noun):
        _write_rows(division.source, out / "source" / f"{division.split.folder}.parquet")
        _write_rows(division.test, out / "test" / f"{division.split.folder}.parquet")
        splits.append(division.split)
        notes += division.notes
        leaks[division.split.name] = division.leaks
        used.update(division.source["key"].tolist(), division.test["key"].tolist())
    if found.deployment is not None:
        _write_rows(found.deployment, out / "deployment" / "rows.parquet")
        used.update(found.deployment["key"].tolist())
    writer.finish(used)
    described = {"format": FORMAT, "kind": kind.name, **kind.record(), "splits": list(map(asdict, splits))}
    write_json(out / "source" / "splits.json", described)
    contents = found.contents(splits[0].classes if len(splits) == 1 else ()) | {"left_out": found.left_out}
    if found.tests:
        contents["tests"] = {name: test.contents() for name, test in found.tests.items()}
    write_json(out / "dataset.json", described | contents | {"notes": found.notes + notes, "leaks": leaks})
    for note in notes:
        notify(note)


def _write_rows(rows: pd.DataFrame, path: Path) -> None:
    """Plain string columns with no pandas metadata, so that the bytes depend on the text alone."""
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({name: pa.array(rows[name].tolist(), pa.string()) for name in rows}), path)
