import json

import numpy as np
import pytest
import torch
from tiny_backbones import save_timm, save_transformers
from tiny_exports import command
from tiny_projects import ONLY_ERM, make_project, refusal, run_through, set_params
from torch import nn

import causalshift
from causalshift.config.backbone import BackboneOptions
from causalshift.data.store.csv_files import read_csv
from causalshift.inputs.kinds.images import Images
from causalshift.networks import int8
from causalshift.networks.backbone import Backbone, Description
from causalshift.networks.backbone_inference import extract_features
from causalshift.networks.folding import folded
from causalshift.networks.tensors import to_tensor
from causalshift.project import freshness

pytestmark = pytest.mark.skipif(not int8.available(), reason="needs oneDNN's integer kernels")


def test_weights_are_rounded_to_63_steps_of_each_outputs_largest():
    weight = torch.tensor([[3.0, -4.0], [4.0, 3.0]])
    values, scales, gains = int8.rounded(weight, torch.ones(2))
    assert values.tolist() == [[47, -63], [63, 47]]
    torch.testing.assert_close(values * scales[:, None] * gains, weight, rtol=0, atol=0.5 * 4 / 63)


@pytest.mark.parametrize("save", [save_timm, save_transformers])
def test_features_are_near_float32s_and_do_not_depend_on_the_neighbours(tmp_path, save):
    save(tmp_path / "weights")
    images, kind = np.random.default_rng(0).integers(0, 256, (6, 16, 16, 3), np.uint8), Images(size=16, resize="crop")
    exact, rough = (
        kind.encoder(BackboneOptions(name=str(tmp_path / "weights"), int8=on), print) for on in (False, True)
    )
    expected, features = extract_features(exact, images), extract_features(rough, images)
    assert 1e-5 < np.linalg.norm(features - expected) / np.linalg.norm(expected) < 0.05
    np.testing.assert_allclose(extract_features(rough, images[3:4]), features[3:4], atol=1e-5)
    assert exact.identity() != rough.identity()


class Branching(nn.Module):
    """Convolutions of several kinds before BatchNorms, and a `quirk` that rules out folding."""

    def __init__(self, quirk):
        super().__init__()
        self.quirk = quirk
        kinds = [{"stride": 2}, {"groups": 16, "bias": False}, {"padding": 1, "padding_mode": "reflect"}]
        self.first, self.norm = nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16)
        self.rest = nn.Sequential(*(nn.Sequential(nn.Conv2d(16, 16, 3, **kind), nn.BatchNorm2d(16)) for kind in kinds))

    def forward(self, pixels):
        raw = self.first(pixels)
        maps = self.norm(raw) + raw if self.quirk == "an output used twice" else self.norm(raw)
        maps = maps + self.norm.eps if self.quirk == "a BatchNorm read from outside" else maps
        maps = maps.to(self.rest[0][0].weight.dtype)
        return self.rest(maps.relu()).mean((2, 3))


@pytest.mark.parametrize("quirk", [None, "an output used twice", "a BatchNorm read from outside"])
def test_only_convolutions_that_allow_it_are_rounded_and_the_backbone_is_left_alone(quirk):
    torch.manual_seed(0)
    described = Description(name="mine", library="timm", architecture="mine", size=24, int8=True)
    backbone = Backbone(Branching(quirk), described)
    backbone.network.norm.running_var.fill_(0.25)
    images, layers = np.random.default_rng(0).integers(0, 256, (3, 24, 24, 3), np.uint8), repr(backbone)
    features, expected = extract_features(backbone, images), backbone(to_tensor(images)).detach().numpy()
    moved = np.linalg.norm(features - expected) / np.linalg.norm(expected)
    assert moved < 1e-5 if quirk else 1e-5 < moved < 0.05
    assert repr(backbone) == layers


def test_nothing_is_folded_across_an_activation():
    network = nn.Sequential(nn.Conv2d(3, 2, 1), nn.ReLU(inplace=True), nn.BatchNorm2d(2))
    backbone = Backbone(network, Description(name="mine", library="timm", architecture="mine", size=4))
    assert folded(backbone, torch.randn(1, 3, 4, 4))[1] == []


def test_an_export_predicts_as_the_pipeline_did_and_other_uses_are_refused(tmp_path, monkeypatch):
    save_timm(tmp_path / "weights")
    settings = {"backbone": {"name": str(tmp_path / "weights"), "int8": True}}
    monkeypatch.chdir(make_project(tmp_path, ONLY_ERM | settings))
    run_through("evaluate")
    monkeypatch.setattr(freshness, "_ask_dvc", lambda: ({}, []))
    assert command("export", tmp_path / "out", "--method", "erm") == 0
    assert json.loads((tmp_path / "out/backbone/backbone.json").read_bytes())["int8"]
    stored = read_csv("reports/predictions/west/erm-seed-0.csv", ("confidence",))
    said = causalshift.load(tmp_path / "out").predict([tmp_path / "images" / name for name in stored["id"]])
    np.testing.assert_allclose(said["confidence"], stored["confidence"], atol=1e-5)
    assert "would run in float32" in command("export", tmp_path / "onnx", "--onnx")
    set_params({"backbone.tune": True})
    assert "int8 is for a pretrained backbone that is not tuned" in refusal("validate")
