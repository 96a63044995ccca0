"""Bring a step's inputs to its device. For a GPU, the next step's are read meanwhile, into pinned memory."""

from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor

from causalshift.inputs.source import Inputs
from causalshift.networks.tensors import scaled


class Feeder:
    """Pixels travel as bytes, and are scaled on the device."""

    def __init__(self, inputs: Inputs, device: torch.device) -> None:
        self.inputs, self.device = inputs, device
        self.reads_ahead = device.type == "cuda"
        self._reader = ThreadPoolExecutor(1)
        self._next: tuple[Tensor, Future[Tensor]] | None = None

    def __call__(self, rows: Tensor) -> Tensor:
        ready, self._next = self._next, None
        values = ready[1].result() if ready and torch.equal(ready[0], rows) else self._read(rows)
        return scaled(values.to(self.device, non_blocking=True))

    def expect(self, rows: Tensor) -> None:
        self._next = rows, self._reader.submit(self._read, rows)

    def _read(self, rows: Tensor) -> Tensor:
        values = self.inputs.stored(rows)
        if self.device.type != "cuda":
            return values
        with torch.cuda.device(self.device):  # a new thread would take the first GPU, whatever its rank
            return values.pin_memory()
