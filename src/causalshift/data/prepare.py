"""The only step that reads the user's files: check them, split them, and store rows and pixels."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from causalshift.config.data import DIGITS, DataOptions
from causalshift.data.decoding import read_images
from causalshift.data.images import UnreadableImage, pixel_key
from causalshift.data.paths import existing
from causalshift.data.shards import ShardWriter
from causalshift.data.sources import list_examples
from causalshift.data.splits import divide
from causalshift.data.store import FORMAT
from causalshift.errors import notice
from causalshift.files import atomic_folder, write_json


def prepare(options: DataOptions, out: Path) -> None:
    """Write the prepared data into `out`, whole or not at all."""
    with atomic_folder(out) as folder:
        if options.generator_name:
            from causalshift.data.synthetic import generate

            mnist = None if options.source == DIGITS else existing(options.source)
            made = generate(options.generator_name, options.seed, mnist)
            rows, images, size = made.rows, iter(made.pixels), made.pixels.shape[1]
        else:
            examples = list_examples(options)
            rows, images, size = examples.rows, read_images(examples, options.size, options.resize), options.size
        shards = ShardWriter(folder / "pixels", size, len(rows))
        keys = []
        for pixels in images:
            if isinstance(pixels, UnreadableImage):
                raise pixels
            keys.append(pixel_key(pixels))
            shards.add(keys[-1], pixels)
        shards.finish()
        splits, notes = [], []
        for division in divide(rows.assign(key=keys), options):
            _write_rows(division.source, folder / "source" / f"{division.split.folder}.parquet")
            _write_rows(division.test, folder / "test" / f"{division.split.folder}.parquet")
            splits.append(asdict(division.split))
            notes += division.notes
        described = {"format": FORMAT, "size": size, "channels": 3, "splits": splits}
        write_json(folder / "source" / "splits.json", described)
        write_json(folder / "dataset.json", described | {"notes": notes})
    for note in notes:
        notice(note)


def _write_rows(rows: pd.DataFrame, path: Path) -> None:
    """Plain string columns with no pandas metadata, so that the bytes depend on the text alone."""
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({name: pa.array(rows[name].tolist(), pa.string()) for name in rows}), path)
