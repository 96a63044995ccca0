"""Everything that changes during a fit, and the checkpoint file that holds it."""

import copy
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn

from causalshift.causal.modules import CausalModules
from causalshift.files import atomic_file
from causalshift.networks.model import Model, save_tensors
from causalshift.networks.trunks import FrozenFeatures
from causalshift.objectives.registry import objective_options, objective_type
from causalshift.training.fit import Fit

FORMAT = 1
CALIBRATION_ROWS = 20_000


def seed_torch(device: torch.device, *numbers: int) -> None:
    """Seed torch from a fit's seed and a place in it. Seeding at every step is what makes resuming exact."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


class FitState(nn.Module):
    """The networks, objective and optimiser of a fit's last phase, with its checks so far and its best checkpoint."""

    def __init__(self, fit: Fit, group_sizes: Tensor) -> None:
        super().__init__()
        self.phase, train, source = fit.plan.phases[-1], fit.plan.train, fit.source
        seed_torch(fit.device, fit.seed, 0)
        self.model = Model(source.spec(fit.params.backbone, fit.plan.network))
        if isinstance(self.model.trunk, FrozenFeatures):
            self.model.trunk.calibrate(source.inputs[source.train[:: 1 + len(source.train) // CALIBRATION_ROWS]])
        self.causal = CausalModules(self.model, self.phase.modules) if self.phase.modules.encoder else None
        planned = self.phase.objective
        self.objective = objective_type(planned.name)(objective_options(planned.name, planned.options), group_sizes)
        self.average = copy.deepcopy(self.model).requires_grad_(False) if train.average else None
        self.to(fit.device)

        graph = list(self.graph.parameters()) if self.graph else []
        own = {*self.model.parameters(), *graph}
        groups: list[dict[str, Any]] = [
            {"params": list(self.model.parameters()), "weight_decay": train.weight_decay},
            {"params": [weight for weight in self.parameters() if weight.requires_grad and weight not in own]},
            {"params": graph, "lr": self.graph.options.learning_rate if self.graph else 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=train.learning_rate, weight_decay=0.0, fused=True)

        self.step = 0
        self.checks: list[dict[str, Any]] = []
        self.correct = torch.zeros(0, len(source.val), dtype=torch.bool)
        self.chosen: dict[str, Any] | None = None
        self.best: dict[str, Tensor] = {}

    @property
    def graph(self) -> Any:
        return self.causal.graph if self.causal else None

    @property
    def judged(self) -> Model:
        """The model that is validated and kept: the average, where there is one."""
        return self.average or self.model

    @torch.no_grad()
    def update_average(self, decay: float) -> None:
        """Weights and BatchNorm's statistics move together. The window starts short, to forget the random start."""
        if self.average is None:
            return
        decay = min(decay, self.step / (self.step + 9))
        for (name, mean), value in zip(
            self.average.state_dict().items(), self.model.state_dict().values(), strict=True
        ):
            if value.is_floating_point() and name != "blanket":
                mean.lerp_(value, 1 - decay)
            else:
                mean.copy_(value)

    def keep_as_best(self, check: dict[str, Any]) -> None:
        kept = _prefixed("model.", self.judged.state_dict())
        kept |= _prefixed("causal.", self.causal.state_dict() if self.causal else {})
        self.chosen, self.best = check, {name: value.detach().clone() for name, value in kept.items()}

    def restore_best(self) -> None:
        """Put the chosen checkpoint into `judged` and `causal`. Training cannot go on after this."""
        self.judged.load_state_dict(_under("model.", self.best))
        if self.causal:
            self.causal.load_state_dict(_under("causal.", self.best))

    def save(self, path: Path) -> None:
        tensors = self.state_dict() | _prefixed("best.", self.best) | {"correct": self.correct}
        for name, weight in self.named_parameters():
            tensors |= _prefixed(f"adam.{name}/", self.optimizer.state.get(weight, {}))
        record = {"format": FORMAT, "step": self.step, "checks": self.checks, "chosen": self.chosen}
        with atomic_file(path) as scratch:
            save_tensors(tensors, scratch, {"record": json.dumps(record | {"loss": self._loss()})})

    def load(self, path: Path) -> None:
        """Resume this phase or go on from the one before. Under a new loss, earlier checkpoints cannot be chosen."""
        with safe_open(path, "pt", device=str(self.model.blanket.device)) as stored:
            record = json.loads(stored.metadata()["record"])
            tensors = {name: stored.get_tensor(name).clone() for name in stored.offset_keys()}
        self.step, self.checks, self.correct = record["step"], record["checks"], tensors["correct"].cpu()
        if record["loss"] == self._loss():
            self.chosen, self.best = record["chosen"], _under("best.", tensors)
        if record["loss"]["objective"] != self._loss()["objective"]:
            # Adam's moments have the scale of the old objective.
            tensors = {name: value for name, value in tensors.items() if not name.startswith(("objective.", "adam."))}
        self.load_state_dict(tensors, strict=False)
        for name, weight in self.named_parameters():
            if moments := _under(f"adam.{name}/", tensors):
                self.optimizer.state[weight] = moments

    def _loss(self) -> dict[str, Any]:
        return self.phase.model_dump(mode="json", include={"objective", "modules"})


def _prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: value for name, value in tensors.items()}


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
