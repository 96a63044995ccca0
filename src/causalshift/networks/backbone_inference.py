"""Run a frozen backbone quickly, in float32, so that an image's features do not depend on its neighbours."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from causalshift.networks.backbone import Backbone


class _OneDnnLinear(TorchFunctionMode):
    """Sends dense layers to oneDNN. torch gives them to MKL, which runs at under half the speed on AMD processors."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.nn.functional.linear and len(args) == 3:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


def best_device() -> torch.device:
    """CUDA when there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def to_tensor(images: np.ndarray) -> Tensor:
    """uint8 [n, H, W, 3] to float32 [n, 3, H, W] in 0..1, channels last in memory."""
    return torch.tensor(images).permute(0, 3, 1, 2).float() / 255


def batch_size(backbone: Backbone) -> int:
    """Images a forward pass: on a CPU, few enough for the activations to stay in its cache."""
    at_224 = 8 if backbone.mean.device.type == "cpu" else 64
    return min(max(at_224 * 224**2 // backbone.size**2, 1), 8 * at_224)


def extract_features(backbone: Backbone, images: np.ndarray) -> np.ndarray:
    """Features float32 [n, width] of uint8 images [n, size, size, 3], on the backbone's device.

    Kernels add up in an order that depends on the batch's shape, so a short batch is padded to the full size.
    """
    device, batch = backbone.mean.device, batch_size(backbone)
    one_dnn = device.type == "cpu" and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    features = np.empty((len(images), backbone.width), np.float32)
    # TF32 convolutions, CUDA's default, keep only three digits.
    exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with torch.inference_mode(), exact, _OneDnnLinear() if one_dnn else nullcontext():
        for start in range(0, len(images), batch):
            part = images[start : start + batch]
            padded = np.pad(part, [(0, batch - len(part)), (0, 0), (0, 0), (0, 0)])
            features[start : start + batch] = backbone(to_tensor(padded).to(device))[: len(part)].cpu().numpy()
    return features
