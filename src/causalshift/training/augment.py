"""DomainBed's augmentation, for a whole batch at once and on its device, with a draw for each image.

Pixels are [B, 3, H, W] in 0..1. The colour formulas are torchvision's, whose own transforms draw once for a batch.
"""

import math

import torch
from torch import Tensor, nn

SMALLEST_AREA, WIDEST, JITTER, GREY_SHARE = 0.7, 4 / 3, 0.3, 0.1
CROP_ATTEMPTS = 10


def domainbed(pixels: Tensor) -> Tensor:
    """A random resized crop and flip, colour jitter in an order drawn for the batch, and random greyscale."""
    count = len(pixels)
    pixels = crop(pixels, crop_boxes(count).to(pixels.device))
    amounts = JITTER * (2 * torch.rand(4, count, 1, 1, 1).to(pixels.device) - 1)
    for which in torch.randperm(4).tolist():
        pixels = (brighten, add_contrast, saturate, turn_hue)[which](pixels, amounts[which])
    greyed = (torch.rand(count) < GREY_SHARE).to(pixels.device)
    pixels[greyed] = grey(pixels[greyed]).expand(-1, 3, -1, -1)
    return pixels.contiguous(memory_format=torch.channels_last)


def crop_boxes(count: int) -> Tensor:
    """Affine maps [B, 2, 3] into the image, which spans -1..1. A negative width flips."""
    area = torch.empty(count, CROP_ATTEMPTS).uniform_(SMALLEST_AREA, 1)
    ratio = torch.empty(count, CROP_ATTEMPTS).uniform_(-math.log(WIDEST), math.log(WIDEST)).exp()
    tried = torch.stack([area * ratio, area / ratio], 2).sqrt()
    sides = tried[torch.arange(count), (tried.amax(2) <= 1).int().argmax(1)].clamp(max=1)
    centres = (1 - sides) * (2 * torch.rand(count, 2) - 1)
    sides[:, 0] *= torch.where(torch.rand(count) < 0.5, -1, 1)
    return torch.cat([torch.diag_embed(sides), centres[..., None]], 2)


def crop(pixels: Tensor, boxes: Tensor) -> Tensor:
    grid = nn.functional.affine_grid(boxes, list(pixels.shape), align_corners=False)
    return nn.functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False)


def grey(pixels: Tensor) -> Tensor:
    red, green, blue = pixels.split(1, 1)
    return (0.2989 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def brighten(pixels: Tensor, amount: Tensor) -> Tensor:
    return (pixels * (1 + amount)).clamp_(0, 1)


def add_contrast(pixels: Tensor, amount: Tensor) -> Tensor:
    return pixels.lerp(grey(pixels).mean((2, 3), keepdim=True), -amount).clamp_(0, 1)


def saturate(pixels: Tensor, amount: Tensor) -> Tensor:
    return pixels.lerp(grey(pixels), -amount).clamp_(0, 1)


def turn_hue(pixels: Tensor, turns: Tensor) -> Tensor:
    """Through HSV, with the hue in sixths of a turn."""
    red, green, blue = pixels.split(1, 1)
    value = red.maximum(green).maximum(blue)
    chroma = value - red.minimum(green).minimum(blue)
    scaled = torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = torch.where(value == red, green - blue, scaled).div_(chroma.clamp_min(1e-8)).add_(6 * turns)
    place = hue + torch.tensor([5.0, 3.0, 1.0], device=pixels.device)[:, None, None]
    place.sub_((place / 6).floor_(), alpha=6)
    return torch.addcmul(value, chroma, place.minimum(4 - place).clamp_(0, 1), value=-1)
