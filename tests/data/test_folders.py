import os
import sys

import pytest
from data.samples import images, listed, options, png, prepared, source_signature, tree, write

from causalshift import CausalShiftError


@pytest.mark.parametrize(
    ("folders", "levels", "first"),
    [
        (["cat", "dog"], [], {"label": "cat", "domain": "all"}),
        (["a/cat", "b/dog"], [], {"label": "cat", "domain": "a"}),
        (["Train/cat", "valid/dog"], [], {"label": "cat", "split": "train", "domain": "all"}),
        (["a/test/cat", "b/train/dog"], [], {"label": "cat", "domain": "a", "split": "test"}),
        (["archive/a/cat", "archive/b/dog"], [], {"label": "cat", "domain": "a"}),
        (["cat/p1", "dog/p2"], ["label", "together"], {"label": "cat", "together": "p1", "domain": "all"}),
        (
            ["x/y/ct/cat", "x/y/mr/dog"],
            ["_", "_", "kind", "label"],
            {"label": "cat", "meta.kind": "ct", "domain": "all"},
        ),
    ],
)
def test_layouts(folders, levels, first):
    images(*(f"data/{folder}/1.png" for folder in folders))
    assert listed(levels=levels).rows.iloc[0].to_dict() == {"id": f"{folders[0]}/1.png", **first}


def test_hidden_files_and_litter_are_ignored():
    tree()
    clean = listed().rows
    images(
        "data/.cache/cat/1.png", "data/__MACOSX/a/cat/1.png", "data/a/cat/._1.png", "data/a/.ipynb_checkpoints/1.png"
    )
    write("data/a/cat/Thumbs.db", "x")
    assert listed().rows.equals(clean)
    assert not listed().notes


def test_what_is_left_out_is_named():
    tree()
    images("data/cover.png")
    write("data/labels.csv", "x")
    assert [note.split(": ")[1] for note in listed().notes] == ["'labels.csv'.", "'cover.png'."]


def test_names_and_together_apply_to_folders():
    images("data/n01/p1/1.png", "data/n02/p2/1.png")
    settings = {"columns": {"together": "patient"}, "names": {"label": {"n01": "cat"}}}
    rows = listed(levels=["label", "patient"], **settings).rows
    assert rows[["label", "together"]].values.tolist() == [["cat", "p1"], ["n02", "p2"]]
    with pytest.raises(CausalShiftError, match="no column 'patient'"):
        listed(**settings)


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        (["data/1.png"], "data", "have no labels"),
        (["data/1.png"], "data/1.png", "is one image"),
        (["data/train/1.png", "data/test/1.png"], "data", "hold no class folders"),
        (["data/all.zip"], "data", "no images in data. It holds 'all.zip'"),
        (["data/1.png"], "date", "Did you mean 'data'"),
    ],
)
def test_what_is_no_data_set_is_refused(files, source, message):
    images(*files)
    with pytest.raises(CausalShiftError, match=message):
        listed(source)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf_8():
    tree()
    write(os.fsdecode(b"data/a/caf\xe9/\xe9.png"), png(0))
    assert prepared()["examples"] == 17


def test_the_signature_follows_the_files():
    files = tree()
    seen = [source_signature(options())]
    assert source_signature(options()) == seen[0]
    for change in (lambda: images("data/a/cat/new.png"), lambda: write(files[0], b"x"), files[1].unlink):
        change()
        assert source_signature(options()) not in seen
        seen.append(source_signature(options()))
