"""From stored examples to what a network reads."""

import numpy as np
import torch
from torch import Tensor


def to_tensor(values: np.ndarray) -> Tensor:
    """Pixels uint8 [n, H, W, 3] to float32 [n, 3, H, W] in 0..1, channels last in memory. Rows [n, d] stay."""
    return scaled(torch.from_numpy(np.require(values, requirements="W")))


def scaled(tensor: Tensor) -> Tensor:
    """As `to_tensor`, on any device."""
    return tensor if tensor.ndim == 2 else tensor.permute(0, 3, 1, 2).float().div_(255)
