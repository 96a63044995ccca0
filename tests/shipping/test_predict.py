import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from tiny_exports import CLASSES, command, make_export, save_square, square

import causalshift
from causalshift import CausalShiftError
from causalshift.data.readers import decoding
from causalshift.data.store.csv_files import read_csv
from causalshift.inputs.kinds.images import Images
from causalshift.shipping import classifier as classifier_module
from causalshift.shipping.inputs import Reading, list_inputs


def written(name="out.csv"):
    return read_csv(Path(name))


def test_files_folders_and_manifests_keep_their_order(export):
    save_square(Path("one.png"), 2)
    save_square(Path("new/deep/a.PNG"), 0)
    save_square(Path("new/z.jpg"), 1)
    Path("new/Thumbs.db").write_text("x")
    Path("new/._z.jpg").write_text("x")
    Path("lists").mkdir()
    Path("lists/m.csv").write_bytes("\ufeffPath;note\r\n../new/z.jpg;x\r\n../one.png;y\r\n../new/z.jpg;z\r\n".encode())
    assert command("predict", export, "one.png", "new", "lists/m.csv", "--out", "out.csv") == 0
    assert list(written()) == ["path", "prediction", "confidence"]
    assert written()[["path", "prediction"]].values.tolist() == [
        ["one.png", "blue"],
        ["new/deep/a.PNG", "red"],
        ["new/z.jpg", "green"],
        ["../new/z.jpg", "green"],
        ["../one.png", "blue"],
        ["../new/z.jpg", "green"],
    ]


def test_a_manifest_may_use_the_projects_column_names_the_usual_ones_or_its_own(tmp_path):
    export = make_export(tmp_path / "export", columns={"path": "scan", "label": "finding"})
    save_square(Path("images/a.png"), 1)
    for title, flags in (("scan", ()), ("path", ()), ("where", ("--column", "path=where"))):
        Path("m.csv").write_text(f"{title},age\na.png,3\n")
        assert command("predict", export, "m.csv", "--root", "images", "--out", f"{title}.csv", *flags) == 0
        assert written(f"{title}.csv")["prediction"].tolist() == ["green"]


def test_class_names_stay_text(tmp_path):
    classes = ("NA", "007", "=1+1")
    export = make_export(tmp_path / "export", classes)
    files = [save_square(Path(f"{colour}猫.png"), colour) for colour in range(3)]
    assert command("predict", export, *files, "--out", "out.csv", "--probabilities") == 0
    assert written()["prediction"].tolist() == list(classes)
    assert ",'=1+1," in Path("out.csv").read_text(encoding="utf-8")
    each = written()[[f"p({name})" for name in classes]].astype(float).to_numpy()
    np.testing.assert_allclose(each.sum(1), 1, atol=1e-5)
    np.testing.assert_array_equal(each.max(1), written()["confidence"].astype(float))


def test_an_unreadable_image_is_named_and_loses_no_other_answer(export, capsys):
    save_square(Path("new/a.png"), 0)
    Path("new/b.png").write_bytes(b"")
    save_square(Path("new/c.png"), 2)
    assert command("predict", export, "new", "--out", "out.csv") == 1
    assert "new/b.png: the file is empty" in capsys.readouterr().err
    assert written()["prediction"].tolist() == ["red", "", "blue"]
    assert command("predict", export, "new", "--out", "again.csv", "--skip-unreadable") == 0
    assert "Cannot read 1 image" in command("predict", export, "new/b.png", "--out", "none.csv", "--skip-unreadable")
    assert not Path("none.csv").exists()
    with pytest.raises(CausalShiftError, match=r"b\.png"):
        causalshift.load(export).predict("new")
    assert causalshift.load(export).predict("new", skip_unreadable=True)["prediction"].isna().tolist() == [0, 1, 0]


def test_nothing_is_overwritten_unasked_and_inputs_never(export):
    save_square(Path("a.png"), 0)
    Path("m.csv").write_text("path\na.png\n")
    Path("out.csv").write_text("mine")
    save_square(Path("maps/mine.png"), 1)
    before = {file: file.read_bytes() for file in (*Path().rglob("*.*"), export / "export.json")}
    for flags, message in [
        (("--out", "out.csv"), "--force"),
        (("--out", "maps", "--force"), "is a folder"),
        (("--out", "m.csv", "--force"), "this command reads"),
        (("--out", "maps/../a.png", "--force"), "this command reads"),
        (("--out", export / "export.json", "--force"), "this command reads"),
        (("--out", "out.csv/x.csv"), "is a file"),
        (("--out", "new.csv", "--cam", "maps"), "not empty"),
        (("--out", "new.csv", "--cam", "a.png"), "is a file"),
        (("--out", "new", "--cam", "new"), "also a folder"),
    ]:
        assert message in command("predict", export, "m.csv", *flags)
    assert command("predict", export, "m.csv", "--out", "out.csv", "--cam", "maps", "--force") == 0
    assert [file for file, content in before.items() if file.read_bytes() != content] == [Path("out.csv")]


