"""Backbones from timm, and from weights files in timm's or torchvision's layout."""

import pickle
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from causalshift.errors import CausalShiftError, notice, suggest
from causalshift.networks.backbone import STEERING, Backbone, Description, build_network

# Tried by the shapes of their weights when nothing names the architecture.
_COMMON = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnext50_32x4d", "wide_resnet50_2")
_HEAD = re.compile(r"(fc|head|heads|head_dist|classifier|classif|last_linear|AuxLogits|aux\d)\.")


def timm_names() -> set[str]:
    """The names that have pretrained weights, with and without their tags."""
    tagged = timm.list_pretrained()
    return {*tagged, *(name.partition(".")[0] for name in tagged)}


def from_timm_name(name: str, source: str, size: int, config: dict[str, Any] | None = None) -> Backbone:
    """Download a model in timm's registry, or a hub repository with this `config.json`."""
    description = _describe_timm(name, config["architecture"] if config else source, size, config or {})
    return Backbone(timm.create_model(source, pretrained=True, num_classes=0, **description.arguments), description)


def from_weights_file(
    name: str,
    path: Path,
    architecture: str | None,
    size: int,
    config: dict[str, Any] | None = None,
    notify: Callable[[str], object] = notice,
) -> Backbone:
    """Load a state dict into the architecture that is named, or that the file's name or shapes give away."""
    known = {*timm.list_models(), *torchvision.models.list_models(torchvision.models)}
    if architecture and architecture.partition(".")[0] not in known:
        raise CausalShiftError(
            f"The architecture {architecture!r} is in neither timm nor torchvision.{suggest(architecture, known)}"
        )
    weights = _read_weights(path)
    # torchvision names its files <architecture>-<hash>.pth.
    candidates = [architecture] if architecture else [*({path.stem.partition("-")[0]} & known), *_COMMON]
    faults = []
    for candidate in candidates:
        for description in _descriptions(name, candidate, size, config or {}):
            if fault := _mismatch(description, weights):
                faults.append(fault)
                continue
            if not architecture:
                notify(f"{path.name} is read as a {candidate}. Set backbone.architecture if it is something else.")
            return Backbone(_load(description, weights), description)
    if architecture:
        raise CausalShiftError(f"{path} does not hold a {architecture}: {faults[0]}.")
    raise CausalShiftError(
        f"Cannot tell which network {path} holds. Set backbone.architecture to its timm or torchvision name."
    )


def _descriptions(name: str, architecture: str, size: int, config: dict[str, Any]) -> Iterator[Description]:
    if timm.is_model(architecture):
        yield _describe_timm(name, architecture, size, config)
    if architecture in torchvision.models.list_models(torchvision.models):
        arguments = {}
        if architecture == "googlenet":
            arguments = {"aux_logits": False, "transform_input": True, "init_weights": False}
        yield Description(name=name, library="torchvision", architecture=architecture, arguments=arguments, size=size)


def _describe_timm(name: str, architecture: str, size: int, config: dict[str, Any]) -> Description:
    if not timm.is_model(architecture):
        raise CausalShiftError(f"The backbone {name} is a {architecture}, which timm {timm.__version__} does not have.")
    try:
        registered = timm.get_pretrained_cfg(architecture)
    except RuntimeError as error:
        raise CausalShiftError(f"backbone.architecture: {error}") from error
    card = {**(registered.to_dict() if registered else {}), **config.get("pretrained_cfg", config)}
    # A config.json must not steer timm to other files.
    given = config.get("model_args") or {}
    arguments = {key: value for key, value in given.items() if key not in (*STEERING, "num_classes")}
    if card.get("fixed_input_size"):
        arguments["img_size"] = size
    normalisation = {key: card[key] for key in ("mean", "std") if key in card}
    return Description(
        name=name, library="timm", architecture=architecture, arguments=arguments, size=size, **normalisation
    )


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        content = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, LookupError, OSError) as error:
        raise CausalShiftError(
            f"{path} is damaged, or holds more than tensors and could run code when opened. "
            "Save the weights alone: torch.save(model.state_dict(), path)."
        ) from error
    for key in ("state_dict", "model_state_dict", "model"):
        if isinstance(content, dict) and isinstance(content.get(key), dict):
            content = content[key]
    items = content.items() if isinstance(content, dict) else ()
    weights = {str(key): value for key, value in items if isinstance(value, Tensor)}
    if not weights:
        raise CausalShiftError(f"{path} holds no named weights. Save them with torch.save(model.state_dict(), path).")
    # DataParallel, torch.compile and Lightning modules each put a name in front of every key.
    while len({key.partition(".")[0] for key in weights}) == 1 and all("." in key for key in weights):
        weights = {key.partition(".")[2]: value for key, value in weights.items()}
    # torchvision's DenseNet files predate a renaming of its layers.
    return {re.sub(r"(denselayer\d+\.(?:norm|conv))\.([12])", r"\1\2", key): value for key, value in weights.items()}


def _mismatch(description: Description, weights: dict[str, Tensor]) -> str | None:
    """Why the weights do not fit, or None. Their classifier is ignored, and timm resizes position embeddings."""
    wanted = build_network(description).state_dict()
    for key, tensor in wanted.items():
        if key not in weights and not key.endswith("num_batches_tracked"):
            return f"{key} is missing"
        resized = description.library == "timm" and ("pos_embed" in key or "relative_position" in key)
        if key in weights and weights[key].shape != tensor.shape and not resized:
            return f"{key} has the shape {list(weights[key].shape)}, not {list(tensor.shape)}"
    extra = [key for key in weights if key not in wanted and not _HEAD.match(key)]
    return f"{extra[0]} does not belong to it" if extra else None


def _load(description: Description, weights: dict[str, Tensor]) -> torch.nn.Module:
    network = build_network(description)
    wanted = network.state_dict()
    weights = {key: weights.get(key, wanted[key]) for key in wanted}
    if all(weights[key].shape == wanted[key].shape for key in wanted):
        network.load_state_dict(weights)
        return network
    return timm.create_model(
        description.architecture,
        pretrained=True,
        pretrained_cfg_overlay={"state_dict": weights, "custom_load": False},
        num_classes=0,
        **description.arguments,
    )
