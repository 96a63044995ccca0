import numpy as np
import pytest
import torch
from tiny_backbones import save_transformers

from causalshift.config.backbone import BackboneOptions
from causalshift.networks.backbone_inference import extract_features
from causalshift.networks.backbone_sources import open_backbone
from causalshift.networks.full_precision import full_precision

BACKENDS = torch.backends


@pytest.mark.parametrize(("part", "precision"), [("", "ieee"), ("cudnn.conv", "ieee"), ("mkldnn.matmul", "bf16")])
def test_the_callers_precision_neither_stops_nor_moves_the_features(tmp_path, part, precision):
    save_transformers(tmp_path)
    backbone = open_backbone(BackboneOptions(name=str(tmp_path)), 48)
    images = np.random.default_rng(0).integers(0, 256, (2, 48, 48, 3), np.uint8)
    before, owner = extract_features(backbone, images), BACKENDS
    for name in filter(None, part.split(".")):
        owner = getattr(owner, name)
    usual, owner.fp32_precision = owner.fp32_precision, precision
    try:
        assert np.array_equal(extract_features(backbone, images), before)
        assert owner.fp32_precision == precision
    finally:
        owner.fp32_precision = usual


def test_cudas_settings_are_put_back():
    def settings():
        return BACKENDS.cudnn.conv.fp32_precision, BACKENDS.cudnn.deterministic

    before = settings(), BACKENDS.cudnn.allow_tf32
    with full_precision(torch.device("cuda")):
        assert settings() == ("ieee", True)
    assert (settings(), BACKENDS.cudnn.allow_tf32) == before
