"""Frozen layers that multiply in 8-bit integers, through oneDNN.

Each token or image is scaled by itself as it comes. A layer's channels are first evened out against its weights
(SmoothQuant, Xiao et al. 2023), from what it sees of drawn pictures, so none of the user's images sets anything.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

# Without VNNI, two products are added in 16 bits: 2 × 255 × 63 fits. All processors get the same weights.
LARGEST_WEIGHT = 63
LEAST_CHANNELS = 16
PICTURES, SHAPES = 4, 300
TINY = 1e-12


class Seen(NamedTuple):
    """The mean and standard deviation [in] of a layer's inputs."""

    mean: Tensor
    spread: Tensor


def available() -> bool:
    return torch.backends.cpu.get_cpu_capability().startswith("AVX") and hasattr(torch.ops.onednn, "qconv2d_pointwise")


def suits(layer: nn.Conv2d) -> bool:
    """Grouped convolutions and a network's narrow first one stay in float32."""
    plain_padding = layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return plain_padding and layer.groups == 1 and layer.in_channels >= LEAST_CHANNELS


def drawn_pictures(size: int) -> np.ndarray:
    """uint8 [n, size, size, 3]: discs of all sizes and colours over each other, which have edges as photographs do."""
    rng, places = np.random.default_rng(0), np.indices((size, size)).T / size
    pictures = np.full((PICTURES, size, size, 3), 128.0)
    for picture in pictures:
        for radius in 0.6 / np.arange(1, SHAPES) ** 0.7:
            picture[np.square(places - rng.random(2)).sum(2) < radius**2] = rng.uniform(0, 200) + rng.uniform(
                -30, 80, 3
            )
    return (pictures + rng.normal(0, 5, pictures.shape)).clip(0, 255).astype(np.uint8)


def watch(network: nn.Module, example: Tensor) -> dict[str, Seen]:
    """What an example feeds each plain dense layer and convolution, by name."""
    seen: dict[str, Seen] = {}

    def hook(name: str) -> Callable[[nn.Module, tuple[Tensor, ...]], None]:
        def record(layer: nn.Module, given: tuple[Tensor, ...]) -> None:
            inputs = given[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else given[0]
            seen[name] = Seen(*torch.std_mean(inputs.reshape(-1, inputs.shape[-1]), 0, correction=0)[::-1])

        return record

    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            if type(layer) in (nn.Linear, nn.Conv2d):
                hooks.enter_context(layer.register_forward_pre_hook(hook(name)))
        network(example)
    return seen


def rounded(weight: Tensor, spread: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For weights [out, in, ...]: int8 values, each output's scale [out], and what to multiply each input by [in]."""
    sizes = weight.transpose(0, 1).flatten(1).square().mean(1).sqrt()
    gains = ((sizes + 0.01 * sizes.mean() + TINY) / (spread + 0.2 * spread.mean() + TINY)).sqrt()
    evened = (weight.movedim(1, -1) / gains).movedim(-1, 1).flatten(1)
    scales = evened.abs().amax(1).clamp_min(TINY) / LARGEST_WEIGHT
    return (evened / scales[:, None]).round().to(torch.int8).view(weight.shape), scales, gains


def _bytes(values: Tensor) -> Tensor:
    return values.to(torch.int16).to(torch.uint8)  # faster than in one go


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, seen: Seen) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias  # some networks read them
        values, self.scales, self.gains = rounded(layer.weight, seen.spread)
        self.shift, self.at_mean = -seen.mean * self.gains, layer(seen.mean)
        self.packed, self.zeros = torch.ops.onednn.qlinear_prepack(values, None), torch.zeros(len(values)).long()

    def forward(self, inputs: Tensor) -> Tensor:
        evened = torch.addcmul(self.shift, inputs, self.gains)
        scale = evened.abs().amax(-1, keepdim=True).clamp_min_(TINY) / 127
        values = _bytes(torch.addcmul(torch.tensor(128.5), evened, 1 / scale, out=evened))
        given = values, 1.0, 128, self.packed, self.scales, self.zeros, None
        sums = torch.ops.onednn.qlinear_pointwise(*given, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(self.at_mean, sums, scale, out=sums)


class Int8Convolution(nn.Module):
    """It takes one image at a time."""

    def __init__(self, layer: nn.Conv2d, seen: Seen) -> None:
        super().__init__()
        assert layer.bias is not None, "folding gives it one"
        self.weight = layer.weight  # some networks read it
        values, self.scales, gains = rounded(layer.weight, seen.spread)
        lost = layer.weight.sum((2, 3)) - values.sum((2, 3)) * self.scales[:, None] * gains
        self.gains, self.bias = gains[:, None, None], layer.bias + lost @ seen.mean
        self.geometry = layer.stride, layer.padding, layer.dilation, layer.groups
        self.packed = torch.ops.onednn.qconv_prepack(values, self.scales, 1.0, 0, *self.geometry, None)
        self.zeros = torch.zeros(len(values)).long()

    def forward(self, inputs: Tensor) -> Tensor:
        evened = inputs * self.gains
        low, high = min(float(evened.amin()), 0), max(float(evened.amax()), TINY)
        scale = (high - low) / 254
        zero = round(-low / scale)
        values = _bytes(torch.add(torch.tensor(zero + 0.5), evened, alpha=1 / scale, out=evened))
        given = values, scale, zero, self.packed, self.scales, self.zeros, self.bias, *self.geometry
        return torch.ops.onednn.qconv2d_pointwise(*given, 1.0, 0, torch.float32, "none", [], "")
