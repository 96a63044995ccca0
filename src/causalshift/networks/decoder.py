"""p(X | Z): from latents back to what the trunk was given."""

import math

from torch import Tensor, nn


class Decoder(nn.Module):
    """An MLP from latents [B, m] to pixels [B, 3, H, W] in 0..1, or to standardised features [B, width]."""

    def __init__(self, latents: int, shape: tuple[int, ...], hidden: int) -> None:
        super().__init__()
        self.shape = shape
        self.draws_pixels = len(shape) == 3
        self.layers = nn.Sequential(nn.Linear(latents, hidden), nn.ReLU(), nn.Linear(hidden, math.prod(shape)))

    def forward(self, latents: Tensor) -> Tensor:
        output = self.layers(latents).unflatten(1, self.shape)
        return output.sigmoid() if self.draws_pixels else output
