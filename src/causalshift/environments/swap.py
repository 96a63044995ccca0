"""The counterfactual swap: the same example as it would look under another cue.

    x = M[c] (A[y] + B[c] + e)        x' = M[c'] (M[c]⁻¹ x - B[c] + B[c'])

B is the cue's additive effect. M is a 3 × 3 map of colours for a cue that tints the content and not only what lies
around it; on a backbone's features there is none.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from causalshift.environments.additive import additive_effects

# Past this many stored values, all domains share one B.
MOST_VALUES = 2**25


@dataclass(frozen=True)
class Swap:
    """`shifts` is B [D, C, *shape], and `tints` and `untints` are M and its inverse [D, C, 3, 3]."""

    shifts: Tensor
    tints: Tensor | None = None
    untints: Tensor | None = None

    def __call__(self, inputs: Tensor, domains: Tensor, cues: Tensor, new_cues: Tensor) -> Tensor:
        domains = domains.clamp(max=len(self.shifts) - 1)
        change = (self.shifts[domains, new_cues] - self.shifts[domains, cues]).to(inputs.device)
        if self.tints is None or self.untints is None:
            return inputs + change
        plain = _recolour(self.untints[domains, cues], inputs)
        return _recolour(self.tints[domains, new_cues], plain + change).clamp(0, 1)


def fit_swap(
    inputs: Tensor, labels: np.ndarray, cues: np.ndarray, domains: np.ndarray, sizes: tuple[int, int, int]
) -> Swap:
    """From pixels [n, 3, H, W] or features [n, d] and codes [n]; `sizes` counts classes, cues and domains."""
    if sizes[1] * sizes[2] * inputs[0].numel() > MOST_VALUES:
        domains, sizes = np.zeros_like(domains), (*sizes[:2], 1)
    tints = untints = None
    if inputs.ndim == 4:
        of_class, of_cue = additive_effects(contrast_axes(inputs).numpy(), labels, cues, domains, sizes)
        axes = of_class[labels].mean(0) + of_cue
        tints = colour_maps(torch.from_numpy(axes[domains, cues].mean(0)), torch.from_numpy(axes))
        untints = torch.linalg.inv(tints)
        inputs = _recolour(untints[domains, cues], inputs)
    shifts = additive_effects(inputs.flatten(1).numpy(), labels, cues, domains, sizes)[1]
    return Swap(torch.from_numpy(shifts).unflatten(2, inputs.shape[1:]), tints, untints)


def contrast_axes(pixels: Tensor) -> Tensor:
    """[n, 3]: how each image's colour moves when its brightness moves by one standard deviation."""
    centred = pixels.flatten(2) - pixels.mean((2, 3))[..., None]
    brightness = centred.mean(1, keepdim=True)
    return (centred * brightness).mean(2) / (brightness.square().mean(2) + 1e-8).sqrt()


def colour_maps(usual: Tensor, axes: Tensor) -> Tensor:
    """M [..., 3, 3] takes the `usual` axis [3] to each of `axes` [..., 3], and leaves what is orthogonal to it.

    Where that would flatten or reverse the contrast, and so could not be undone, M is the identity.
    """
    size = usual.square().sum() + 1e-8
    sound = (axes @ usual / size > 0.1)[..., None]
    return torch.eye(3) + ((axes - usual) * sound)[..., None] * usual / size


def _recolour(maps: Tensor, pixels: Tensor) -> Tensor:
    return torch.einsum("bij,bjhw->bihw", maps.to(pixels.device), pixels)
