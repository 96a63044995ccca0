"""3 × 3 convolutions by Winograd's F(4 × 4, 3 × 3) (Lavin and Gray 2016), which needs a quarter of the products.

An output tile is Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A. oneDNN convolves directly on x86, near the processor's limit, so fewer
products are the only way to be faster in float32. Results differ from its own by about 2e-6 of their size.
"""

from typing import Any

import torch
from torch import Tensor, nn

TILE, SEEN = 4, 6
# Values of a piece's transformed input, so that it stays in the cache.
PIECE = 2**18
# With fewer, the transforms cost more than they save.
LEAST_CHANNELS = 64
_BT = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_G = torch.tensor([[6.0, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_AT = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
# Each acts on both sides of a flattened tile at once.
_INPUT, _WEIGHT, _OUTPUT = (torch.kron(each, each) for each in (_BT, _G, _AT))


def pays(convolution: nn.Conv2d, inputs: Tensor) -> bool:
    """Whether it applies and is faster, which was measured with AVX2 alone. The weights' transform needs a batch."""
    geometry = convolution.kernel_size, convolution.stride, convolution.padding, convolution.dilation
    if geometry != ((3, 3), (1, 1), (1, 1), (1, 1)) or convolution.groups > 1 or convolution.padding_mode != "zeros":
        return False
    if not inputs.is_cpu or torch.is_autocast_enabled("cpu") or torch.backends.cpu.get_cpu_capability() != "AVX2":
        return False
    channels = min(convolution.in_channels, convolution.out_channels)
    return channels >= LEAST_CHANNELS and inputs[:, 0].numel() >= 2 * channels and min(inputs.shape[2:]) > SEEN


def transformed(weight: Tensor) -> Tensor:
    """[36, in, out] from [out, in, 3, 3]."""
    return (_WEIGHT @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, *weight.shape[:2]).mT


def convolve(inputs: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    """[B, out, H, W], channels last, from inputs [B, in, H, W] and `transformed` weights. It has no gradient."""
    count, _, height, width = inputs.shape
    rows, columns = -(-height // TILE), -(-width // TILE)
    outputs = inputs.new_empty(count, rows, TILE, columns, TILE, weights.shape[2])
    for piece, target in zip(inputs.split(size := _piece(inputs)), outputs.split(size), strict=True):
        products = torch.bmm(_tiles(piece, _INPUT, SEEN), weights)
        if bias is not None:
            products[SEEN + 1] += bias  # the one product that every output of a tile takes whole
        target.copy_(
            (_OUTPUT @ products.flatten(1)).view(TILE, TILE, len(piece), rows, columns, -1).permute(2, 3, 0, 4, 1, 5)
        )
    whole = outputs.view(count, rows * TILE, columns * TILE, -1)
    return (
        whole[:, :height, :width].contiguous().permute(0, 3, 1, 2).detach()
    )  # autograd forbids changing a view in place


def _piece(inputs: Tensor) -> int:
    """Images at a time. Each piece reads all the weights, so it has at least as many tiles as there are channels."""
    _, channels, height, width = inputs.shape
    return -(-max(PIECE // (SEEN**2 * channels), channels) * TILE**2 // (height * width))


def _tiles(maps: Tensor, transform: Tensor, side: int) -> Tensor:
    """[36, tiles, C]: the transform of each square of that side around an output tile."""
    edge, (height, width) = (side - TILE) // 2, maps.shape[2:]
    margins = 0, 0, edge, edge + -width % TILE, edge, edge + -height % TILE
    squares = maps.permute(0, 2, 3, 1)
    squares = (
        (nn.functional.pad(squares, margins) if any(margins) else squares).unfold(1, side, TILE).unfold(2, side, TILE)
    )
    return (transform @ squares.permute(4, 5, 0, 1, 2, 3).reshape(side**2, -1)).view(SEEN**2, -1, maps.shape[1])


class Winograd(torch.autograd.Function):
    """`apply(inputs, weight, bias)` is `conv2d` with a padding of 1."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return convolve(inputs, transformed(weight), bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), wanted = context.saved_tensors, context.needs_input_grad
        for_inputs = convolve(gradient, transformed(weight.flip(2, 3)).mT, None) if wanted[0] else None
        for_bias = gradient.sum((0, 2, 3)) if wanted[2] else None
        if not wanted[1]:
            return for_inputs, None, for_bias
        total = inputs.new_zeros(SEEN**2, *weight.shape[:2])
        for piece, own in zip(inputs.split(size := _piece(inputs)), gradient.split(size), strict=True):
            total.baddbmm_(_tiles(own, _OUTPUT.T, TILE).mT, _tiles(piece, _INPUT, SEEN))
        for_weight = (_WEIGHT.T @ total.flatten(1)).view(3, 3, *weight.shape[:2]).permute(2, 3, 0, 1)
        return for_inputs, for_weight, for_bias


class Convolution(nn.Conv2d):
    """One that uses the method where it pays."""

    def forward(self, inputs: Tensor) -> Tensor:
        return Winograd.apply(inputs, self.weight, self.bias) if pays(self, inputs) else super().forward(inputs)
