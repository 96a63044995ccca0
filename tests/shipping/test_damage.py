"""Whatever is wrong with an export, it gives a message or its true answers."""

import json
from pathlib import Path

import pytest
from tiny_backbones import save_timm, save_transformers
from tiny_exports import SIZE, make_export, square

import causalshift
from causalshift import CausalShiftError
from causalshift.config.backbone import BackboneOptions
from causalshift.networks.backbone_sources import open_backbone

ODD = ("32", [], 2, -1, 10**12, None, {"a": 1})


def answer():
    try:
        return causalshift.load("out").predict(square(1))["prediction"].item()
    except CausalShiftError:
        return "refused"


@pytest.fixture(params=[None, save_timm, save_transformers])
def out(request):
    if save := request.param:
        save(Path("weights"))
    make_export(Path("out"), backbone=save and open_backbone(BackboneOptions(name="weights"), SIZE))
    assert answer() == "green"
    return Path("out")


def test_a_file_that_is_empty_or_a_dangling_link_or_a_folder_is_refused(out):
    for file in [file for file in out.rglob("*") if file.is_file()]:
        file.rename("aside")
        for make, remove in (
            (file.touch, file.unlink),
            (lambda file=file: file.symlink_to("gone"), file.unlink),
            (file.mkdir, file.rmdir),
        ):
            make()
            assert answer() == "refused", file
            remove()
        Path("aside").rename(file)


def test_no_value_in_its_descriptions_gives_a_traceback(out):
    for file in out.glob("backbone/backbone.json") if (out / "backbone").exists() else out.rglob("*.json"):
        stored = json.loads(file.read_bytes())
        for key, value in ((key, value) for key in stored for value in ODD):
            file.write_text(json.dumps(stored | {key: value}))
            strict = file.name == "model.json" and key != "format"
            assert answer() in (("refused",) if strict else ("refused", "green")), (file, key, value)
        file.write_text(json.dumps(stored))


def test_an_unsupported_device_is_named(export):
    with pytest.raises(CausalShiftError, match="'mps' is not supported"):
        causalshift.load(export, "mps")
