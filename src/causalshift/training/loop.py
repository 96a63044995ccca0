"""The one module that trains every method."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from causalshift.errors import CausalShiftError
from causalshift.networks.model import Model
from causalshift.objectives.base import Step
from causalshift.training import ranks
from causalshift.training.batches import Batches
from causalshift.training.feeding import Feeder
from causalshift.training.fit import Fit, Treatment
from causalshift.training.schedule import one_cycle
from causalshift.training.selection import clearly_behind, rank, selection_value
from causalshift.training.showing import Showing
from causalshift.training.state import FitState, seed_torch

# The latents' statistics take a fifth as many rows as were trained on between two checks, within these bounds.
FEWEST_MEASURED, MOST_MEASURED, TRAINED_FOR_ONE = 64, 192, 5


class FitModule(nn.Module):
    """Trains a fit's last phase. A "batch" is a step number, from which the rows and all random draws follow."""

    def __init__(self, fit: Fit, checkpoint: Path) -> None:
        super().__init__()
        self.fit, self.checkpoint = fit, checkpoint
        self.source, self.options, self.phase = fit.source, fit.plan.train, fit.plan.phases[-1]
        self.treatment = fit.treatment or Treatment("")
        self.teacher = self.treatment.teacher() if self.treatment.teacher else None
        train, val = self.source.train, self.source.val.numpy()
        self.groups = torch.tensor(pd.factorize(fit.groups.iloc[train.numpy()], sort=True)[0])
        self.val_groups = pd.factorize(fit.groups.iloc[val], sort=True)[0]
        self.val_weights = None if fit.environments is None else fit.environments["weight"].to_numpy()[val]
        self.state = FitState(fit, torch.bincount(self.groups))
        self.showing = Showing(fit, self.treatment.edit)
        self.feeder = Feeder(self.source.inputs, self.state.device)

    @cached_property
    def batches(self) -> Batches:
        weights = None if self.treatment.sampling is None else self.treatment.sampling[self.source.train]
        return Batches(self.options, self.groups, self.fit.seed, weights)

    def join_structure(self) -> None:
        """Once the state is loaded: fit the factors and graph that are due, and start M_CR's intervention."""
        if self.state.causal is None or (structure := self.state.causal.structure) is None:
            return
        from causalshift.training.structure import complete  # scikit-learn is slow to import

        complete(structure, self.fit)
        if not (intervention := self.fit.intervention):
            return
        counterfactual = intervention.edit_under(structure.downstream)
        if self.fit.treatment:  # a named bias makes its own correction
            edit = self.treatment.edit
        else:
            self.treatment = intervention.treatment
            edit = self.treatment.edit and (counterfactual or self.treatment.edit)
        self.showing = Showing(self.fit, edit, counterfactual)

    @cached_property
    def whole_batch(self) -> Tensor | None:
        return self.source.inputs[self.source.train].contiguous() if self.options.batches == "full" else None

    def run(self, processes: int = 1) -> None:
        """Train from the state's step to the end of the phase, alone or as one of several ranks.

        Lightning runs tuned backbones, GPUs and ranks. Its import and hooks would double a small fit on a CPU.
        """
        steps = range(self.state.step, self.phase.end)
        self.train()
        if steps and (processes > 1 or self.fit.device.type != "cpu" or self.source.inputs.tuned):
            from causalshift.training.lightning import run_steps

            return run_steps(self, steps, processes)
        with torch.enable_grad():
            for step in steps:
                self.state.optimizer.zero_grad()
                (loss := self.training_step(step)).backward()
                self.state.optimizer.step()
                self.after_step(step, loss.detach())

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """A step's positions among the training rows, and their inputs as they are stored."""
        seed_torch(self.state.device, self.fit.seed, 1, step)
        places = self.batches(step)
        rows = self.source.train[places]
        inputs = self.feeder(rows) if self.whole_batch is None else self.whole_batch.to(self.state.device)
        if self.feeder.reads_ahead and self.whole_batch is None:
            self.feeder.expect(self.source.train[self.batches(step + 1)])
        return places, inputs

    def encode(self, model: Model, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """What the causal modules take for the input (a tuned backbone's output, if there is one), and the features."""
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.fit.bfloat16):
            if model.backbone is None:
                return inputs, ranks.shared(model.features, inputs)
            output = ranks.shared(model.backbone, inputs).float()
        return output, model.trunk.scale(output)

    def training_step(self, step: int) -> Tensor:
        state, model, planned = self.state, self.state.model, self.phase.objective
        objective, progress = state.objective, planned.progress(step)
        warm_up_ends = objective.warming_up(planned.progress(step - 1)) and not objective.warming_up(progress)
        if warm_up_ends and objective.restarts_optimizer():
            state.optimizer.state.clear()
        if warm_up_ends and state.swad:
            state.swad.restart(len(state.checks))
        if self.options.schedule == "one_cycle":
            state.scale_rates(one_cycle(step, self.options.steps))

        places, inputs = self.batch(step)
        rows = self.source.train[places]
        send = partial(Tensor.to, device=state.device, non_blocking=True)
        labels, groups = send(self.source.labels[rows]), send(self.groups[places])
        offsets, bias, teacher = (
            None if each is None else send(each[rows])
            for each in (self.treatment.offsets, self.treatment.bias, self.teacher)
        )
        shown, changed = self.showing(rows, inputs), None
        if state.causal:
            changed = self.showing.counterfactuals(step, rows, inputs, shown, state.causal.contrasted)
        inputs, features = self.encode(model, torch.cat([shown, changed[1]]) if changed else shown)
        if changed:
            changed, inputs, features = (changed[0], features[len(rows) :]), inputs[: len(rows)], features[: len(rows)]
        raw = model.project(model.dropout(features))
        latents = model.norm(raw)
        logits = model.classify(latents)
        if offsets is not None:
            logits = logits + offsets

        whole = self.whole_batch is not None
        terms = {planned.name: objective(Step(logits, latents, labels, groups, progress, whole, bias, teacher))}
        if state.causal:
            added = state.causal(model, inputs, features, raw, labels, changed)
            terms |= {f"the {name} term": term for name, term in added.items()}
        if self.options.l2:
            terms["train.l2"] = self.options.l2 * sum(weight.square().sum() for weight in model.trained)
        loss = objective.loss_scale(progress) * torch.stack(list(terms.values())).sum()
        # Asking would make the host wait for a GPU. There the next check finds it, before anything is saved.
        if loss.is_cpu and not loss.isfinite():
            culprit = next((name for name, term in terms.items() if not term.isfinite()), "the sum")
            raise self._diverged(step, f"the loss of {culprit}")
        return loss

    def after_step(self, step: int, loss: Tensor) -> None:
        state, graph, options = self.state, self.state.graph, self.options
        # The step that freezes the graph was trained without its blanket.
        settled = not graph or bool(graph.frozen)
        state.step = step + 1
        if not settled and self.phase.graph_search:
            graph.advance(self.phase.graph_search.progress(state.step))
            if graph.frozen and graph.blanket.any():
                state.model.blanket.copy_(graph.blanket)
        state.update_average(options.average)
        if state.swad:
            state.swad.add_step(state.model.trained)
        last = state.step == self.phase.end
        due = last or self.fit.plan.checks_after(step)
        if due:
            eligible = settled and not state.objective.warming_up(self.phase.objective.progress(step))
            self._check(float(loss), eligible, last)
        if ranks.rank() == 0:
            self.fit.runtime.on_step()
            if due:
                state.save(self.checkpoint)

    @torch.no_grad()
    def measure_latents(self, model: Model, rows: int) -> None:
        """Set the latents' BatchNorm to their statistics under the present weights, on training batches."""
        if isinstance(model.norm, nn.BatchNorm1d):
            model.train()
            batches = map(self.batch, range(-(-rows // len(self.batches(0)))))
            shown = (self.showing(self.source.train[places], inputs) for places, inputs in batches)
            features = (self.encode(model, each)[1] for each in shown)
            raw = torch.cat([model.project(model.dropout(each)) for each in features])
            model.norm.running_var, model.norm.running_mean = torch.var_mean(raw, 0)

    def validate(self, model: Model) -> tuple[dict[str, float], Tensor]:
        """A model's loss and value on the validation rows, which are never augmented, and its predictions."""
        source, device, labels = self.source, self.state.device, self.source.labels[self.source.val]

        def predict(inputs: Tensor) -> Tensor:
            return model.classify(model.norm(model.project(self.encode(model, inputs)[1])))

        rule = self.options.select
        model.eval()
        logits = source.inputs.map(predict, source.val, device)
        if not logits.isfinite().all():
            raise self._diverged(self.state.step - 1, "the model's output")
        correct = (logits.argmax(1) == labels).numpy()
        losses = nn.functional.cross_entropy(logits, labels, reduction="none").numpy()
        return {
            # It breaks ties, and a plain mean would break the score's in favour of the shortcut.
            "val_loss": float(np.average(losses, weights=self.val_weights if rule == "score" else None)),
            "value": selection_value(rule, correct, self.val_groups, self.val_weights),
        }, logits.argmax(1)

    def _check(self, train_loss: float, eligible: bool, last: bool) -> None:
        state = self.state
        if not np.isfinite(train_loss):
            raise self._diverged(state.step - 1, "the loss")
        if self.treatment.removed:
            state.judged.ignore(self.treatment.removed)
        if state.model.backbone is not None:  # its output moves too fast for running statistics
            trained = self.options.steps * self.batches.size // self.options.checks
            self.measure_latents(state.judged, min(max(trained // TRAINED_FOR_ONE, FEWEST_MEASURED), MOST_MEASURED))
        figures, state.predictions = self.validate(state.judged)
        state.model.train()
        check = {"step": state.step, "train_loss": train_loss, **figures, "eligible": eligible}
        state.checks.append(check)
        state.correct = torch.cat([state.correct, (state.predictions == self.source.labels[self.source.val])[None]])
        if state.swad:
            state.swad.add_check(figures["val_loss"])
            # A window that closed before the latest module joined would leave that module out of the average.
            if state.swad.closed and state.checks[state.swad.last_check]["step"] <= self.fit.plan.final_loss_from:
                state.swad.restart(len(state.checks))
        if eligible or (last and state.chosen is None):
            latest = self.options.select == "last" or self.phase.cut_short
            free = state.chosen is None or not state.chosen["eligible"] or latest
            if free or self._displaces(check):
                state.keep_as_best(check)

    def _displaces(self, check: dict[str, Any]) -> bool:
        checks, correct = self.state.checks, self.state.correct.numpy()
        if self.options.select != "score" or self.val_weights is None:
            return rank(check) > rank(self.state.chosen or check)
        rivals = (
            at for at, each in enumerate(checks) if each["eligible"] and each["step"] > self.fit.plan.final_loss_from
        )
        return not clearly_behind(correct[-1], correct[max(rivals, key=lambda at: rank(checks[at]))], self.val_weights)

    def _diverged(self, step: int, what: str) -> CausalShiftError:
        return CausalShiftError(
            f"Training diverged at step {step + 1} (seed {self.fit.seed}, held out: {self.source.split.name}): {what} "
            "is not finite. Lower train.learning_rate, or the weight of the penalty."
        )
