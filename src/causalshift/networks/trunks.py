"""The part of a network that turns an input into a feature vector."""

import math

import torch
from torch import Tensor, nn

from causalshift.stats.linear import floored


class Trunk(nn.Module):
    """Maps inputs to features [B, width]. `scale` gives the form that is encoded and that decoders reconstruct."""

    width: int

    def scale(self, inputs: Tensor) -> Tensor:
        """Pixels [B, 3, H, W] in 0..1 are used as they are."""
        return inputs


class SmallCNN(Trunk):
    """Three convolutions and a dense layer. It flattens: after a global average a short run learns colour alone."""

    def __init__(self, shape: tuple[int, ...], width: int) -> None:
        super().__init__()
        channels, side, _ = shape
        stride = 2 if side > 20 else 1
        self.width = width
        self.convolutions = nn.Sequential(
            *_block(channels, 16, kernel=5, stride=2),
            *_block(16, 32, kernel=3, stride=2),
            *_block(32, 32, kernel=3, stride=stride),
        )
        self.dense = nn.Sequential(nn.Linear(32 * math.ceil(side / (4 * stride)) ** 2, width), nn.ReLU())

    def forward(self, scaled: Tensor) -> Tensor:
        maps = self.convolutions(scaled.contiguous(memory_format=torch.channels_last) - 0.5)
        # Flattened in memory order, so that the gradient comes back channels last too.
        return self.dense(maps.permute(0, 2, 3, 1).flatten(1))


def _block(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.GroupNorm(4, outputs), nn.ReLU(inplace=True)]


class DigitConvNet(Trunk):
    """DomainBed's network for digits (Gulrajani and Lopez-Paz 2021). The width is 128 whatever is asked for."""

    def __init__(self, shape: tuple[int, ...], _: int) -> None:
        super().__init__()
        self.width = 128
        self.convolutions = nn.Sequential()
        for inputs, outputs, stride in ((shape[0], 64, 1), (64, 128, 2), (128, 128, 1), (128, 128, 1)):
            block = nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU(inplace=True), nn.GroupNorm(8, outputs)
            self.convolutions.extend(nn.Sequential(*block))

    def forward(self, scaled: Tensor) -> Tensor:
        return self.convolutions(scaled.contiguous(memory_format=torch.channels_last)).mean((2, 3))


class PixelMLP(Trunk):
    """Two hidden layers on flattened pixels, initialised as in the ColoredMNIST recipe (Arjovsky et al. 2019)."""

    def __init__(self, shape: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.width = width
        first, second = nn.Linear(math.prod(shape), width), nn.Linear(width, width)
        for layer in (first, second):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.layers = nn.Sequential(nn.Flatten(), first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True))

    def forward(self, scaled: Tensor) -> Tensor:
        return self.layers(scaled)


class FrozenFeatures(Trunk):
    """A backbone's features [B, width], standardised by the training rows' statistics."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))

    def calibrate(self, features: Tensor, alike: bool = False) -> None:
        """Take the statistics from training rows [N, width]. A near-constant feature is not blown up.

        Under tuning a quiet feature may wake up, so there all are scaled `alike`.
        """
        std = features.std(0, correction=0)
        std = std.square().mean().sqrt() if alike else std
        self.mean.copy_(features.mean(0))
        self.std.copy_(floored(std))

    def scale(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) / self.std

    def forward(self, scaled: Tensor) -> Tensor:
        return scaled
