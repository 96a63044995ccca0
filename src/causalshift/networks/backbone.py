"""A pretrained image network with its normalisation, and the folder that stores it."""

import inspect
import re
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from causalshift.config.base import first_fault
from causalshift.config.data import MAX_SIZE
from causalshift.errors import CausalShiftError
from causalshift.files import read_json, write_json
from causalshift.keys import digest
from causalshift.networks import text
from causalshift.networks.pooling import Pooling
from causalshift.networks.weights import disk_errors, weights_digest

# Format 3 added reversed channels, int8 and texts with no segments, and 4 a text encoder's own pooling or prompt.
FORMAT = 4
# Arguments that would send timm or torchvision to other files.
STEERING = ("checkpoint_path", "cache_dir", "pretrained", "pretrained_cfg", "pretrained_cfg_overlay", "weights")


class Description(BaseModel):
    """Everything about a backbone but its weights."""

    model_config = ConfigDict(frozen=True)

    name: str
    library: Literal["timm", "torchvision", "transformers"]
    architecture: str
    arguments: dict[str, Any] = {}
    size: int = Field(ge=1, le=MAX_SIZE)
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[PositiveFloat, ...] = (0.229, 0.224, 0.225)
    # Whether the network reads blue first.
    bgr: bool = False
    # Whether `extract_features` multiplies in 8 bits, where the processor allows.
    int8: bool = False


class Backbone(nn.Module):
    """Pixels [B, 3, size, size] in 0..1 to features [B, width]: what the network's own classifier would read."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, description: Description) -> None:
        super().__init__()
        self.network = network
        self.description = description
        self.size = description.size
        self.register_buffer("mean", torch.tensor(description.mean).view(1, -1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(description.std).view(1, -1, 1, 1), persistent=False)
        any_size = "interpolate_pos_encoding"
        self._keywords = {any_size: True} if any_size in inspect.signature(network.forward).parameters else {}
        self.eval()
        self.width = self._measure_width()

    def forward(self, pixels: Tensor) -> Tensor:
        normalised = (pixels - self.mean) / self.std
        normalised = normalised.flip(1) if self.description.bgr else normalised
        if self.description.library != "transformers":
            return self.network(normalised).flatten(1)
        output = self.network(pixel_values=normalised, **self._keywords)
        pooled = getattr(output, "pooler_output", None)
        if pooled is not None:
            return pooled.flatten(1)
        hidden = output.last_hidden_state
        if hidden.ndim == 4:
            return hidden.mean((2, 3))
        has_class_token = any(name.endswith("cls_token") for name, _ in self.network.named_parameters())
        return hidden[:, 0] if has_class_token else hidden.mean(1)

    def train(self, mode: bool = True) -> "Backbone":
        """BatchNorm keeps its pretrained statistics, as in DomainBed."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.training = False
        return self

    @property
    def patch(self) -> int | None:
        """The side of a vision transformer's patches; None for a network that does not cut the image up."""
        first = next((module for module in self.network.modules() if isinstance(module, nn.Conv2d)), None)
        return first.stride[0] if first and first.kernel_size == first.stride and first.stride[0] > 4 else None

    def identity(self) -> str:
        """A hash of all that decides the features: weights, architecture and preprocessing, but not the name."""
        return digest(self.description.model_dump(exclude={"name"}), weights_digest(self.network))

    def save(self, folder: Path) -> None:
        """Write `backbone.json` and `model.safetensors`, from which `load_backbone` needs no network."""
        write_json(folder / "backbone.json", {"format": FORMAT, **self.description.model_dump()})
        with disk_errors(folder):
            if self.description.library == "transformers":
                from causalshift.networks.backbone_transformers import save_transformers

                save_transformers(self.network, folder)
            else:
                save_model(self.network, str(folder / "model.safetensors"))

    def _measure_width(self) -> int:
        name, size, patch = self.description.name, self.size, self.patch
        if patch and size % patch:
            near = " or ".join(str(side) for side in (size - size % patch, size - size % patch + patch) if side)
            raise CausalShiftError(
                f"The backbone {name} cuts images into patches of {patch} px, and data.size is {size}. "
                f"Use a multiple of {patch}, such as {near}."
            )
        try:
            with torch.no_grad():
                return self(torch.zeros(1, 3, size, size)).shape[1]
        except (RuntimeError, ValueError, AssertionError, TypeError, AttributeError) as error:
            raise CausalShiftError(
                f"The backbone {name} cannot take colour images of {size} px (data.size): {error}"
            ) from error


def build_network(description: Description) -> nn.Module:
    """A timm or torchvision network without its classifier, with random weights."""
    # Both libraries would download what such a name or argument leads to.
    if not re.fullmatch(r"[\w.-]+", description.architecture) or description.arguments.keys() & set(STEERING):
        raise CausalShiftError(f"The backbone {description.name} is described by other files, which are never fetched.")
    if description.library == "timm":
        import timm

        return timm.create_model(description.architecture, num_classes=0, **description.arguments)
    import torchvision

    network = torchvision.models.get_model(description.architecture, **description.arguments)
    linear = [name for name, module in network.named_modules() if isinstance(module, nn.Linear)]
    if linear:
        network.set_submodule(linear[-1], nn.Identity())
    return network


def stored_pooling(folder: Path) -> Pooling | None:
    """That of a text encoder which was saved here, as in an export. None for any other folder."""
    if not (file := folder / "backbone.json").is_file():
        return None
    try:
        return Pooling.model_validate(read_json(file, FORMAT).get("pooling", {}))
    except ValidationError as error:
        raise CausalShiftError(f"{file} is damaged: {first_fault(error)}.") from error


def load_backbone(folder: Path) -> Any:
    """The `Backbone` or `TextBackbone` that was saved, in evaluation mode. torch's random state stays as it was."""
    try:
        stored = read_json(folder / "backbone.json", FORMAT)
        with torch.random.fork_rng(devices=[]):
            if stored.get("reads") == "text":
                return text.load_text_backbone(folder, text.Description.model_validate(stored))
            description = Description.model_validate(stored)
            if description.library == "transformers":
                from causalshift.networks.backbone_transformers import load_transformers

                network = load_transformers(str(folder))
            else:
                network = build_network(description)
                load_model(network, folder / "model.safetensors")
    except ValidationError as error:
        raise CausalShiftError(f"{folder / 'backbone.json'} is damaged: {first_fault(error)}.") from error
    except (LookupError, OSError, RuntimeError, SafetensorError, TypeError, ValueError, AssertionError) as error:
        raise CausalShiftError(f"The backbone in {folder} is damaged or incomplete: {error}") from error
    return Backbone(network, description)
