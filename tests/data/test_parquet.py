import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from data.samples import (
    AWKWARD,
    OUT,
    checked,
    contents,
    images,
    listed,
    options,
    png,
    prepared,
    shard,
    source_signature,
    tree,
    write,
)

from causalshift import CausalShiftError


def test_a_parquet_manifest_gives_what_its_csv_gives():
    paths = [str(file) for file in tree()]
    frame = pd.DataFrame({"Path": paths, "label": [0, 1] * 8, "domain": pd.Categorical(["a"] * 8 + ["b"] * 8)})
    frame["age"] = pd.array([3, None] * 8, "Int64")
    frame.to_csv("m.csv", index=False)
    frame.astype({"age": float}).set_axis(list("abcdefghijklmnop")).assign(box=[[1, 2]] * 16).to_parquet("m.parquet")
    pd.testing.assert_frame_equal(listed("m.parquet").rows, listed("m.csv").rows)
    assert "'box'" in listed("m.parquet").notes[0]


def test_shards_bring_their_class_names_and_parts():
    shard("hub/data/train-00000-of-00002.parquet", [0, 1], domain=["a", "b"])
    shard("hub/data/train-00001-of-00002.parquet", [0, 1], names=("dog", "cat"), domain=["a", "b"])
    shard("hub/data/validation/0000.parquet", [1], domain=["a"])
    write("hub/README.md", "About")
    found = listed("hub")
    assert found.rows["label"].tolist() == ["cat", "dog", "dog", "cat", "dog"]
    assert found.rows["split"].tolist() == ["train"] * 4 + ["val"]
    assert found.rows["id"].is_unique
    assert list(found.items())[3] == png("hub/data/train-00001-of-00002.parquet 1")


def test_images_in_parquet_give_the_pixels_of_their_files():
    files = tree(classes=AWKWARD)
    pictures = [{"bytes": file.read_bytes(), "path": None} for file in files]
    pictures[0] = {"bytes": None, "path": str(files[0])}
    labels = [AWKWARD.index(file.parent.name) for file in files]
    shard("all.parquet", labels, AWKWARD, pictures, domain=[file.parts[1] for file in files])
    from_files, pixels = prepared(holdout="b"), contents(OUT / "pixels")
    assert prepared("all.parquet", holdout="b")["counts"] == from_files["counts"]
    assert contents(OUT / "pixels") == pixels
    before = source_signature(options("all.parquet"))
    write(files[0], b"changed")
    assert source_signature(options("all.parquet")) != before


def test_a_column_of_plain_bytes_holds_images():
    pd.DataFrame({"jpeg": [png(0), png(1)], "class": ["a", "b"]}).to_parquet("m.parquet")
    assert list(listed("m.parquet").items()) == [png(0), png(1)]


def test_an_unreadable_row_is_named(capsys):
    pictures = [{"bytes": png(row), "path": f"{row}.png"} for row in range(8)]
    shard("m.parquet", [0, 1] * 5, pictures=[*pictures, {"bytes": b"junk", "path": "bad.png"}, None])
    status, text = checked(capsys, "m.parquet")
    assert status == 1
    assert "m.parquet row 8 (bad.png): it is damaged" in text
    assert "m.parquet row 9: the file is empty" in text


def test_faults_are_named():
    images("a.png")
    shard("mixed/a.parquet", [0])
    shard("mixed/b.parquet", [0], extra=[1])
    shard("odd/train-0.parquet", [0])
    shard("odd/extra-0.parquet", [0])
    for source, message in [
        (shard("unlabelled.parquet", [0, -1, None]), r"2 rows with no label .*unlabelled\.parquet row 1"),
        (write("cut.parquet", shard("whole.parquet", [0]).read_bytes()[:-9]), r"Cannot read cut\.parquet as Parquet"),
        ("mixed", "differ in the columns 'extra'"),
        ("odd", "not train, val or test: 'extra'"),
    ]:
        with pytest.raises(CausalShiftError, match=message):
            listed(source)


def test_one_large_row_group_is_streamed():
    rng = np.random.default_rng(0)
    shard("big.parquet", [0] * 800, pictures=[{"bytes": rng.bytes(50_000), "path": None} for _ in range(800)])
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in listed("big.parquet").items()]
    assert len(held) == 800
    assert max(held) < 10_000_000
