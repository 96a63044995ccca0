"""A fit's steps under Lightning, on a GPU or on several ranks."""

import logging
import os
import warnings
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor


class Steps(pl.LightningModule):
    """A `FitModule` as Lightning takes it. Its "batches" are step numbers."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.module.state.optimizer

    def training_step(self, step: int) -> Tensor:
        return self.module.training_step(step)

    def on_train_batch_end(self, outputs: Any, step: int, _: int) -> None:
        self.module.after_step(step, outputs["loss"])


def run_steps(module: Any, steps: range, processes: int) -> None:
    if not torch.cuda.device_count():
        # Lightning sets it, and the optimiser then looks for NVIDIA's library on the disk at every step.
        os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|torch.nn.parallel")
        # Left to itself, Lightning would take a Slurm allocation for the ranks of one fit.
        trainer = pl.Trainer(
            accelerator=module.fit.device.type,
            devices=processes,
            strategy=DDPStrategy(find_unused_parameters=True, broadcast_buffers=False) if processes > 1 else "auto",
            max_epochs=1,
            barebones=True,
            plugins=[LightningEnvironment()],
        )
        trainer.fit(Steps(module), steps)
