"""Small data sets on disk, and ways to read them back."""

import io
import json
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from causalshift.cli.checking import run_check
from causalshift.config.data import DataOptions
from causalshift.data.listing import list_examples
from causalshift.data.prepare import prepare
from causalshift.data.readers.signature import signature
from causalshift.errors import notice
from causalshift.files import atomic_folder
from causalshift.inputs.kinds.registry import kind_of

AWKWARD = ("NA", "007", "猫", "<b>", "=1+1", "$x$")
OUT = Path("prepared")


def png(seed):
    """Noise that is the same for the same seed, which may be any text."""
    stream = io.BytesIO()
    pixels = np.random.default_rng(zlib.crc32(ascii(seed).encode())).integers(0, 256, (8, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(stream, "PNG")
    return stream.getvalue()


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def images(*names):
    return [write(name, png(name)) for name in names]


def tree(domains=("a", "b"), classes=("cat", "dog"), each=4, root="data"):
    """<root>/<domain>/<class>/<number>.png"""
    return images(*(f"{root}/{one}/{label}/{n}.png" for one in domains for label in classes for n in range(each)))


def options(source="data", **settings):
    return DataOptions.model_validate({"source": str(source), "holdout": None, "size": 8, **settings})


def listed(source="data", **settings):
    given = options(source, **settings)
    return list_examples(kind_of(given), given)


def prepared(source="data", **settings):
    """Prepare into OUT, and return dataset.json."""
    prepare_into(options(source, **settings), OUT)
    return json.loads((OUT / "dataset.json").read_bytes())


def checked(capsys, source="data", **settings):
    """The exit status of a check, and all that it printed."""
    capsys.readouterr()
    return run_check(options(source, **settings)), "".join(capsys.readouterr())


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def shard(path, labels, names=("cat", "dog"), pictures=None, **columns):
    """A Parquet file as the `datasets` library writes images and a ClassLabel."""
    pictures = pictures or [{"bytes": png(f"{path} {row}"), "path": "same.png"} for row in range(len(labels))]
    features = {"image": {"_type": "Image"}, "label": {"names": list(names), "_type": "ClassLabel"}}
    image = pa.array(pictures, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    table = pa.table({"image": image, "label": labels, **columns})
    table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, write(path, b""), use_dictionary=False, write_batch_size=8)
    return Path(path)


def prepare_into(given, out):
    with atomic_folder(out) as folder:
        prepare(kind_of(given), given, folder, notice)


def source_signature(given):
    return signature(kind_of(given).files(given))
