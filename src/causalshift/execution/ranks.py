"""Start the processes of one fit, as a launcher would."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import torch
from torch import distributed, multiprocessing

from causalshift.errors import CausalShiftError
from causalshift.execution.pool import can_fork
from causalshift.execution.runtime import Runtime


def on_ranks(work: Callable[[], object], runtime: Runtime) -> None:
    """Run `work` in `run.ranks` processes of this machine, and wait for them."""
    from pytorch_lightning.plugins.environments import LightningEnvironment

    fork, ranks = can_fork(runtime.device), runtime.run.ranks
    with tempfile.TemporaryDirectory() as folder:
        said = Path(folder, "error")
        arguments = (
            work if fork else cloudpickle.dumps(work),
            ranks,
            LightningEnvironment().main_port,
            runtime.setup,
            said,
            runtime.device,
        )
        try:
            multiprocessing.start_processes(_rank_main, arguments, ranks, start_method="fork" if fork else "spawn")
        except multiprocessing.ProcessExitedException as error:
            cause = f"A rank of a fit was killed, perhaps for want of memory: {error}."
            raise CausalShiftError(said.read_text(encoding="utf-8") if said.exists() else cause) from error


def _rank_main(number: int, work: Any, ranks: int, port: int, setup: Any, said: Path, device: str) -> None:
    place = {"LOCAL_RANK": number, "NODE_RANK": 0, "WORLD_SIZE": ranks, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    os.environ.update({name: str(value) for name, value in place.items()})
    if sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(1)
    if device == "cuda":
        # A fit builds its model and loads its checkpoint before Lightning starts, and all would use the first GPU.
        torch.cuda.set_device(number)
    if setup:
        setup()
    try:
        (cloudpickle.loads(work) if isinstance(work, bytes) else work)()
    except CausalShiftError as error:
        scratch = said.with_name(str(number))
        scratch.write_text(str(error), encoding="utf-8")
        os.replace(scratch, said)
        sys.exit(1)
    if distributed.is_initialized():
        distributed.destroy_process_group()
