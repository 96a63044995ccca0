"""Start the processes of one fit, as a launcher would."""

import os
import sys
import tempfile
from collections.abc import Callable
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import cloudpickle
import torch
from torch import distributed, multiprocessing

from causalshift.errors import CausalShiftError, machine_fault
from causalshift.execution.interrupts import interrupts_held, release_interrupts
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
        if not fork:
            resource_tracker.ensure_running()  # its start would release the interrupts
        with interrupts_held():
            method = "fork" if fork else "spawn"
            started = multiprocessing.start_processes(_rank_main, arguments, ranks, join=False, start_method=method)
        try:
            while not started.join():
                pass
        except multiprocessing.ProcessExitedException as error:
            cause = f"A rank of a fit was killed, perhaps for want of memory: {error}."
            raise CausalShiftError(said.read_text(encoding="utf-8") if said.exists() else cause) from error
        finally:
            for process in started.processes:
                process.kill()


def _rank_main(number: int, work: Any, ranks: int, port: int, setup: Any, said: Path, device: str) -> None:
    release_interrupts()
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
    except Exception as error:
        if not (fault := machine_fault(error)) and not isinstance(error, CausalShiftError):
            raise
        scratch = said.with_name(str(number))
        scratch.write_text(fault or str(error), encoding="utf-8")
        os.replace(scratch, said)
        sys.exit(1)
    if distributed.is_initialized():
        distributed.destroy_process_group()
