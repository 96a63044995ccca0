"""The backbone and the model as one ONNX graph, kept only if onnxruntime agrees with torch."""

import importlib.util
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from causalshift.errors import CausalShiftError
from causalshift.networks.tensors import to_tensor
from causalshift.shipping.classifier import Classifier
from causalshift.words import repro_with

TOLERANCE = 1e-3


def require_onnx() -> None:
    if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if not importlib.util.find_spec(name)]:
        raise CausalShiftError(f"--onnx needs packages that are not installed: pip install {' '.join(missing)}")


class _Whole(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.backbone = classifier.backbone or nn.Identity()
        self.model = classifier.model

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(self.backbone(pixels)).softmax(1)


def write_onnx(classifier: Classifier, images: np.ndarray, path: Path) -> float:
    """Write `pixels` float32 [B, 3, S, S] in 0..1 → `probabilities` [B, K], and return what `check_onnx` found."""
    if classifier.backbone and classifier.backbone.description.int8:
        raise CausalShiftError(
            "The ONNX file would run in float32, and so differ from this model. Export without --onnx, or run "
            f"`{repro_with('backbone.int8', False)}` first."
        )
    size = classifier.kind.record()["size"]
    try:
        with _quiet():
            program = torch.onnx.export(
                _Whole(classifier).eval(),
                # torch takes a batch of one for a constant.
                (torch.zeros(2, 3, size, size),),
                input_names=["pixels"],
                output_names=["probabilities"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise CausalShiftError(f"torch cannot turn this network into ONNX ({cause}). Export without --onnx.") from error
    assert program is not None
    # Each node would carry a stack trace, with the paths of this machine.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.metadata_props["classes"] = json.dumps(classifier.classes, ensure_ascii=False)
    program.model.metadata_props["preprocessing"] = json.dumps(classifier.kind.record(), separators=(",", ":"))
    program.save(path)
    return check_onnx(classifier, images, path)


def check_onnx(classifier: Classifier, images: np.ndarray, path: Path) -> float:
    """The largest difference in a probability, on uint8 [n, S, S, 3] as one batch and on the first image alone."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    pixels, expected = to_tensor(images).contiguous().numpy(), classifier.classify(images)
    differences = [session.run(None, {"pixels": pixels[:count]})[0] - expected[:count] for count in (len(images), 1)]
    largest = float(np.abs(np.concatenate(differences)).max())
    if not largest <= TOLERANCE:
        raise CausalShiftError(
            f"Under onnxruntime a probability differs from torch's by {largest:.2g}, over the limit of {TOLERANCE}. "
            "Nothing was exported. Export without --onnx."
        )
    return largest


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals. The check afterwards is what counts."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
