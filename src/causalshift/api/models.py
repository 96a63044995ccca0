"""Ask a user's model for its predictions: an export, an ONNX file or a Python callable. Nothing is unpickled."""

import importlib.util
import json
import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from causalshift.api.predictions import from_outputs
from causalshift.data.examples import Examples
from causalshift.data.readers.paths import existing
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.base import Kind
from causalshift.words import some

PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".ckpt", ".bin", ".sav")
# What is taken from pixels in 0..1, and what they are then divided by.
SCALES = {"unit": (0, 1), "bytes": (0, 1 / 255), "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))}
TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
BATCH = 32


def ask_stored(
    model: Any, kind: Kind, examples: Examples, classes: Sequence[str], pixels: str
) -> tuple[list[Any], Sequence[str]]:
    """The predictions of a path or a loaded export, and the classes that it names itself, if any."""
    if isinstance(model, str | os.PathLike):
        path = existing(os.fspath(model), "the model")
        if path.suffix.lower() in PICKLES:
            raise CausalShiftError(
                f"{path} is a pickle, which can run code and is never opened. Give its predictions, or an ONNX file."
            )
        if path.is_file():
            return _ask_onnx(path, kind, examples, classes, pixels)
        from causalshift.shipping.classifier import load

        model = load(path)
    if model.kind.name != kind.name:
        raise CausalShiftError(f"The export reads {model.kind.name}, and the data is {kind.name}.")
    return model.table(model.kind.rearranged(examples), False)[0]["prediction"].tolist(), model.classes


def _ask_onnx(
    path: Path, kind: Kind, examples: Examples, classes: Sequence[str], pixels: str
) -> tuple[list[Any], Sequence[str]]:
    if not importlib.util.find_spec("onnxruntime"):
        raise CausalShiftError("An ONNX model needs a package that is not installed: pip install onnxruntime")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its own errors have no other base in common
        raise CausalShiftError(f"{path} is not an ONNX model that onnxruntime can load: {error}") from error
    about, inputs = session.get_modelmeta().custom_metadata_map, session.get_inputs()
    if len(inputs) != 1 or inputs[0].type not in TYPES or kind.reads_text:
        raise CausalShiftError(
            f"{path} takes {some(f'{each.name}: {each.type}' for each in inputs)}, and the data is {kind.name}. An "
            "ONNX model can be fed one array of floats: images, embeddings or a table's numbers. Give its predictions."
        )
    shape = [side if isinstance(side, int) else None for side in inputs[0].shape]
    last = kind.pictured and shape[-1] in (1, 3) and shape[1:2] not in ([1], [3])
    if kind.pictured and len(shape) == 4:
        resize = _stored(about, "preprocessing", dict).get("resize", "stretch")
        kind = kind.model_copy(update={"size": shape[2] or kind.record()["size"], "resize": resize})
    own = list(map(str, _stored(about, "classes", list)))

    def fed(items: list[Any]) -> np.ndarray:
        values = np.stack(items)
        if kind.pictured:
            values = (values / 255 - SCALES[pixels][0]) / SCALES[pixels][1]
            values = values.mean(3, keepdims=True) if shape[-1 if last else 1 % len(shape)] == 1 else values
            values = values if last else values.transpose(0, 3, 1, 2)
        if values.ndim != len(shape) or any(
            side not in (None, got) for side, got in zip(shape[1:], values.shape[1:], strict=True)
        ):
            raise CausalShiftError(
                f"{path} takes an input of the shape {inputs[0].shape}, and the data has the shape "
                f"{[len(examples), *values.shape[1:]]}."
            )
        values = np.where(values == "", "nan", values) if values.dtype.kind == "U" else values
        return np.resize(values, (shape[0] or len(items), *values.shape[1:])).astype(TYPES[inputs[0].type])

    stream, found = iter(tqdm(kind.read(examples), "predict", len(examples), unit=kind.noun, delay=2)), []
    while items := list(islice(stream, shape[0] or BATCH)):
        try:
            outputs = session.run(None, {inputs[0].name: fed(items)})[0][: len(items)]
        except CausalShiftError:
            raise
        except Exception as error:
            raise CausalShiftError(f"{path} cannot be run on this data: {error}") from error
        found.append(np.asarray(outputs).reshape(len(items), -1))
        _classes_of(found[0][:1], own or classes, str(path))  # so that a wrong class count is refused at once
    return _classes_of(np.concatenate(found), own or classes, str(path)), own


def _classes_of(outputs: np.ndarray, classes: Sequence[str], who: str) -> list[Any]:
    """A single score is the second class's probability or, if any lies outside 0..1, its logit."""
    if outputs.shape[1] == 1 and outputs.dtype.kind == "f":
        if len(classes) != 2:
            raise CausalShiftError(f"{who} gives one score for an example, and there are {len(classes)} classes.")
        outputs = np.hstack([(1 if outputs.min() >= 0 and outputs.max() <= 1 else 0) - outputs, outputs])
    return from_outputs(outputs, classes, who)


def _stored(about: dict[str, str], key: str, form: type) -> Any:
    """What our own exports note in the file. Other tools may use the same keys in other ways."""
    try:
        return value if isinstance(value := json.loads(about.get(key, "")), form) else form()
    except ValueError:
        return form()
