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
from causalshift.networks.backbone import load_backbone
from causalshift.networks.model import Model, save_tensors
from causalshift.networks.trunks import FrozenFeatures
from causalshift.networks.tuning import prepare_tuning
from causalshift.objectives.registry import objective_options, objective_type
from causalshift.training.fit import Fit
from causalshift.training.swad import Swad

FORMAT = 1
# Each may have all of `train.checks`, and ends with a check of its own.
MOST_PHASES = 8
CALIBRATION_ROWS, TUNED_CALIBRATION_ROWS = 20_000, 128


def seed_torch(device: torch.device, *numbers: int) -> None:
    """Seed torch from a fit's seed and a place in it. Seeding at every step is what makes resuming exact."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def saved_step(checkpoint: Path) -> int:
    with safe_open(checkpoint, "pt") as stored:
        return json.loads(stored.metadata()["record"])["step"]


def new_model(fit: Fit) -> Model:
    """The model before training. In a later phase its statistics come with the state that is loaded."""
    source, tuned = fit.source, fit.source.inputs.tuned
    model = Model(source.spec(fit.plan.network))
    if tuned:
        model.backbone = load_backbone(tuned.folder)
        prepare_tuning(model.backbone, tuned.tune)
    if isinstance(model.trunk, FrozenFeatures) and len(fit.plan.phases) == 1:
        rows = source.train[:: 1 + len(source.train) // (TUNED_CALIBRATION_ROWS if tuned else CALIBRATION_ROWS)]
        features = source.inputs.map(model.backbone.to(fit.device), rows, fit.device) if tuned else source.inputs[rows]
        model.trunk.calibrate(features, alike=bool(tuned))
    return model


class FitState(nn.Module):
    """The networks, objective and optimiser of a fit's last phase, with its checks so far and its best checkpoint."""

    def __init__(self, fit: Fit, group_sizes: Tensor) -> None:
        super().__init__()
        self.phase, train, source = fit.plan.phases[-1], fit.plan.train, fit.source
        seed_torch(fit.device, fit.seed, 0)
        self.model = new_model(fit)
        self.causal = CausalModules(self.model, self.phase.modules) if self.phase.modules.encoder else None
        planned = self.phase.objective
        self.objective = objective_type(planned.name)(objective_options(planned.name, planned.options), group_sizes)
        self.average = copy.deepcopy(self.model) if train.average else None
        size, checks = sum(weight.numel() for weight in self.model.trained), (train.checks + 1) * MOST_PHASES
        self.swad = Swad(size, checks, fit.plan.swad) if fit.plan.swad else None
        self.to(fit.device)

        graph = list(self.graph.parameters()) if self.graph else []
        causal = [weight for weight in self.causal.parameters() if weight not in {*graph}] if self.causal else []
        backbone, rest = self.model.split()
        tuned = [weight for weight in backbone.parameters() if weight.requires_grad] if backbone else []
        rate = train.head_learning_rate if tuned and train.head_learning_rate else train.learning_rate
        groups: list[dict[str, Any]] = [
            {"params": tuned, "weight_decay": train.weight_decay},
            {"params": rest.trained, "lr": rate, "weight_decay": train.weight_decay},
            {"params": [*causal, *self.objective.parameters()], "lr": rate},
            {"params": graph, "lr": self.graph.options.learning_rate if self.graph else 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=train.learning_rate, weight_decay=0.0, fused=True)
        self.rates = [group["lr"] for group in self.optimizer.param_groups[:-1]]

        self.step = 0
        self.checks: list[dict[str, Any]] = []
        self.correct = torch.zeros(0, len(source.val), dtype=torch.bool)
        self.predictions = torch.zeros(len(source.val), dtype=torch.long)
        self.chosen: dict[str, Any] | None = None
        self.best: dict[str, Tensor] = {}

    @property
    def device(self) -> torch.device:
        return self.model.blanket.device

    @property
    def graph(self) -> Any:
        return self.causal.graph if self.causal else None

    @property
    def judged(self) -> Model:
        """The model that is validated and kept: the average, where there is one."""
        return self.average or self.model

    def scale_rates(self, part: float) -> None:
        """The graph, which is the last group, keeps its rate: its constraint tightens as the steps go on."""
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=False):
            group["lr"] = part * rate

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
        kept["predictions"] = self.predictions
        self.chosen, self.best = check, {name: value.detach().clone() for name, value in kept.items()}

    def restore_best(self) -> Tensor:
        """Put the chosen checkpoint into `judged` and `causal`, and return its predictions. Training ends here."""
        self.judged.load_state_dict(_under("model.", self.best))
        if self.causal:
            self.causal.load_state_dict(_under("causal.", self.best))
        return self.best["predictions"].cpu()

    def save(self, path: Path) -> None:
        tensors = (
            self.state_dict()
            | _prefixed("best.", self.best)
            | {"correct": self.correct, "predictions": self.predictions}
        )
        for name, weight in self.named_parameters():
            tensors |= _prefixed(f"adam.{name}/", self.optimizer.state.get(weight, {}))
        record = {"format": FORMAT, "step": self.step, "checks": self.checks, "chosen": self.chosen}
        with atomic_file(path) as scratch:
            save_tensors(tensors, scratch, {"record": json.dumps(record | {"loss": self._loss()})})

    def load(self, path: Path) -> None:
        """Resume this phase or go on from the one before. Under a new loss, earlier checkpoints cannot be chosen."""
        with safe_open(path, "pt", device="cpu") as stored:
            record = json.loads(stored.metadata()["record"])
            tensors = {name: stored.get_tensor(name).clone() for name in stored.offset_keys()}
        self.step, self.checks, self.correct = record["step"], record["checks"], tensors["correct"]
        self.predictions = tensors["predictions"]
        trained = self.step == self.phase.end  # perhaps under ERM, by a fit that this one shares
        if trained or record["loss"] == self._loss():
            self.chosen, self.best = record["chosen"], _under("best.", tensors)
        if new_objective := record["loss"]["objective"] != self._loss()["objective"]:
            # Adam's moments have the scale of the old objective.
            tensors = {name: value for name, value in tensors.items() if not name.startswith(("objective.", "adam."))}
        self.load_state_dict(tensors, strict=False)
        # An open window carries on as a module joins. One that closed would leave that module out of the average.
        if self.swad and not trained and record["loss"] != self._loss() and (self.swad.closed or new_objective):
            self.swad.restart(len(self.checks))
        for name, weight in self.named_parameters():
            for key, value in _under(f"adam.{name}/", tensors).items():
                # The fused kernel needs the moments laid out in memory as the weight is.
                moment = value.to(weight.device) if key == "step" else torch.empty_like(weight).copy_(value)
                self.optimizer.state[weight][key] = moment

    def _loss(self) -> dict[str, Any]:
        return self.phase.model_dump(mode="json", include={"objective", "modules"})


def _prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: value for name, value in tensors.items()}


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
