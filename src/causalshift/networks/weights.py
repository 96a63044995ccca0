"""What image and text backbones share in hashing and writing their weights."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn


def weights_digest(network: nn.Module) -> str:
    weights = hashlib.sha256()
    for name, tensor in sorted(network.state_dict().items()):
        weights.update(name.encode())
        weights.update(tensor.cpu().contiguous().numpy().tobytes())
    return weights.hexdigest()


@contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    """safetensors writes from Rust, and gives a full disk's errno only as text."""
    try:
        yield
    except SafetensorError as error:
        if code := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(code[1]), str(error), str(folder)) from error
        raise


def halve(folder: Path) -> None:
    """Round the matrices and kernels that are stored there to float16, which keeps as many digits as a GPU's TF32."""
    for file in folder.glob("*.safetensors"):
        with safe_open(file, "pt") as stored:
            tensors, about = {name: stored.get_tensor(name).clone() for name in stored.offset_keys()}, stored.metadata()
        for name, value in tensors.items():
            if value.ndim > 1 and value.is_floating_point() and (half := value.half()).isfinite().all():
                tensors[name] = half
        file.write_bytes(save(tensors, about))
