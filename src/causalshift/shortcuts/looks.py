"""A word for what a cue does to the pixels, read from its swap. It needs no image-text model."""

from collections.abc import Collection

import torch
from torch import Tensor

from causalshift.shortcuts.swap import Swap

# A mark has so much of its energy in so small a part of the image.
MOSTLY, SMALL = 0.8, 0.1


def looks(swap: Swap, values: int, contradicted: Collection[int]) -> list[str]:
    """For a cue with so many `values`: a word for each domain, or one for all where they share their effects.

    A turn is measured only in the `contradicted` domains, where some examples contradict the cue. Elsewhere it stays in
    the shifts, and reads as a texture.
    """
    words = []
    for own in torch.arange(len(swap.shifts)).split(values):
        if swap.turns is not None and swap.turns[own].any():
            words.append("tilt")
        elif swap.moves is not None and swap.moves[own].any():
            words.append("position")
        else:
            words.append(_of_shifts(swap.shifts[own] - swap.shifts[own].mean(0)))
    if "tilt" in words:
        return ["tilt" if word == "texture" and at not in contradicted else word for at, word in enumerate(words)]
    return words


def _of_shifts(shifts: Tensor) -> str:
    """From centred effects [values, 3, H, W]."""
    energy = shifts.square().mean((0, 1)).flatten()
    if energy.topk(max(int(SMALL * len(energy)), 1)).values.sum() > MOSTLY * energy.sum():
        return "mark"
    grey = shifts.mean(1)
    if grey.square().mean() < 0.5 * energy.mean():
        return "colour"
    return "brightness" if grey.mean((1, 2)).square().mean() > 0.5 * grey.square().mean() else "texture"
