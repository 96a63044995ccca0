"""Float32 arithmetic that keeps all its digits, whatever the calling program has asked of torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """TF32 convolutions, CUDA's default, keep only three digits.

    `cudnn.flags` is of no use: it reads `allow_tf32`, which raises once a program has set `fp32_precision`.
    """
    backends: Any = torch.backends
    on_cuda = device.type == "cuda"
    kernels = (backends.cudnn.conv, backends.cuda.matmul) if on_cuda else (backends.mkldnn.conv, backends.mkldnn.matmul)
    flags = {"enabled": True, "benchmark": False, "deterministic": True} if on_cuda else {}
    with ExitStack() as undo:
        for kernel in kernels:
            if kernel.fp32_precision not in ("ieee", "none"):
                undo.callback(_restore, kernel, kernel.fp32_precision)
                kernel.fp32_precision = "ieee"
        for flag, value in flags.items():
            undo.callback(setattr, backends.cudnn, flag, getattr(backends.cudnn, flag))
            setattr(backends.cudnn, flag, value)
        yield


def _restore(kernel: Any, precision: str) -> None:
    """A precision that came from a wider setting goes on following it."""
    kernel.fp32_precision = "none"
    if kernel.fp32_precision != precision:
        kernel.fp32_precision = precision
