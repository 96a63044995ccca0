"""Image and text encoders from the transformers library.

They are stored and read with the library's own functions, which follow its renamings of weights between releases.
"""

import inspect
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModel,
    AutoModelForTextEncoding,
    AutoTokenizer,
    PretrainedConfig,
)
from transformers.utils import logging

from causalshift.errors import CausalShiftError
from causalshift.networks.hub import is_connection_fault, optional_file

FETCHING = ("quantization_config", "backbone", "use_pretrained_backbone", "use_timm_backbone")
PROCESSORS = ("preprocessor_config.json", "processor_config.json")


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the library's report of unused classifier weights, and its bars. Missing weights are checked here."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def plain_config(source: str) -> Any:
    """A model's configuration, which can then ask for no kernel, quantiser or other model from the hub."""
    stored = PretrainedConfig.get_config_dict(source)[0]
    asked = [key for key, value in _items(stored) if key in FETCHING and value]
    asked += [value for key, value in _items(stored) if key == "model_type" and re.search("timm_|mamba", str(value))]
    if asked or Path(source, "adapter_config.json").exists():
        raise CausalShiftError(
            f"The backbone {source} needs other code or weights ({asked[0] if asked else 'adapter_config.json'}), "
            "which are never fetched. Save it whole and unquantised, or name a timm model by its own name."
        )
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    _use_own_code(config)
    return config


def _items(values: Any) -> Iterator[tuple[str, Any]]:
    for key, value in values.items() if isinstance(values, dict) else ():
        yield key, value
        yield from _items(value)


def _use_own_code(config: Any) -> None:
    for key, value in list(vars(config).items()):
        if isinstance(value, PretrainedConfig):
            _use_own_code(value)
        elif re.fullmatch(r"_?(attn|experts)_implementation(_internal)?", key):
            vars(config)[key] = None
        elif re.fullmatch(r"use_.*kernels", key):
            vars(config)[key] = False


def load_plainly(kind: Any, source: str, config: Any, **more: Any) -> Any:
    """In float32. Left to itself, transformers takes kernels from the hub wherever its `kernels` package is present."""
    safely = {"trust_remote_code": False, "weights_only": True, "use_kernels": False}
    return kind.from_pretrained(source, config=config, dtype=torch.float32, **safely, **more)


def normalisation(source: str, config: Any) -> dict[str, Any]:
    """`mean`, `std` and `bgr`, from what the model's own processor makes of plain colours. With none, nothing."""
    if not any(optional_file(source, name) for name in PROCESSORS):
        return {}
    try:
        with quiet():
            processor = AutoImageProcessor.from_pretrained(source, config=config, trust_remote_code=False)
            colours = [Image.new("RGB", (64, 64), colour) for colour in ("black", "white", "red")]
            values = processor(colours, return_tensors="pt")["pixel_values"].double()
    except (ValueError, TypeError, LookupError, AttributeError, ImportError) as error:
        raise CausalShiftError(f"transformers cannot use the image processor of {source}: {error}") from error
    if values.ndim != 4 or values.shape[1] != 3:
        raise CausalShiftError(
            f"The backbone {source} reads patches or tiles, and not whole colour images. Name another."
        )
    black, white, red = values[:, :, values.shape[2] // 2, values.shape[3] // 2]
    bgr, std = bool((red - black).abs().argmax() == 2), 1 / (white - black)
    figures = {"mean": -black * std, "std": std}
    return {"bgr": bgr} | {
        key: [float(f"{each:.6g}") for each in own.tolist()[:: -1 if bgr else 1]] for key, own in figures.items()
    }


def load_transformers(source: str, reads: str = "pixel_values") -> Any:
    """The encoder of a hub name or folder, in float32. Code that comes with a model is never run."""
    try:
        with quiet():
            config = plain_config(source)
            # Of the models that come with a decoder, these have a class for the encoder alone.
            kind: Any = AutoModelForTextEncoding if config.model_type in ("t5", "mt5", "umt5") else AutoModel
            own = getattr(config, "vision_config" if reads == "pixel_values" else "text_config", config)
            network, report = load_plainly(kind, source, own, output_loading_info=True)
    except (CausalShiftError, OSError):
        raise
    except Exception as error:  # a model's own code raises whatever a wrong setting leads to
        if is_connection_fault(error):
            raise
        cause = "it needs code of its own, which is never run" if "trust_remote_code" in str(error) else error
        raise CausalShiftError(f"transformers cannot load the backbone {source}: {cause}") from error
    if network.main_input_name != reads:
        kind = "images" if reads == "pixel_values" else "text"
        raise CausalShiftError(f"The backbone {source} is a {config.model_type} model, which does not read {kind}.")
    if "spatial_shapes" in inspect.signature(network.forward).parameters:
        raise CausalShiftError(f"The backbone {source} reads patches, as NaFlex does. Name a fixed-resolution one.")
    if hasattr(network, "decoder") and reads == "input_ids":
        raise CausalShiftError(f"The backbone {source} has a decoder too. Name an encoder, such as a BERT.")
    if hasattr(getattr(network, "pooler", None), "dense"):
        # The tanh pooler of ViT and BERT is unused here, and absent from most checkpoints.
        network.pooler = None
    missing = sorted(key for key in report["missing_keys"] if "pooler.dense" not in key and "mask_token" not in key)
    if missing:
        raise CausalShiftError(f"The backbone {source} lacks {len(missing)} of its weights, such as {missing[0]}.")
    if getattr(network.config, "mask_ratio", 0):
        raise CausalShiftError(f"The backbone {source} hides random patches, so its features would not repeat.")
    return network


def load_tokenizer(source: str) -> Any:
    """Its settings are fetched first: without them a cased model's tokeniser would still load, and lower the case."""
    optional_file(source, "tokenizer_config.json")
    if not optional_file(source, "tokenizer.json"):
        optional_file(source, "added_tokens.json")
        optional_file(source, "special_tokens_map.json")
    try:
        return AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # the tokenizers library raises nothing more exact
        if isinstance(error, OSError) or is_connection_fault(error):
            raise
        cause = str(error).strip().partition("\n")[0]
        raise CausalShiftError(f"Cannot load the tokeniser of {source}: {cause}") from error


def settings(network: Any) -> dict[str, Any]:
    """The network's configuration, without what only says where it came from."""
    origin = ("transformers_version", "architectures", "dtype", "torch_dtype", "id2label", "label2id")
    return {key: value for key, value in json.loads(network.config.to_json_string()).items() if key not in origin}


def save_transformers(network: Any, folder: Path) -> None:
    """Write `config.json` and `model.safetensors`."""
    with quiet():
        network.save_pretrained(folder)
