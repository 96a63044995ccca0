"""Where in an image a classifier found its evidence: Grad-CAM (Selvaraju et al. 2017, arXiv 1610.02391)."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from causalshift.errors import CausalShiftError
from causalshift.networks.backbone import Backbone
from causalshift.networks.trunks import DigitConvNet, SmallCNN

if TYPE_CHECKING:
    from causalshift.networks.model import Model

_BATCH = 8
# The small CNN's first two blocks, and the pixels between the cells of the map that they make.
_SMALL_LAYERS, _SMALL_STRIDE = 6, 4


def grad_cam(model: "Model", backbone: Backbone | None, pixels: Tensor, classes: Tensor | None = None) -> Tensor:
    """Maps [B, H, W] in 0..1 for pixels [B, 3, H, W] in 0..1 and class indices [B], by default the predicted ones.

    With activations A [C, h, w] and the score s = the class's logit minus the mean logit,
        map = relu(Σ_c mean_hw(∂s/∂A_c) A_c), resized to the image and divided by its maximum.
    A is a CNN's last feature map, or the patch tokens that enter a vision transformer's last attention.
    The small CNN flattens its map, so a channel means something else at each position and the mean gradient points
    nowhere. There the gradient is not averaged (HiResCAM); after a global pool the two forms are the same.
    Its A is the second of its three maps: the last is 4 by 4 at 28 px, too coarse to tell strokes from background.
    A network with neither, the MLP, gets the saliency Σ_c |∂s/∂pixels_c|. No evidence for the class gives zeros.
    """
    maps = []
    if model.backbone is not None:
        backbone, model = model.split()
    with _evaluating(model, backbone), torch.inference_mode(False), torch.enable_grad():
        for start in range(0, len(pixels), _BATCH):
            part = slice(start, start + _BATCH)
            maps.append(_maps(model, backbone, pixels[part], None if classes is None else classes[part]))
    return torch.cat(maps) if maps else pixels.new_zeros(0, *pixels.shape[2:])


def _maps(model: "Model", backbone: Backbone | None, pixels: Tensor, classes: Tensor | None) -> Tensor:
    pixels = pixels.detach().clone().requires_grad_()
    seen: dict[str, Tensor] = {}
    with ExitStack() as hooks:
        if backbone is not None:
            _watch(backbone.network, len(pixels), seen, hooks)
        elif isinstance(model.trunk, DigitConvNet):
            _watch(model.trunk.convolutions[-1], len(pixels), seen, hooks)
        elif isinstance(model.trunk, SmallCNN):
            _watch(model.trunk.convolutions[_SMALL_LAYERS - 1], len(pixels), seen, hooks)
            for layer_after in model.trunk.convolutions[_SMALL_LAYERS:]:
                if isinstance(layer_after, nn.GroupNorm):
                    hooks.enter_context(layer_after.register_forward_hook(_fixed_statistics))
        logits = model(pixels if backbone is None else backbone(pixels))
    chosen = logits.argmax(1) if classes is None else torch.as_tensor(classes).to(logits.device, torch.long).clone()
    # Adding the same amount to every logit changes no prediction, so it must change no map.
    score = (logits.gather(1, chosen[:, None])[:, 0] - logits.mean(1)).sum()
    if not seen:
        if backbone is not None:
            raise CausalShiftError(f"The backbone {backbone.description.name} has no feature map for Grad-CAM.")
        heat = torch.autograd.grad(score, pixels)[0].abs().sum(1)
    else:
        layer = seen.get("tokens", seen.get("map"))
        assert layer is not None
        side = pixels.shape[-1] // backbone.patch if backbone is not None and backbone.patch else None
        activations, gradients = _as_grid(layer.detach(), side), _as_grid(torch.autograd.grad(score, layer)[0], side)
        weights = gradients if backbone is None else gradients.mean((2, 3), keepdim=True)
        heat = (weights * activations).sum(1, keepdim=True).relu()
        if backbone is None:
            heat = _on_centres(heat, _SMALL_STRIDE if isinstance(model.trunk, SmallCNN) else 2, pixels.shape[-1])[:, 0]
        else:
            heat = nn.functional.interpolate(heat, pixels.shape[2:], mode="bilinear")[:, 0]
    return heat / heat.amax((1, 2), keepdim=True).clamp_min(1e-30)


def _fixed_statistics(norm: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    """A GroupNorm's output, with the gradient it would have if its mean and variance were constants.

    Through them, scaling A changes nothing, so Σ A ∂s/∂A is about zero and evidence in one place is cancelled by
    noise everywhere else (Ali et al. 2022, arXiv 2202.07304, treat LayerNorm the same way).
    """
    groups = inputs[0].unflatten(1, (norm.num_groups, -1))
    spread = (groups.detach().var((2, 3, 4), correction=0, keepdim=True) + norm.eps).sqrt()
    linear = (groups / spread).flatten(1, 2) * norm.weight[:, None, None]
    return output.detach() + (linear - linear.detach())


def _on_centres(heat: Tensor, stride: int, side: int) -> Tensor:
    """Enlarge [B, 1, h, h] with cell i on pixel i × stride, where padded convolutions centre it.

    Plain resizing would move the map down and right by about half a cell, which is the width of a stroke.
    """
    span = (heat.shape[-1] - 1) * stride + 1
    heat = nn.functional.interpolate(heat, (span, span), mode="bilinear", align_corners=True)
    return nn.functional.pad(heat, (0, side - span, 0, side - span), mode="replicate")


def _watch(network: nn.Module, batch: int, seen: dict[str, Tensor], hooks: ExitStack) -> None:
    """Keep the last spatial output in seen["map"], and the last attention's input, if whole, in seen["tokens"]."""

    def after(module: nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.requires_grad and len(output) == batch:
            square = output.ndim == 4 and output.shape[2] > 1 and output.shape[2] in (output.shape[1], output.shape[3])
            if square or (output.ndim == 3 and output.shape[2] > 1 and math.sqrt(output.shape[1]) in range(2, 256)):
                seen["map"] = output

    def before(module: nn.Module, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        tokens = next(value for value in (*inputs, *keywords.values()) if isinstance(value, Tensor))
        seen.pop("tokens", None)
        # Windowed attention folds its windows into the batch. Such networks pool a map, as a CNN does.
        if tokens.ndim == 3 and len(tokens) == batch and tokens.shape[1] >= 4:
            seen["tokens"] = tokens

    inside: set[nn.Module] = set()
    for module in network.modules():
        if module in inside:
            continue
        hooks.enter_context(module.register_forward_hook(after))
        if "Attention" in type(module).__name__:
            hooks.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
            inside.update(module.modules())


def _as_grid(values: Tensor, side: int | None) -> Tensor:
    """[B, C, h, w] from that shape, from [B, h, w, C], or from tokens [B, extra + h w, C]."""
    if values.ndim == 4:
        return values if values.shape[2] == values.shape[3] else values.permute(0, 3, 1, 2)
    if side is None or side**2 > values.shape[1]:
        side = math.isqrt(values.shape[1])
    return values[:, -(side**2) :].transpose(1, 2).unflatten(2, (side, side))


@contextmanager
def _evaluating(*networks: nn.Module | None) -> Iterator[None]:
    """Evaluation mode, with each module's own mode put back afterwards."""
    modes = {module: module.training for network in networks if network is not None for module in network.modules()}
    try:
        for module in modes:
            module.training = False
        yield
    finally:
        for module, training in modes.items():
            module.training = training
