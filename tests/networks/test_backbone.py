import json
import shutil

import numpy as np
import pytest
import torch
import torchvision
from huggingface_hub import errors as hub_errors
from safetensors.torch import load_file, save_file
from tiny_backbones import save_timm, save_transformers

from causalshift.config.backbone import BackboneOptions
from causalshift.errors import CausalShiftError
from causalshift.networks import backbone_sources
from causalshift.networks.backbone import load_backbone
from causalshift.networks.backbone_inference import extract_features
from causalshift.networks.backbone_location import backbone_signature
from causalshift.networks.tensors import to_tensor

KINDS = [(save_transformers, kind) for kind in ("dinov2", "vit", "clip", "resnet")]
KINDS += [(save_timm, "resnet"), (save_timm, "vit")]


def opened(name, size=48, **options):
    return backbone_sources.open_backbone(BackboneOptions(name=str(name), **options), size)


def images(count=3, size=48):
    return np.random.default_rng(0).integers(0, 256, (count, size, size, 3), dtype=np.uint8)


def library_features(model, normalised):
    if hasattr(model, "forward_head"):
        return model.forward_head(model.forward_features(normalised), pre_logits=True)
    if hasattr(model, "vit"):
        return model.vit(normalised).last_hidden_state[:, 0]
    return getattr(model, "vision_model", model)(normalised).pooler_output.flatten(1)


@pytest.mark.parametrize(("save", "kind"), KINDS)
def test_features_are_the_librarys_own(tmp_path, save, kind):
    model = save(tmp_path, kind)
    with torch.no_grad():
        expected = library_features(model, (to_tensor(images()) - 0.5) / 0.25)
    np.testing.assert_allclose(extract_features(opened(tmp_path), images()), expected, atol=2e-5)


@pytest.mark.parametrize(("save", "kind"), KINDS)
def test_a_stored_backbone_needs_nothing_else(tmp_path, save, kind):
    save(tmp_path / "source", kind)
    backbone = opened(tmp_path / "source", size=32)
    backbone.save(tmp_path / "stored")
    expected, identity = extract_features(backbone, images(size=32)), backbone.identity()
    shutil.rmtree(tmp_path / "source")
    state = torch.get_rng_state()
    again = load_backbone(tmp_path / "stored")
    assert torch.equal(state, torch.get_rng_state())
    assert again.identity() == identity == opened(tmp_path / "stored", size=32).identity()
    np.testing.assert_array_equal(extract_features(again, images(size=32)), expected)


@pytest.mark.parametrize(("save", "kind"), [(save_transformers, "dinov2"), (save_timm, "resnet")])
def test_features_do_not_depend_on_the_neighbours(tmp_path, save, kind):
    save(tmp_path, kind)
    backbone, many = opened(tmp_path), images(70)
    together = extract_features(backbone, many)
    np.testing.assert_array_equal(extract_features(backbone, many[5:6]), together[5:6])
    np.testing.assert_array_equal(extract_features(backbone, many[::-1]), together[::-1])


def test_identity_follows_weights_and_preprocessing_but_not_the_name(tmp_path):
    for name, seed in (("a", 0), ("copy", 0), ("other", 1), ("brighter", 0)):
        save_transformers(tmp_path / name, seed=seed)
    (tmp_path / "brighter/preprocessor_config.json").write_text(json.dumps({"image_mean": [0.1] * 3}))
    identity = opened(tmp_path / "a").identity()
    assert opened(tmp_path / "copy").identity() == identity
    others = [opened(tmp_path / "other"), opened(tmp_path / "brighter"), opened(tmp_path / "a", size=32)]
    assert len({identity, *(backbone.identity() for backbone in others)}) == 4


def test_a_backbone_can_be_tuned(tmp_path):
    save_transformers(tmp_path)
    backbone = opened(tmp_path).train()
    backbone(to_tensor(images()))[:, 0].sum().backward()
    first = next(module for module in backbone.modules() if isinstance(module, torch.nn.Conv2d))
    assert first.weight.grad.abs().sum() > 0


