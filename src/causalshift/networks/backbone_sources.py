"""From `backbone.name` to a network: a timm name, a hub name, a folder or a weights file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download

from causalshift.config.backbone import SMALL_NETWORKS, BackboneOptions
from causalshift.errors import CausalShiftError, notice, suggest
from causalshift.networks.backbone import Backbone, Description, load_backbone, stored_pooling
from causalshift.networks.backbone_location import WEIGHT_SUFFIXES, local_path
from causalshift.networks.hub import hub_errors
from causalshift.networks.text import TextBackbone, open_text_backbone


def open_backbone(options: BackboneOptions, size: int, notify: Callable[[str], object] = notice) -> Backbone:
    """Load the pretrained backbone that the options name, for images of `size` px, downloading it if need be."""
    name, path = options.name, local_path(options)
    # Libraries draw random weights before they load the real ones; a seed pins any that are unused and stay.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if path is not None and path.is_file():
            from causalshift.networks.backbone_timm import from_weights_file

            return from_weights_file(name, path, options.architecture, size, notify=notify)
        if options.architecture:
            raise CausalShiftError(f"backbone.architecture is for a weights file, and {name} is not one. Remove it.")
        if path is not None:
            return _from_folder(name, path, size)
        with hub_errors(name):
            return _from_hub(name, size)


def open_encoder(options: BackboneOptions) -> TextBackbone:
    """The same for text: a transformers encoder on the hub or in a folder."""
    name, path = options.name, local_path(options)
    if not options.pretrained or options.architecture or (path and not (path / "config.json").is_file()):
        raise CausalShiftError(
            f"backbone.name: the data is text, and {name} is not a transformers encoder. Name one on the hub, such as "
            "google-bert/bert-base-uncased, or a folder that `save_pretrained` wrote."
        )
    with torch.random.fork_rng(devices=[]), hub_errors(name):
        torch.default_generator.manual_seed(0)
        pooling = stored_pooling(path) if path else None
        return open_text_backbone(name, str(path or name), options.max_tokens, options.text_dropout, pooling=pooling)


def _from_folder(name: str, folder: Path, size: int) -> Backbone:
    if (folder / "backbone.json").is_file():
        stored = load_backbone(folder)
        if isinstance(stored, TextBackbone):
            raise CausalShiftError(f"backbone.name: {folder} holds a text encoder, and the data is images.")
        return Backbone(stored.network, stored.description.model_copy(update={"name": name, "size": size}))
    if not (folder / "config.json").is_file():
        raise CausalShiftError(
            f"backbone.name: the folder {folder} has no config.json, so neither timm nor transformers saved it. "
            "Name the weights file itself instead."
        )
    config = _read(folder / "config.json")
    if "architecture" not in config:
        try:
            return _from_transformers(name, str(folder), size)
        except OSError as error:
            raise CausalShiftError(f"transformers cannot load the backbone {folder}: {error}") from error
    from causalshift.networks.backbone_timm import from_weights_file

    files = [file for suffix in WEIGHT_SUFFIXES for file in sorted(folder.glob(f"[!.]*{suffix}"))]
    if not files:
        raise CausalShiftError(f"backbone.name: the folder {folder} has no weights file.")
    return from_weights_file(name, files[0], config["architecture"], size, config)


def _from_hub(name: str, size: int) -> Backbone:
    repository = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if "/" not in repository or repository.startswith("timm/"):
        from causalshift.networks.backbone_timm import from_timm_name, timm_names

        short = repository.removeprefix("timm/")
        if short in timm_names():
            return from_timm_name(name, short, size)
        if short == repository:
            raise CausalShiftError(
                f"backbone.name: {name!r} is not cnn, mlp, convnet, a pretrained timm model, a hub name (owner/model), "
                f"or a file or folder.{suggest(short, [*SMALL_NETWORKS, *timm_names()])}"
            )
    config = _read(Path(hf_hub_download(repository, "config.json")))
    if "architecture" in config:
        from causalshift.networks.backbone_timm import from_timm_name

        return from_timm_name(name, f"hf-hub:{repository}", size, config)
    return _from_transformers(name, repository, size)


def _from_transformers(name: str, source: str, size: int) -> Backbone:
    from causalshift.networks.backbone_transformers import load_transformers, normalisation, plain_config, settings

    network = load_transformers(source)
    description = Description(
        name=name,
        library="transformers",
        architecture=network.config.model_type,
        arguments=settings(network),
        size=size,
        **normalisation(source, plain_config(source)),
    )
    return Backbone(network, description)


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise CausalShiftError(f"Cannot read {path}: {error}") from error
