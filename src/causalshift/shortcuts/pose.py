"""Where an image's content lies and how it is turned: measuring that, and changing it. Pixels are [n, C, H, W]."""

import math

import torch
from torch import Tensor, nn

# The angles that are tried, up to a quarter turn either way.
ANGLES = torch.linspace(-math.pi / 2, math.pi / 2, 61)


def centres(pixels: Tensor) -> Tensor:
    """[n, 2]: the centre of each image's squared departure from its median brightness, down and across."""
    brightness = pixels.mean(1)
    mass = (brightness - brightness.flatten(1).median(1).values[:, None, None]).square() + 1e-12
    along = [mass.sum(axis) @ torch.arange(mass.shape[3 - axis]).float() for axis in (2, 1)]
    return torch.stack(along, 1) / mass.sum((1, 2))[:, None]


def move(pixels: Tensor, moves: Tensor) -> Tensor:
    """Move each image by whole pixels [n, 2], repeating its edge."""
    for axis, steps in zip((2, 3), moves.to(pixels.device).T, strict=True):
        side = pixels.shape[axis]
        places = (torch.arange(side, device=pixels.device) - steps[:, None]).clamp(0, side - 1)
        pixels = pixels.gather(
            axis, (places[:, None, :, None] if axis == 2 else places[:, None, None]).expand_as(pixels)
        )
    return pixels


def angles(pixels: Tensor, labels: Tensor) -> Tensor:
    """[n]: by how many radians its class's mean must be turned to correlate best with each image's brightness."""
    brightness, found = pixels.mean(1, keepdim=True), torch.zeros(len(pixels))
    for label in labels.unique():
        own = brightness[labels == label]
        means = turn(own.mean(0).expand(len(ANGLES), -1, -1, -1), ANGLES).flatten(1)
        means = nn.functional.normalize(means - means.mean(1, keepdim=True))
        found[labels == label] = ANGLES[(own.flatten(1) @ means.T).argmax(1)]
    return found


def turn(pixels: Tensor, radians: Tensor, mode: str = "bilinear") -> Tensor:
    """Turn each image anticlockwise about its middle, repeating its edge."""
    cosine, sine, zero = radians.cos(), radians.sin(), torch.zeros_like(radians)
    maps = torch.stack([cosine, -sine, zero, sine, cosine, zero], 1).unflatten(1, (2, 3)).to(pixels.device)
    grid = nn.functional.affine_grid(maps, list(pixels.shape), align_corners=False)
    return nn.functional.grid_sample(pixels, grid, mode, padding_mode="border", align_corners=False)