@pytest.mark.parametrize(
    ("architecture", "file", "given", "wrap"),
    [
        ("resnet18", "mine.pth", None, lambda weights: {"state_dict": {f"module.{k}": v for k, v in weights.items()}}),
        ("shufflenet_v2_x0_5", "shufflenet_v2_x0_5-f707e712.pth", None, dict),
        ("mobilenet_v3_small", "mine.pt", "mobilenet_v3_small", dict),
    ],
)
def test_torchvision_files(tmp_path, architecture, file, given, wrap):
    model = torchvision.models.get_model(architecture, num_classes=3)
    model(torch.randn(4, 3, 48, 48))
    torch.save(wrap(model.eval().state_dict()), tmp_path / file)
    normalise = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    head = [module for module in model.modules() if isinstance(module, torch.nn.Linear)][-1]
    with torch.no_grad():
        features = torch.tensor(extract_features(opened(tmp_path / file, architecture=given), images()))
        torch.testing.assert_close(head(features), model(normalise(to_tensor(images()))), atol=1e-4, rtol=1e-4)


def test_a_deeper_network_is_not_taken_for_a_shallower_one(tmp_path):
    weights = torchvision.models.resnet18().state_dict()
    torch.save({**weights, "layer1.2.conv1.weight": torch.zeros(64, 64, 3, 3)}, tmp_path / "w.pth")
    with pytest.raises(CausalShiftError, match=r"does not hold a resnet18: layer1\.2\.conv1\.weight"):
        opened(tmp_path / "w.pth", architecture="resnet18")


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_pickled_objects_are_not_opened(tmp_path):
    torch.save({"weight": Marker(tmp_path / "opened")}, tmp_path / "w.pth")
    with pytest.raises(CausalShiftError, match="state_dict"):
        opened(tmp_path / "w.pth")
    assert not (tmp_path / "opened").exists()


def test_a_models_own_code_is_not_run(tmp_path):
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'opened')!r}, 'w')")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(CausalShiftError, match="never run"):
        opened(tmp_path)
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize("save", [save_transformers, save_timm])
@pytest.mark.parametrize("fault", ["missing", "cut", "absent"])
def test_incomplete_weights_are_refused(tmp_path, save, fault):
    save(tmp_path)
    file = tmp_path / "model.safetensors"
    if fault == "missing":
        kept = {key: value.clone() for key, value in load_file(file).items() if not key.endswith("1.bias")}
        save_file(kept, file, {"format": "pt"})
    elif fault == "cut":
        file.write_bytes(file.read_bytes()[:3000])
    else:
        file.unlink()
    with pytest.raises(CausalShiftError, match=tmp_path.name):
        opened(tmp_path)


@pytest.mark.parametrize("save", [save_transformers, save_timm])
def test_a_size_between_patches_is_refused(tmp_path, save):
    save(tmp_path, "vit")
    with pytest.raises(CausalShiftError, match="multiple of 8, such as 24 or 32"):
        opened(tmp_path, size=28)


@pytest.mark.parametrize(
    ("name", "architecture", "message"),
    [
        ("resnet-18", None, "Did you mean 'resnet18'"),
        ("CNN", None, "Did you mean 'cnn'"),
        ("weights/gone.pth", None, "no file or folder"),
        ("resnet18", "resnet18", "is for a weights file"),
        ("empty", None, "no config.json"),
        ("w.pth", "resnet-18", "Did you mean 'resnet18'"),
        ("w.pth", "resnet18", r"conv1\.weight is missing"),
    ],
)
def test_wrong_names(tmp_path, monkeypatch, name, architecture, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    torch.save({"a": torch.zeros(1), "b": torch.zeros(1)}, "w.pth")
    with pytest.raises(CausalShiftError, match=message):
        opened(name, architecture=architecture)


def test_no_network(monkeypatch):
    def unreachable(*_):
        raise hub_errors.LocalEntryNotFoundError("no connection")

    monkeypatch.setattr(backbone_sources, "hf_hub_download", unreachable)
    with pytest.raises(CausalShiftError, match="Without a network"):
        opened("facebook/dinov2-small")


@pytest.mark.parametrize("name", ["weights", "weights/model.safetensors"])
def test_the_signature_follows_the_contents(tmp_path, name):
    save_timm(tmp_path / "weights")
    options = BackboneOptions(name=str(tmp_path / name))
    before = backbone_signature(options)
    save_timm(tmp_path / "weights")
    assert backbone_signature(options) == before
    save_timm(tmp_path / "weights", seed=1)
    assert backbone_signature(options) != before
