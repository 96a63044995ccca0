"""Run a frozen backbone quickly, and so that an image's features do not depend on its neighbours."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from causalshift.networks import int8
from causalshift.networks.backbone import Backbone
from causalshift.networks.folding import foldable_pairs, folded_weights
from causalshift.networks.full_precision import full_precision
from causalshift.networks.tensors import to_tensor

# The names of a convolution and of the BatchNorm after it.
_Pairs = list[tuple[str, str]]
_known_pairs: WeakKeyDictionary[Backbone, _Pairs] = WeakKeyDictionary()
_known_in_int8: WeakKeyDictionary[Backbone, Backbone] = WeakKeyDictionary()


class _OneDnnLinear(TorchFunctionMode):
    """Sends dense layers to oneDNN. torch gives them to MKL, which runs at under half the speed on AMD processors."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.nn.functional.linear and len(args) == 3:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


class _PackedConvolution(nn.Module):
    """A convolution with its BatchNorm folded in. torch would bring the weights into oneDNN's layout at every call."""

    def __init__(self, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        weight, self.bias = folded_weights(convolution, norm)
        self.weight = weight.contiguous(memory_format=torch.channels_last)
        self.geometry = convolution.padding, convolution.stride, convolution.dilation, convolution.groups

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.weight.is_mkldnn:  # the best layout depends on the inputs' shape
            self.weight = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self.geometry, inputs.shape)
        return torch.ops.mkldnn._convolution_pointwise(inputs, self.weight, self.bias, *self.geometry, "none", [], "")


def has_one_dnn() -> bool:
    """Its operators are private to torch, and some builds lack them."""
    return hasattr(torch.ops.mkldnn, "_linear_pointwise")


def best_device() -> torch.device:
    """CUDA when there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def batch_size(backbone: Backbone, folded: bool = False) -> int:
    """Images a forward pass: on a CPU, few enough for the activations to stay in its cache.

    A large batch also spreads the cost of reordering the weights, which a folded network pays only once.
    """
    at_224, most = (4 if folded else 8, 64) if backbone.mean.device.type == "cpu" else (64, 512)
    return min(max(at_224 * 224**2 // backbone.size**2, 1), most)


def extract_features(backbone: Backbone, images: Any) -> np.ndarray:
    """Features float32 [n, width] of uint8 images [n, size, size, 3], on the backbone's device.

    Kernels add up in an order that depends on the batch's shape, so a short batch is padded to the full size.
    """
    device = backbone.mean.device
    one_dnn = device.type == "cpu" and has_one_dnn()
    with full_precision(device):
        pairs = _pairs_to_fold(backbone) if one_dnn else []
    integers = one_dnn and backbone.description.int8 and int8.available()
    batch = 1 if integers and pairs else batch_size(backbone, bool(pairs) or integers)
    features = np.empty((len(images), backbone.width), np.float32)
    with torch.inference_mode(), full_precision(device), _OneDnnLinear() if one_dnn else nullcontext():
        if integers:
            network = _in_int8(backbone, pairs)
        else:  # folded afresh at each call, since the backbone may have been tuned in between
            network = _twin(backbone, pairs) if pairs or backbone.training else backbone
        for start in range(0, len(images), batch):
            part = images[start : start + batch]
            padded = np.pad(part, [(0, batch - len(part)), (0, 0), (0, 0), (0, 0)])
            features[start : start + batch] = network(to_tensor(padded).to(device))[: len(part)].cpu().numpy()
    return features


def _twin(backbone: Backbone, pairs: _Pairs) -> Backbone:
    """A copy in evaluation mode, with these pairs folded, that shares all other weights."""
    twin = copy.deepcopy(backbone, {id(each): each for each in (*backbone.parameters(), *backbone.buffers())})
    modules: dict[str, Any] = dict(twin.named_modules())
    for convolution, norm in pairs:
        twin.set_submodule(convolution, _PackedConvolution(modules[convolution], modules[norm]))
        twin.set_submodule(norm, nn.Identity())
    return twin.eval()


def _in_int8(backbone: Backbone, pairs: _Pairs) -> Backbone:
    """A twin whose dense layers and folded convolutions are in 8 bits, but for grouped ones and the narrow first."""
    if backbone not in _known_in_int8:
        plain, twin = _twin(backbone, []), _twin(backbone, pairs)
        seen = int8.watch(plain, lambda: plain(to_tensor(int8.drawn_pictures(backbone.size))))
        modules: dict[str, Any] = dict(plain.named_modules())
        for name, norm in pairs:
            if (layer := modules[name]).groups == 1 and layer.in_channels >= int8.LEAST_CHANNELS:
                twin.set_submodule(name, int8.Int8Convolution(layer, *folded_weights(layer, modules[norm]), seen[name]))
        for name in seen:
            if isinstance(modules[name], nn.Linear):
                twin.set_submodule(name, int8.Int8Linear(modules[name], seen[name]))
        _known_in_int8[backbone] = twin
    return _known_in_int8[backbone]


def _pairs_to_fold(backbone: Backbone) -> _Pairs:
    if backbone not in _known_pairs:
        has_norms = any(type(module) is nn.BatchNorm2d for module in backbone.modules())
        _known_pairs[backbone] = _find_pairs(_twin(backbone, [])) if has_norms else []
    return _known_pairs[backbone]


def _find_pairs(backbone: Backbone) -> _Pairs:
    """All or none: a network may use a convolution's output twice, or reach into its layers, and only a trial shows."""
    noise = np.random.default_rng(0).integers(0, 256, (1, backbone.size, backbone.size, 3), np.uint8)
    plain = cache(lambda: backbone(to_tensor(noise)))
    names = {module: name for name, module in backbone.named_modules()}
    pairs = [
        (names[convolution], names[norm])
        for convolution, norm in foldable_pairs(backbone, plain)
        if convolution.padding_mode == "zeros" and not isinstance(convolution.padding, str)
    ]
    with torch.inference_mode():
        try:
            folded = _twin(backbone, pairs)(to_tensor(noise))
        except (AttributeError, RuntimeError):
            return []
    return pairs if (folded - plain()).norm() <= 1e-4 * plain().norm() else []
