"""The counterfactual swap: the same example as it would look under another cue.

    x = G[c] (A[y] + B[c] + e)        x' = G[c'] (G[c]⁻¹ x - B[c] + B[c'])

B is what the cue adds. G is what it does to the content itself: a 3 × 3 map of colours, a move by whole pixels, and
a turn. On a backbone's features there is no G. Here a cue is a pair of domain and cue, numbered domain × C + cue.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from causalshift.factors.denoising import denoised
from causalshift.factors.independent import within_classes
from causalshift.mitigate.additive import additive_effects, indicator
from causalshift.shortcuts.pose import angles, centres, move, turn

# Past this many stored values, all domains share one B.
MOST_VALUES = 2**25
# A turn must explain so much of how angles differ within classes, and undoing it must shrink the residuals by so much.
MIN_EXPLAINED, MIN_TIGHTER = 0.5, 0.02
# From values [n, ...] to each row's effect of its class [n, d], and each cue's [D C, d].
Effects = Callable[[Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Swap:
    """`shifts` is B [D C, *shape]. G is `tints` [D C, 3, 3], `moves` [D C, 2], down and across, and `turns` [D C]."""

    shifts: Tensor
    tints: Tensor | None = None
    moves: Tensor | None = None
    turns: Tensor | None = None

    def __call__(self, inputs: Tensor, cues: Tensor, new_cues: Tensor) -> Tensor:
        cues, new_cues = cues % len(self.shifts), new_cues % len(self.shifts)
        if self.tints is not None:
            inputs = _recolour(torch.linalg.inv(self.tints[cues]), inputs)
        if self.moves is not None:
            inputs = move(inputs, -self.moves[cues])
        change = (self.shifts[new_cues] - self.shifts[cues]).to(inputs.device)
        if self.turns is not None:  # in one go, since each turn blurs
            inputs, change = turn(inputs, self.turns[new_cues] - self.turns[cues]), turn(change, self.turns[new_cues])
        swapped = inputs + change
        if self.moves is not None:
            swapped = move(swapped, self.moves[new_cues])
        return swapped if self.tints is None else _recolour(self.tints[new_cues], swapped).clamp(0, 1)


def fit_swap(
    inputs: Tensor, labels: np.ndarray, cues: np.ndarray, domains: np.ndarray, sizes: tuple[int, int, int]
) -> Swap:
    """From pixels [n, 3, H, W] or features [n, d] and codes [n]; `sizes` counts classes, cues and domains."""
    if sizes[1] * sizes[2] * inputs[0].numel() > MOST_VALUES:
        domains, sizes = np.zeros_like(domains), (*sizes[:2], 1)
    pairs = torch.from_numpy(domains * sizes[1] + cues)

    def effects(values: Tensor) -> tuple[Tensor, Tensor]:
        of_class, of_cue = additive_effects(values.flatten(1).numpy(), labels, cues, domains, sizes)
        return torch.from_numpy(of_class)[labels], torch.from_numpy(of_cue).flatten(0, 1)

    def centred(of_cue: Tensor) -> Tensor:
        return of_cue - of_cue[pairs].mean(0)

    if inputs.ndim != 4:
        return Swap(effects(inputs)[1])
    of_class, of_cue = effects(contrast_axes(inputs))
    axes = of_class.mean(0) + of_cue
    tints = colour_maps(axes[pairs].mean(0), axes)
    plain = _recolour(torch.linalg.inv(tints)[pairs], inputs)

    moves = centred(effects(centres(inputs))[1]).round().long()
    # A mark in a corner shifts an image's centre and moves nothing. A true move, undone, tightens the classes.
    tighter = _spread(plain, labels) - _spread(move(plain, -moves[pairs]), labels)
    moves *= torch.from_numpy(np.bincount(domains, tighter, sizes[2]) > 0).repeat_interleave(sizes[1])[:, None]
    plain = move(plain, -moves[pairs])

    turns = _turns(plain, labels, pairs.numpy(), domains, sizes[2], effects)
    plain = turn(plain, -turns[pairs]) if turns.any() else plain

    of_class, shifts = effects(plain)
    residuals = plain - of_class.add_(shifts[pairs]).view(plain.shape)
    # The same fit on pure noise shows how much of it each effect carries.
    noise = centred(effects(torch.randn(len(plain), 64, generator=torch.Generator().manual_seed(0)))[1]).var(1)
    shifts = centred(shifts).unflatten(1, plain.shape[1:])
    shifts = torch.from_numpy(denoised(shifts.numpy(), noise.numpy(), residuals.numpy()))
    return Swap(shifts, tints, moves if moves.any() else None, turns if turns.any() else None)


def _turns(
    pixels: Tensor, labels: np.ndarray, pairs: np.ndarray, domains: np.ndarray, count: int, effects: Effects
) -> Tensor:
    """[D C] for `count` domains. They are zero where the content stays upright, even if stripes behind it turn."""
    measured, brightness = angles(pixels, torch.from_numpy(labels)), pixels.mean(1, keepdim=True)
    turns = effects(measured[:, None])[1][:, 0]
    turns = turns - turns[pairs].mean()
    # Only the rows that have an unusual cue for their class tell a turn from none.
    cells = np.unique(pairs * (labels.max() + 1) + labels, return_inverse=True)[1]
    weights = 1 / np.bincount(cells)[cells]

    def left(values: Tensor) -> np.ndarray:
        of_class, of_cue = effects(values)
        squares = (values.flatten(1) - of_class - of_cue[pairs]).square().sum(1).numpy()
        return np.bincount(domains, weights * squares, count)

    within = np.bincount(domains, weights * np.square(within_classes(measured.numpy(), labels)), count)
    real = left(measured[:, None]) < (1 - MIN_EXPLAINED) * within
    if real.any():
        real &= left(turn(brightness, -turns[pairs], "nearest")) < (1 - MIN_TIGHTER) * left(brightness)
    return turns * torch.from_numpy(real).repeat_interleave(len(turns) // len(real))


def _spread(pixels: Tensor, labels: np.ndarray) -> np.ndarray:
    """Each image's squared distance in brightness from its class's mean."""
    values, members = pixels.mean(1).flatten(1).numpy(), indicator(labels, int(labels.max()) + 1)
    return np.square(values - (members.T @ values)[labels] / np.bincount(labels)[labels, None]).sum(1)


def contrast_axes(pixels: Tensor) -> Tensor:
    """[n, 3]: how each image's colour moves when its brightness moves by one standard deviation."""
    centred = pixels.flatten(2) - pixels.mean((2, 3))[..., None]
    brightness = centred.mean(1, keepdim=True)
    return (centred * brightness).mean(2) / (brightness.square().mean(2) + 1e-8).sqrt()


def colour_maps(usual: Tensor, axes: Tensor) -> Tensor:
    """Maps [..., 3, 3] that take the `usual` axis [3] to each of `axes` [..., 3], and leave what is orthogonal to it.

    Where that would flatten or reverse the contrast, and so could not be undone, the map is the identity.
    """
    size = usual.square().sum() + 1e-8
    sound = (axes @ usual / size > 0.1)[..., None]
    return torch.eye(3) + ((axes - usual) * sound)[..., None] * usual / size


def _recolour(maps: Tensor, pixels: Tensor) -> Tensor:
    return torch.einsum("bij,bjhw->bihw", maps.to(pixels.device), pixels)
