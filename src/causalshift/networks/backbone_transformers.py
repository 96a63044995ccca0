"""Image and text encoders from the transformers library.

They are stored and read with the library's own functions, which follow its renamings of weights between releases.
"""

import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding
from transformers.utils import logging

from causalshift.errors import CausalShiftError


@contextmanager
def _quiet() -> Iterator[None]:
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


def load_transformers(source: str, reads: str = "pixel_values") -> Any:
    """The encoder of a hub name or folder, in float32. Code that comes with a model is never run."""
    try:
        with _quiet():
            config = AutoConfig.from_pretrained(source, trust_remote_code=False)
            # Of the models that come with a decoder, these have a class for the encoder alone.
            kind: Any = AutoModelForTextEncoding if config.model_type in ("t5", "mt5", "umt5") else AutoModel
            network, report = kind.from_pretrained(
                source,
                config=getattr(config, "vision_config" if reads == "pixel_values" else "text_config", config),
                dtype=torch.float32,
                trust_remote_code=False,
                weights_only=True,
                output_loading_info=True,
            )
    except (ValueError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        cause = "it needs code of its own, which is never run" if "trust_remote_code" in str(error) else error
        raise CausalShiftError(f"transformers cannot load the backbone {source}: {cause}") from error
    if network.main_input_name != reads:
        kind = "images" if reads == "pixel_values" else "text"
        raise CausalShiftError(f"The backbone {source} is a {config.model_type} model, which does not read {kind}.")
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


def settings(network: Any) -> dict[str, Any]:
    """The network's configuration, without what only says where it came from."""
    origin = ("transformers_version", "architectures", "dtype", "torch_dtype", "id2label", "label2id")
    return {key: value for key, value in json.loads(network.config.to_json_string()).items() if key not in origin}


def save_transformers(network: Any, folder: Path) -> None:
    """Write `config.json` and `model.safetensors`."""
    with _quiet():
        network.save_pretrained(folder)
