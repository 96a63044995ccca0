import numpy as np
import pytest
import torch
from data.samples import prepare_into
from PIL import Image
from tiny_backbones import save_timm
from torch import nn

from causalshift.config.backbone import BackboneOptions
from causalshift.config.data import DataOptions
from causalshift.config.run import RunOptions
from causalshift.data.store.pixels import PixelStore
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder
from causalshift.inputs import embed as stage
from causalshift.inputs.kinds.registry import prepared_kind
from causalshift.inputs.source import read_inputs
from causalshift.networks import backbone_inference
from causalshift.networks.backbone import Backbone, Description, load_backbone
from causalshift.networks.backbone_inference import extract_features
from causalshift.networks.tensors import to_tensor


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Prepares `count` images and embeds them. `run.embedded` has the size of each call to the backbone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("causalshift.inputs.feature_cache.CHUNK", 8)
    save_timm(tmp_path / "weights")

    def counting(backbone, images):
        if run.stop_after == len(run.embedded):
            raise KeyboardInterrupt
        run.embedded.append(len(images))
        return extract_features(backbone, images)

    def run(count=20, name="weights", stop_after=None, device="auto"):
        for number in range(count):
            path = tmp_path / "images" / "ab"[number % 2] / f"{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.random.default_rng(number).integers(0, 256, (16, 16, 3), dtype=np.uint8)).save(path)
        prepare_into(DataOptions(source="images", holdout=(), size=16), tmp_path / "prepared")
        run.embedded, run.stop_after = [], stop_after
        kind, pixels = prepared_kind(tmp_path / "prepared"), PixelStore(tmp_path / "prepared")
        with atomic_folder(tmp_path / "features") as folder:
            runtime = Runtime(tmp_path / ".causalshift", RunOptions(device=device))
            stage.embed(kind, pixels, BackboneOptions(name=name), folder, runtime)
        return read_inputs(kind, pixels, tmp_path / "features")

    monkeypatch.setattr(backbone_inference, "extract_features", counting)
    return run


def test_stored_features_are_the_stored_backbones(run, tmp_path):
    store, pixels = run().store, PixelStore(tmp_path / "prepared")
    keys = pixels.keys()[::-1] + pixels.keys()[:2]
    expected = extract_features(load_backbone(tmp_path / "features/backbone"), pixels.take(keys))
    np.testing.assert_array_equal(store.take(keys), expected)
    with pytest.raises(CausalShiftError, match="lacks some"):
        store.take([keys[0][:-4] + "zzzz"])


def test_new_images_cost_only_their_own_embeddings_and_new_weights_cost_all(run, tmp_path):
    run(20)
    run(23)
    assert run.embedded == [3]
    save_timm(tmp_path / "weights", seed=1)
    run(23)
    assert sum(run.embedded) == 23


def test_an_interrupted_run_keeps_its_work_and_leaves_no_output(run, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(stop_after=2)
    assert not (tmp_path / "features").exists()
    run()
    assert run.embedded == [4]


def test_a_small_network_gets_a_marker(run):
    inputs = run(name="cnn")
    assert (inputs.trunk, inputs.identity, inputs.store) == ("cnn", None, inputs.originals)


def test_a_damaged_cache_is_made_again(run, tmp_path):
    run()
    next(tmp_path.glob(".causalshift/embeddings/*.sqlite")).write_bytes(b"not a database" * 100)
    run()
    assert sum(run.embedded) == 20


def test_a_named_device_is_used_instead_of_the_best(run, tmp_path, monkeypatch):
    first = run(device="cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: pytest.fail("run.device was ignored"))
    assert run(device="cpu").identity == first.identity


def test_features_follow_tuning_and_leave_the_backbone_alone():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Dropout(), nn.AdaptiveAvgPool2d(1))
    backbone = Backbone(network, Description(name="mine", library="timm", architecture="mine", size=24))
    images = np.random.default_rng(0).integers(0, 256, (70, 24, 24, 3), np.uint8)
    for _ in range(2):
        backbone.train()(to_tensor(images)).square().sum().backward()
        torch.optim.Adam(backbone.parameters(), 0.1).step()
        identity, features = backbone.identity(), extract_features(backbone, images)
        assert (backbone.identity(), backbone.training) == (identity, True)
        expected = backbone.eval()(to_tensor(images)).detach().numpy()
        np.testing.assert_allclose(features, expected, atol=1e-5 * abs(expected).max())
        np.testing.assert_array_equal(extract_features(backbone, images[5:6]), features[5:6])
