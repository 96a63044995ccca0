"""Frozen layers through oneDNN.

torch gives dense layers and a small batch's 1 x 1 convolutions to MKL, which does not use AVX-512 on AMD processors.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class _OneDnn(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.nn.functional.linear and len(args) == 3:
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        if func is torch.conv2d and len(args) == 7 and all(isinstance(each, tuple) for each in args[3:6]):
            inputs, weight, bias, stride, padding, dilation, groups = args
            if inputs.ndim == 4 and weight.shape[2:] == (1, 1):
                return torch.mkldnn_convolution(inputs, weight, bias, padding, stride, dilation, groups)
        return func(*args, **(kwargs or {}))


def through_one_dnn(device: torch.device) -> AbstractContextManager[Any]:
    """For passes with no gradient. With AVX2 alone it gains nothing, and some builds of torch lack the operators."""
    wide = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return _OneDnn() if wide and hasattr(torch.ops.mkldnn, "_linear_pointwise") else nullcontext()
