"""Which precision a fit's trunk runs in. Weights, losses and penalties stay in float32."""

from functools import cache

import torch

from causalshift.execution.runtime import Runtime


@cache
def has_fast_bfloat16(device: str) -> bool:
    """Whether the hardware has instructions for it. Emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def uses_bfloat16(setting: str, runtime: Runtime, large: bool) -> bool:
    """`auto` takes it where it is fast, on a GPU or for a `large` network. A small one would only pay for the casts."""
    if setting != "auto" or not (large or runtime.device == "cuda"):
        return setting == "bfloat16"
    return has_fast_bfloat16(runtime.device) if runtime.fast_bfloat16 is None else runtime.fast_bfloat16