def test_overlays_keep_images_of_one_name_apart(export):
    files = [save_square(Path(f"new/{colour}/same.png"), colour) for colour in range(3)]
    assert command("predict", export, *files, "--out", "out.csv", "--cam", "maps") == 0
    assert written()["cam"].tolist() == [f"maps/00000{row}-same.png" for row in (1, 2, 3)]
    for source, file in zip(files, written()["cam"], strict=True):
        overlay, plain = np.asarray(Image.open(file), float), np.asarray(Image.open(source), float)
        assert overlay.shape == (224, 224, 3)
        assert np.abs(overlay.mean((0, 1)) - plain.mean((0, 1))).max() > 10


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGB", "jpg"), ("RGBA", "png"), ("P", "png"), ("CMYK", "jpg"), ("L", "png"), ("RGB", "tif")]
)
def test_an_image_in_memory_gets_the_answer_of_its_file(export, mode, suffix):
    pixels = np.concatenate([square(0), square(2)[:9]])
    image, exif, path = Image.fromarray(pixels).convert(mode), Image.Exif(), Path(f"a.{suffix}")
    if mode == "RGBA":
        image.putalpha(100)
    exif[0x0112] = 6
    image.save(path, exif=exif)
    table = causalshift.load(export).predict([path, path.read_bytes(), Image.open(path)], probabilities=True)
    each = table.iloc[:, 3:].to_numpy()
    np.testing.assert_allclose(each[1:], each[[0, 0]], rtol=1e-4)


def test_arrays(export):
    model = causalshift.load(str(export))
    assert model.classes == CLASSES
    assert model.predict(square(1))["prediction"].tolist() == ["green"]
    assert model.predict(np.stack([square(2), square(0)]))["prediction"].tolist() == ["blue", "red"]
    assert model.predict(pd.Series([str(save_square(Path("a.png"), 2))]))["prediction"].tolist() == ["blue"]
    assert model.predict([]).shape == (0, 3)
    for wrong in (square(0) / 255, square(0).transpose(2, 0, 1)):
        with pytest.raises(CausalShiftError, match="must be uint8"):
            model.predict(wrong)


def test_images_are_streamed(export, monkeypatch):
    decoded, read = [], decoding.read_image
    monkeypatch.setattr(decoding, "read_image", lambda *args: decoded.append(1) or read(*args))
    model = causalshift.load(export)
    examples = list_inputs([save_square(Path("a.png"), 0)] * 2000, model.header, Reading())
    batches = model.batches(examples, classifier_module.Faults(model.header))
    assert len(next(batches).items) == Images.chunk
    batches.close()
    assert len(decoded) < 400


def test_loading_leaves_the_random_state_alone(export):
    state = torch.get_rng_state()
    causalshift.load(export).predict(square(0))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "Upgrade causalshift"),
        ({"preprocessing": {"size": 16, "resize": "pad"}}, r"damaged: preprocessing\.resize"),
        ({"classes": ["blue", "green", "red"]}, "not those of its model"),
        ({"sha256": None}, "no checksums"),
        ("model/model.safetensors", "Copy the whole folder"),
        ("model/model.json", r"model\.json"),
        ("export.json", r"export\.json"),
    ],
)
def test_a_damaged_export_is_refused(export, change, message):
    copy = Path(shutil.copytree(export, "copy"))
    if isinstance(change, dict):
        (copy / "export.json").write_text(json.dumps(json.loads((copy / "export.json").read_text()) | change))
    else:
        (copy / change).write_bytes((copy / change).read_bytes()[:-3] + b"abc")
    with pytest.raises(CausalShiftError, match=message):
        causalshift.load(copy)


def test_wrong_paths(export):
    Path("empty").mkdir()
    assert "is not an export" in command("predict", "empty", "a.png", "--out", "out.csv")
    assert "no file or folder a.png" in command("predict", export, "a.png", "--out", "out.csv")
    assert "no images" in command("predict", export, "empty", "--out", "out.csv")


def test_the_public_names_are_there_and_cost_nothing_until_used():
    assert all(callable(getattr(causalshift, name)) for name in causalshift.__all__)
    assert not hasattr(causalshift, "Model")
    script = "import sys, causalshift, causalshift.cli; sys.exit(bool({'torch', 'pandas'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_an_overlay_never_replaces_an_input(export):
    inputs = [save_square(Path("in", name), 0) for name in ("a.png", "000001-a.png")]
    before = inputs[1].read_bytes()
    assert "would write over" in command("predict", export, *inputs, "--out", "p.csv", "--cam", "in", "--force")
    assert inputs[1].read_bytes() == before
