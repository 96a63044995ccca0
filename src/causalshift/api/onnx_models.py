"""Run a user's ONNX file on the examples."""

import ast
import importlib.util
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from causalshift.api.feeding import BATCH, fed, outputs_in_batches
from causalshift.data.examples import Examples
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.base import Kind
from causalshift.words import some

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
CLASS_KEYS = ("classes", "names", "id2label", "labels", "class_names", "class_labels")


@dataclass(frozen=True)
class OnnxModel:
    path: Path
    session: Any


def ask_onnx(
    model: OnnxModel, kind: Kind, examples: Examples, pixels: str, check: Callable[[int, list[str]], None]
) -> tuple[np.ndarray, list[str]]:
    """Its first output [n, K], and the classes that its metadata names. `check` is told K and those at once."""
    path, session = model.path, model.session
    about, inputs = session.get_modelmeta().custom_metadata_map, session.get_inputs()
    if len(inputs) != 1 or inputs[0].type not in TYPES or kind.reads_text:
        raise CausalShiftError(
            f"{path} takes {some(f'{each.name}: {each.type}' for each in inputs)}, and the data is {kind.name}. An "
            "ONNX model can be fed one array of floats: images, embeddings or a table's numbers. Give its predictions."
        )
    # An input of unknown rank has no shape at all.
    shape = [side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape]
    shape = shape or [None] * (4 if kind.pictured else 2)
    last = shape[-1] in (1, 3) and shape[1:2] not in ([1], [3])
    if kind.pictured:
        sides = (shape[1:3] if last else shape[2:4]) if len(shape) == 4 else [None, None]
        height, width = (side or max(filter(None, sides), default=kind.record()["size"]) for side in sides)
        resize = stored.get("resize") if isinstance(stored := _parsed(about.get("preprocessing")), dict) else None
        kind = kind.model_copy(update={"size": max(height, width), "resize": resize or "stretch"})

    def run(items: list[Any]) -> np.ndarray:
        if kind.pictured:
            images = [np.asarray(Image.fromarray(each).resize((width, height))) for each in items]
            values = fed(images, pixels, shape[-1 if last else 1 % len(shape)] == 1, last)
        else:
            values = np.stack(items)
            values = np.where(values == "", "nan", values) if values.dtype.kind == "U" else values
        fits = zip(shape[1:], values.shape[1:], strict=False)
        if values.ndim != len(shape) or any(side not in (None, got) for side, got in fits):
            raise CausalShiftError(
                f"{path} takes an input of the shape {inputs[0].shape}, and the data has the shape "
                f"{[len(examples), *values.shape[1:]]}. Run the model yourself, and give its predictions."
            )
        count = shape[0] or len(items)
        try:
            batch = np.resize(values, (count, *values.shape[1:])).astype(TYPES[inputs[0].type])
            # A model may squeeze away the batch's axis.
            return np.reshape(session.run(None, {inputs[0].name: batch})[0], (count, -1))[: len(items)]
        except Exception as error:  # its own errors have no other base in common
            raise CausalShiftError(f"{path} cannot be run on this data: {error}") from error

    own, batches = _own_classes(about), outputs_in_batches(kind, examples, shape[0] or BATCH, run)
    check((first := next(batches)).shape[1], own)
    return np.concatenate([first, *batches]), own


def open_onnx(path: Path) -> OnnxModel:
    if not importlib.util.find_spec("onnxruntime"):
        raise CausalShiftError("An ONNX model needs a package that is not installed: pip install onnxruntime")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        return OnnxModel(path, onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"]))
    except Exception as error:
        raise CausalShiftError(f"{path} is not an ONNX model that onnxruntime can load: {error}") from error


def _parsed(text: str | None) -> Any:
    """JSON, or a Python literal as Ultralytics writes."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text or "")
    return None


def _own_classes(about: Mapping[str, str]) -> list[str]:
    for text in (text for key in CLASS_KEYS for name, text in about.items() if name.casefold() == key):
        names = _parsed(text) or [name.strip() for name in text.replace("\n", ",").split(",") if name.strip()]
        if isinstance(names, dict) and all(str(key).isdecimal() for key in names):
            names = [names[key] for key in sorted(names, key=int)]
        if isinstance(names, list | tuple) and len(names) > 1:
            return list(map(str, names))
    return []
