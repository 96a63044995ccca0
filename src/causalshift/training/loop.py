"""The one Lightning module, which trains every method."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor, nn

from causalshift.errors import CausalShiftError
from causalshift.objectives.base import Step
from causalshift.training.batches import Batches
from causalshift.training.fit import Fit, Treatment
from causalshift.training.jobs import count_step
from causalshift.training.selection import rank, selection_value
from causalshift.training.state import FitState, seed_torch


class FitModule(pl.LightningModule):
    """Trains a fit's last phase. A "batch" is a step number, from which the rows and all random draws follow."""

    def __init__(self, fit: Fit, checkpoint: Path) -> None:
        super().__init__()
        self.fit, self.checkpoint = fit, checkpoint
        self.source, self.options, self.phase = fit.source, fit.plan.train, fit.plan.phases[-1]
        self.treatment = fit.treatment or Treatment("")
        train, val = self.source.train, self.source.val.numpy()
        self.groups = torch.tensor(pd.factorize(fit.groups.iloc[train.numpy()], sort=True)[0])
        self.val_groups = pd.factorize(fit.groups.iloc[val], sort=True)[0]
        self.val_weights = None if fit.environments is None else fit.environments["weight"].to_numpy()[val]
        sampling = self.treatment.sampling
        self.batches = Batches(self.options, self.groups, fit.seed, None if sampling is None else sampling[train])
        self.whole_batch = self.source.inputs[train].contiguous() if self.options.batches == "full" else None
        self.state = FitState(fit, torch.bincount(self.groups))

    def run(self) -> None:
        """Train from the state's step to the end of the phase."""
        if self.state.step == self.phase.end:
            return
        for name in ("pytorch_lightning", "lightning_fabric"):
            logging.getLogger(name).setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            # Left to itself, Lightning would take a Slurm allocation for the ranks of one fit.
            trainer = pl.Trainer(
                accelerator=self.fit.device.type,
                devices=1,
                max_epochs=1,
                barebones=True,
                plugins=[LightningEnvironment()],
            )
            trainer.fit(self, range(self.state.step, self.phase.end))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.state.optimizer

    def training_step(self, step: int) -> Tensor:
        state, model, planned = self.state, self.state.model, self.phase.objective
        objective, progress = state.objective, planned.progress(step)
        warm_up_ends = objective.warming_up(planned.progress(step - 1)) and not objective.warming_up(progress)
        if warm_up_ends and objective.restarts_optimizer():
            state.optimizer.state.clear()

        seed_torch(self.device, self.fit.seed, 1, step)
        places = self.batches(step)
        rows = self.source.train[places]
        inputs = (self.source.inputs[rows] if self.whole_batch is None else self.whole_batch).to(self.device)
        labels = self.source.labels[rows].to(self.device)
        if self.treatment.edit:
            inputs = self.treatment.edit(inputs, rows)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.options.precision == "bfloat16"):
            features = model.dropout(model.features(inputs))
        raw = model.project(features)
        latents = model.norm(raw)
        logits = model.classify(latents)
        if self.treatment.offsets is not None:
            logits = logits + self.treatment.offsets[rows].to(self.device)

        groups = self.groups[places].to(self.device)
        terms = {planned.name: objective(Step(logits, latents, labels, groups, progress, self.whole_batch is not None))}
        if state.causal:
            terms |= {
                f"the {name} term": term for name, term in state.causal(model, inputs, features, raw, labels).items()
            }
        if self.options.l2:
            terms["train.l2"] = self.options.l2 * sum(weight.square().sum() for weight in model.parameters())
        loss = objective.loss_scale(progress) * torch.stack(list(terms.values())).sum()
        if not loss.isfinite():
            culprit = next((name for name, term in terms.items() if not term.isfinite()), "the sum")
            raise self._diverged(step, f"the loss of {culprit}")
        return loss

    def on_train_batch_end(self, outputs: Any, step: int, _: int) -> None:
        state, graph, options = self.state, self.state.graph, self.options
        # The step that freezes the graph was trained without its blanket.
        settled = not graph or bool(graph.frozen)
        state.step = step + 1
        if not settled and self.phase.graph_search:
            graph.advance(self.phase.graph_search.progress(state.step))
            if graph.frozen and graph.blanket.any():
                state.model.blanket.copy_(graph.blanket)
        state.update_average(options.average)
        count_step()
        last = state.step == self.phase.end
        if last or state.step * options.checks // options.steps > step * options.checks // options.steps:
            eligible = settled and not state.objective.warming_up(self.phase.objective.progress(step))
            self._check(float(outputs["loss"]), eligible, last)
            state.save(self.checkpoint)

    def _check(self, train_loss: float, eligible: bool, last: bool) -> None:
        state, labels = self.state, self.source.labels[self.source.val]
        logits = self.source.inputs.map(state.judged.eval(), self.source.val, self.device)
        state.model.train()
        if not logits.isfinite().all():
            raise self._diverged(state.step - 1, "the model's output")
        correct = logits.argmax(1) == labels
        losses = nn.functional.cross_entropy(logits, labels, reduction="none").numpy()
        check = {
            "step": state.step,
            "train_loss": train_loss,
            # It breaks ties, and a plain mean would break the score's in favour of the shortcut.
            "val_loss": float(np.average(losses, weights=self.val_weights if self.options.select == "score" else None)),
            "value": selection_value(self.options.select, correct.numpy(), self.val_groups, self.val_weights),
            "eligible": eligible,
        }
        state.checks.append(check)
        state.correct = torch.cat([state.correct, correct[None]])
        if eligible or (last and state.chosen is None):
            free = state.chosen is None or not state.chosen["eligible"] or self.options.select == "last"
            if free or rank(check) > rank(state.chosen or check):
                state.keep_as_best(check)

    def _diverged(self, step: int, what: str) -> CausalShiftError:
        return CausalShiftError(
            f"Training diverged at step {step + 1} (seed {self.fit.seed}, held out: {self.source.split.name}): {what} "
            "is not finite. Lower train.learning_rate, or the weight of the penalty."
        )
