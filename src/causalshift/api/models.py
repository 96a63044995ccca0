"""Ask a user's model for its answers: an export, an ONNX file, a torch module or a callable. Nothing is unpickled."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from causalshift.api.feeding import BATCH, fed, outputs_in_batches
from causalshift.api.onnx_models import OnnxModel, ask_onnx, open_onnx
from causalshift.data.examples import Examples
from causalshift.data.forms import copied, native
from causalshift.data.readers.paths import existing
from causalshift.errors import CausalShiftError, quoting
from causalshift.inputs.kinds.base import Kind

PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".ckpt", ".bin", ".sav")


def reads_examples(model: Any, kind: Kind) -> bool:
    """Whether it is fed the examples as we read them. Any other model is called with the user's own X."""
    return isinstance(model, str | os.PathLike) or hasattr(model, "header") or (_is_module(model) and kind.pictured)


def opened_model(model: Any) -> Any:
    """An export or an ONNX file is loaded once, since it may be asked many times."""
    if not isinstance(model, str | os.PathLike):
        return model
    path = existing(os.fspath(model), "the model")
    if path.is_dir():
        from causalshift.shipping.classifier import load

        return load(path)
    if path.suffix.lower() in PICKLES:
        raise CausalShiftError(
            f"{path} is a pickle, which can run code and is never opened. Give its predictions, or an ONNX file."
        )
    return open_onnx(path)


def ask_on_examples(model: Any, kind: Kind, examples: Examples, pixels: str, check: Any) -> tuple[Any, list[str]]:
    """Its outputs, and the classes that it names itself, if any. `check` sees an ONNX file's first scores early."""
    if _is_module(model):
        outputs = outputs_in_batches(kind, examples, BATCH, lambda items: _forward(model, fed(items, pixels)))
        return np.concatenate(list(outputs)), own_classes(model)
    if isinstance(model, OnnxModel):
        return ask_onnx(model, kind, examples, pixels, check)
    if model.kind.name != kind.name:
        raise CausalShiftError(f"The export reads {model.kind.name}, and the data is {kind.name}.")
    return model.table(model.kind.rearranged(examples), False)[0]["prediction"].tolist(), list(model.classes)


def ask_on_inputs(model: Any, inputs: Any, who: str) -> Any:
    ask = getattr(model, "predict", model)
    if not callable(ask) or inputs is None:
        raise CausalShiftError(
            f"The model is {type(model).__name__}. It must be the path of an ONNX file or an export, or, where X "
            "and y are given, a function of X."
        )
    if ask is not model or not _is_module(model):
        with quoting(who):
            # A transformers pipeline takes texts only as a list.
            return ask(list(inputs) if hasattr(model, "tokenizer") else copied(inputs))
    try:
        values = np.asarray(native(inputs), np.float64)
    except (ValueError, TypeError) as error:
        raise CausalShiftError(
            "A torch module is fed numbers or images, and X holds neither. Give a function of X that calls it."
        ) from error
    return np.concatenate([_forward(model, values[at : at + 8 * BATCH]) for at in range(0, len(values), 8 * BATCH)])


def own_classes(model: Any) -> list[str]:
    """In order, as scikit-learn, transformers and Ultralytics keep them."""
    config = getattr(getattr(model, "model", None), "config", None) or getattr(model, "config", None)
    for names in (getattr(model, "classes_", None), getattr(config, "id2label", None), getattr(model, "names", None)):
        if isinstance(names, Mapping):
            return [str(names[key]) for key in sorted(names, key=int)]
        if isinstance(names, list | tuple | np.ndarray):
            return list(map(str, names))
    return []


def _is_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _forward(module: Any, values: np.ndarray) -> np.ndarray:
    """With no dropout and no change to its statistics, and left in the modes that it came in."""
    import torch

    like = next(
        (each for each in module.parameters() if each.is_floating_point()), torch.zeros((), dtype=torch.float32)
    )
    modes = {each: each.training for each in module.modules()}
    try:
        with torch.no_grad():
            outputs = module.eval()(torch.tensor(values).to(like))
    except Exception as error:  # a module's own code may raise anything
        raise CausalShiftError(
            f"The model cannot be run on inputs of the shape {list(values.shape)}. {type(error).__name__}: {error}"
        ) from error
    finally:
        for each, training in modes.items():
            each.training = training
    outputs = outputs["logits"] if isinstance(outputs, Mapping) else outputs
    return np.reshape(native(outputs[0] if isinstance(outputs, tuple) else outputs), (len(values), -1))
