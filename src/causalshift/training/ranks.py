"""One fit on several processes, under Lightning's DDP.

Each rank runs the heavy part of the network on its share of a batch, and the features are gathered. The loss is then
the whole batch's on every rank. Group weights, penalties, BatchNorm and multipliers are not sums over examples, so
averaging each rank's own would train something else; this way they agree without being sent.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import torch
from torch import Tensor, distributed, multiprocessing

from causalshift.errors import CausalShiftError
from causalshift.execution.pool import can_fork
from causalshift.training.state import seed_torch


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def shared(function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """`function(inputs)` [B, ...], of which this rank computes a part. After DDP's mean its gradient is the whole's."""
    if not distributed.is_initialized():
        return function(inputs)
    ranks = distributed.get_world_size()
    each = -(-len(inputs) // ranks)
    # Dropout inside draws as many numbers as this rank's share has tokens. What follows must draw alike on all.
    with torch.random.fork_rng([inputs.device] if inputs.is_cuda else []):
        seed_torch(inputs.device, torch.initial_seed(), rank())
        own = function(inputs[torch.arange(rank() * each, (rank() + 1) * each) % len(inputs)]).float().contiguous()
    parts = [torch.empty_like(own) for _ in range(ranks)]
    distributed.all_gather(parts, own.detach())
    parts[rank()] = own.detach() + ranks * (own - own.detach())
    return torch.cat(parts)[: len(inputs)]


def on_ranks(work: Callable[[], object], ranks: int, device: str, plugins: tuple[str, ...]) -> None:
    """Run `work` in so many processes of this machine, set up as a launcher would, and wait for them."""
    from pytorch_lightning.plugins.environments import LightningEnvironment

    fork = can_fork(device)
    with tempfile.TemporaryDirectory() as folder:
        said = Path(folder, "error")
        arguments = (work if fork else cloudpickle.dumps(work), ranks, LightningEnvironment().main_port, plugins, said)
        try:
            multiprocessing.start_processes(_rank_main, arguments, ranks, start_method="fork" if fork else "spawn")
        except multiprocessing.ProcessExitedException as error:
            cause = f"A rank of a fit was killed, perhaps for want of memory: {error}."
            raise CausalShiftError(said.read_text(encoding="utf-8") if said.exists() else cause) from error


def _rank_main(number: int, work: Any, ranks: int, port: int, plugins: tuple[str, ...], said: Path) -> None:
    from causalshift.objectives.registry import load_plugins

    place = {"LOCAL_RANK": number, "NODE_RANK": 0, "WORLD_SIZE": ranks, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    os.environ.update({name: str(value) for name, value in place.items()})
    if sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(1)
    load_plugins(plugins)
    try:
        (cloudpickle.loads(work) if isinstance(work, bytes) else work)()
    except CausalShiftError as error:
        scratch = said.with_name(str(number))
        scratch.write_text(str(error), encoding="utf-8")
        os.replace(scratch, said)
        sys.exit(1)
    if distributed.is_initialized():
        distributed.destroy_process_group()
