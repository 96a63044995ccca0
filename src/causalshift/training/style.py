"""An intervention on the domain: an image takes some of another's style, and keeps its shapes.

The amplitudes of a Fourier transform carry colour and texture, and its phases the outlines (Xu et al. 2021).
"""

import torch
from torch import Tensor


def mix_amplitudes(pixels: Tensor, donors: Tensor, amounts: Tensor) -> Tensor:
    """Pixels [B, 3, H, W] in 0..1 with `amounts` [B] of the donors' amplitudes."""
    own, theirs = torch.fft.rfft2(pixels), torch.fft.rfft2(donors)
    amplitudes = own.abs().lerp(theirs.abs(), amounts[:, None, None, None])
    return torch.fft.irfft2(torch.polar(amplitudes, own.angle()), pixels.shape[2:]).clamp(0, 1)


def restyled(pixels: Tensor, domains: Tensor, places: Tensor) -> Tensor:
    """Those at some `places` of a batch, each with a random part of the style of one from another domain, if any is."""
    elsewhere = domains[places, None] != domains
    donors = (torch.rand(elsewhere.shape) + elsewhere).argmax(1)
    return mix_amplitudes(pixels[places], pixels[donors], torch.rand(len(places)).to(pixels.device))
