import numpy as np
import pytest
from PIL import Image
from tiny_backbones import save_timm

from causalshift.config.backbone import BackboneOptions
from causalshift.config.data import DataOptions
from causalshift.data.features import read_features
from causalshift.data.prepare import prepare
from causalshift.data.store import PixelStore
from causalshift.errors import CausalShiftError
from causalshift.networks import backbone_inference
from causalshift.networks.backbone import load_backbone
from causalshift.networks.backbone_inference import extract_features
from causalshift.training import embed as stage


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Prepares `count` images and embeds them. `run.embedded` has the size of each call to the backbone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stage, "CHUNK", 8)
    save_timm(tmp_path / "weights")

    def counting(backbone, images):
        if run.stop_after == len(run.embedded):
            raise KeyboardInterrupt
        run.embedded.append(len(images))
        return extract_features(backbone, images)

    def run(count=20, name="weights", stop_after=None):
        for number in range(count):
            path = tmp_path / "images" / "ab"[number % 2] / f"{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.random.default_rng(number).integers(0, 256, (16, 16, 3), dtype=np.uint8)).save(path)
        prepare(DataOptions(source="images", holdout=(), size=16), tmp_path / "prepared")
        run.embedded, run.stop_after = [], stop_after
        stage.embed(BackboneOptions(name=name), tmp_path / "prepared", tmp_path / "features")
        return read_features(tmp_path / "features")

    monkeypatch.setattr(backbone_inference, "extract_features", counting)
    return run


def test_stored_features_are_the_stored_backbones(run, tmp_path):
    store, pixels = run(), PixelStore(tmp_path / "prepared")
    keys = pixels.keys()[::-1] + pixels.keys()[:2]
    expected = extract_features(load_backbone(store.backbone_folder), pixels.take(keys))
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
    assert run(name="cnn") is None


def test_a_damaged_cache_is_named(run, tmp_path):
    run()
    next(tmp_path.glob(".causalshift/embeddings/*.sqlite")).write_bytes(b"not a database" * 100)
    with pytest.raises(CausalShiftError, match="safe to delete"):
        run()


def test_a_named_device_is_used_instead_of_the_best(run, tmp_path, monkeypatch):
    run()
    monkeypatch.setattr(backbone_inference, "best_device", lambda: pytest.fail("run.device was ignored"))
    stage.embed(BackboneOptions(name="weights"), tmp_path / "prepared", tmp_path / "again", "cpu")
    assert read_features(tmp_path / "again").identity == read_features(tmp_path / "features").identity
