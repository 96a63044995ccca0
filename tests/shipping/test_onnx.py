import json
from pathlib import Path

import numpy as np
import pytest
from tiny_backbones import save_transformers
from tiny_exports import CLASSES, SIZE, make_export, square

import causalshift
from causalshift.config.backbone import BackboneOptions
from causalshift.networks.backbone_sources import open_backbone
from causalshift.shipping.onnx_graph import check_onnx, write_onnx

onnxruntime = pytest.importorskip("onnxruntime")


def test_a_transformer_runs_under_onnxruntime_alone_and_the_check_can_fail(tmp_path):
    # Stored for 48 px and used at 16, so that the position embeddings are resized, as DINOv2's always are.
    save_transformers(tmp_path / "weights")
    backbone = open_backbone(BackboneOptions(name=str(tmp_path / "weights")), SIZE)
    model, path = causalshift.load(make_export(tmp_path / "export", backbone=backbone), "cpu"), Path("model.onnx")
    images = np.stack([square(number % 3, number + 100, (SIZE, SIZE)) for number in range(5)])
    assert write_onnx(model, images[:3], path) < 1e-4

    session = onnxruntime.InferenceSession(str(path))
    probabilities = session.run(["probabilities"], {"pixels": images.transpose(0, 3, 1, 2).astype("f4") / 255})[0]
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert [classes[best] for best in probabilities.argmax(1)] == [CLASSES[number % 3] for number in range(5)]
    assert b"site-packages" not in path.read_bytes()
    assert [file.name for file in Path().glob("model.*")] == ["model.onnx"]

    model.model.head.bias.data[0] += 3
    with pytest.raises(causalshift.CausalShiftError, match="differs from torch's"):
        check_onnx(model, images, path)
