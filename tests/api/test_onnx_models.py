"""Other tools' ONNX files."""

from unittest import mock

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from tiny_exports import square
from tiny_loans import SAID, TABLE, Y, accuracy

from causalshift import audit
from causalshift.api.onnx_models import ask_onnx, open_onnx
from causalshift.data.examples import unlabelled
from causalshift.inputs.kinds.images import Images

X = np.c_[TABLE["score"], SAID]


def linear(shape, weights, squeezed=False, **metadata):
    nodes = [helper.make_node("Flatten", ["x"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["scores"])]
    nodes.append(helper.make_node("Squeeze" if squeezed else "Identity", ["scores"], ["y"]))
    ends = [helper.make_tensor_value_info("x", 1, shape)], [helper.make_tensor_value_info("y", 1, None)]
    graph = helper.make_graph(nodes, "g", *ends, [numpy_helper.from_array(np.float32(weights), "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(model, metadata)
    onnx.save(model, "m.onnx")
    return "m.onnx"


@pytest.mark.parametrize(("shape", "rows"), [([1, 2], 200), (["n", 2], 65), (None, 200)])
def test_a_squeezed_batch_and_an_unknown_rank(shape, rows):
    model = linear(shape, [[0, 0], [-1, 1]], squeezed=True)
    assert accuracy(audit(X[:rows] - [0, 0.5], Y[:rows], model=model)) == (SAID == Y)[:rows].mean()


def test_a_probability_a_hair_over_one_is_no_logit():
    assert accuracy(audit(np.c_[X[:, 0], 0.2 + 0.8 * SAID], Y, model=linear(["n", 2], [[0], [1.0000001]]))) == 0.8


@pytest.mark.parametrize(
    "metadata", [{"names": "{0: 'bee', 1: 'ant'}"}, {"id2label": '{"1": "ant", "0": "bee"}'}, {"labels": "bee,ant"}]
)
def test_the_metadata_gives_the_order(metadata):
    model = linear(["n", 2], [[0, 0], [1, -1]], **metadata)
    assert accuracy(audit(X - [0, 0.5], np.array(["ant", "bee"])[Y], model=model)) == 0.8


def test_a_file_is_opened_once_for_all_edits():
    with mock.patch.object(onnxruntime, "InferenceSession", wraps=onnxruntime.InferenceSession) as opened:
        result = audit(X - [0, 0.5], Y, model=linear(["n", 2], [[0, 0], [-1, 1]]))
    assert len(result.asked) == 2 and opened.call_count == 1


def test_images_need_not_be_square(tmp_path):
    kind, images = Images(size=16, resize="stretch"), [square(colour) for colour in (0, 2, 1)]
    model = tmp_path / linear([1, 3, 8, 32], np.eye(3).repeat(256, 0))
    scores, _ = ask_onnx(open_onnx(model), kind, kind.gather(images, unlabelled), "unit", lambda *_: None)
    assert scores.argmax(1).tolist() == [0, 2, 1]
