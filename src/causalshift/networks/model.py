"""The classifier that every method trains, and its stored form."""

import copy
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from causalshift.config.base import first_fault
from causalshift.data.store.features import BACKBONE_FOLDER
from causalshift.errors import CausalShiftError
from causalshift.files import read_json, write_json
from causalshift.networks.backbone import load_backbone
from causalshift.networks.trunks import DigitConvNet, FrozenFeatures, PixelMLP, SmallCNN, Trunk

FORMAT = 1


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to build a `Model`. `shape` is one input's: (3, H, W) or (features,)."""

    trunk: Literal["cnn", "mlp", "convnet", "features"]
    shape: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
    classes: Annotated[tuple[str, ...], Field(min_length=1)]
    width: NonNegativeInt
    latents: NonNegativeInt
    dropout: Annotated[float, Field(ge=0, le=1)]


class Dropout(nn.Dropout):
    """On a CPU, torch's Bernoulli draws are half of a step on frozen features. Uniform ones are twice as fast."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p and values.is_cpu):
            return super().forward(values)
        kept = torch.rand_like(values, dtype=torch.float64) < 1 - self.p  # in float64, as torch draws its own mask
        return values * kept.to(values.dtype).div_(1 - self.p)


class Model(nn.Module):
    """inputs → trunk → features → latents → logits. It never sees a label.

    The latents pass through BatchNorm without affine terms, which stops them shrinking to dodge the graph's
    penalties. The head reads only those in `blanket`: all of them, until a graph is frozen. With no latents the
    head reads the features. A `backbone` that is tuned comes before the trunk, and `spec` describes the rest.
    """

    blanket: Tensor

    def __init__(self, spec: ModelSpec, backbone: Any = None) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = backbone
        self.trunk = _trunk(spec)
        self.dropout = Dropout(spec.dropout)
        size = spec.latents or self.trunk.width
        self.project = nn.Linear(self.trunk.width, size, bias=False) if spec.latents else nn.Identity()
        self.norm = nn.BatchNorm1d(size, affine=False) if spec.latents else nn.Identity()
        self.head = nn.Linear(size, len(spec.classes))
        self.register_buffer("blanket", torch.ones(size))

    @property
    def trained(self) -> list[nn.Parameter]:
        return [weight for weight in self.parameters() if weight.requires_grad]

    def split(self) -> tuple[Any, "Model"]:
        """The tuned backbone or None, and a model of the rest that shares this one's weights."""
        rest = copy.copy(self)
        rest._modules = dict(self._modules)
        rest.backbone = None
        return self.backbone, rest

    def features(self, inputs: Tensor) -> Tensor:
        """Pixels [B, 3, H, W] in 0..1, tokens, or a frozen backbone's features, to [B, trunk.width]."""
        return self.trunk(self.trunk.scale(inputs if self.backbone is None else self.backbone(inputs))).float()

    def latents(self, inputs: Tensor) -> Tensor:
        """The label-free posterior mean, [B, m]."""
        return self.norm(self.project(self.dropout(self.features(inputs))))

    def classify(self, latents: Tensor) -> Tensor:
        """Logits [B, K] from latents [B, m]."""
        return self.head(latents * self.blanket)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classify(self.latents(inputs))

    @property
    def first_layer(self) -> nn.Linear:
        """The one that reads the trunk's features."""
        return self.project if isinstance(self.project, nn.Linear) else self.head

    @torch.no_grad()
    def ignore(self, features: Sequence[int]) -> None:
        """Take all weight off some of a frozen trunk's features."""
        self.first_layer.weight[:, list(features)] = 0

    def with_head(self, weight: Tensor, bias: Tensor) -> "Model":
        """A copy of the trunk under a new linear head on its features: weight [K, trunk.width], bias [K]."""
        model = Model(replace(self.spec, latents=0), self.backbone)
        model.trunk.load_state_dict(self.trunk.state_dict())
        model.head.load_state_dict({"weight": weight, "bias": bias})
        return model.to(self.blanket.device).eval()


def _trunk(spec: ModelSpec) -> Trunk:
    if spec.trunk == "features":
        return FrozenFeatures(spec.shape[0])
    return {"cnn": SmallCNN, "mlp": PixelMLP, "convnet": DigitConvNet}[spec.trunk](spec.shape, spec.width)


def save_tensors(tensors: dict[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    """Write safetensors through Python's I/O, so that a full disk is an OSError. Tied weights are stored twice."""
    apart: dict[str, Tensor] = {}
    seen: set[int] = set()
    for name, value in tensors.items():
        value = value.detach().cpu().contiguous()
        apart[name] = value.clone() if value.data_ptr() in seen else value
        seen.add(value.data_ptr())
    path.write_bytes(save(apart, metadata))


def save_model(model: Model, folder: Path) -> None:
    """Write model.json and model.safetensors into a folder, and a tuned backbone into a folder in it."""
    backbone, model = model.split()
    if backbone is not None:
        backbone.save(folder / BACKBONE_FOLDER)
    write_json(folder / "model.json", {"format": FORMAT, **asdict(model.spec)})
    save_tensors(model.state_dict(), folder / "model.safetensors")


def load_model(folder: Path) -> Model:
    """Read what `save_model` wrote, on the CPU and in evaluation mode."""
    stored = read_json(folder / "model.json", FORMAT)
    try:
        spec = TypeAdapter(ModelSpec).validate_json(json.dumps(stored), strict=True)
        weights = load_file(folder / "model.safetensors")
        with torch.device("meta"):  # so that a wrong size is refused before any memory is taken for it
            Model(spec).load_state_dict(weights, assign=True)
        model = Model(spec)
        model.load_state_dict(weights)
    except ValidationError as error:
        raise CausalShiftError(f"{folder / 'model.json'} is damaged: {first_fault(error)}.") from error
    except (OSError, RuntimeError, SafetensorError, TypeError, ValueError, OverflowError) as error:
        raise CausalShiftError(f"The model in {folder} is damaged or incomplete: {error}") from error
    if (folder / BACKBONE_FOLDER).is_dir():
        model.backbone = load_backbone(folder / BACKBONE_FOLDER)
    return model.eval()
