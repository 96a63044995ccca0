"""Turn a fit into a finished folder, going on from whatever the work folder already holds."""

import gc
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from causalshift.causal.modules import save_modules
from causalshift.data.store.features import BACKBONE_FOLDER
from causalshift.execution.cache import cached
from causalshift.execution.ranks import on_ranks
from causalshift.files import discard, remove, write_json
from causalshift.networks.model import save_model, save_tensors
from causalshift.networks.weights import halve
from causalshift.training.fit import Fit
from causalshift.training.fitted import AVERAGED, FORMAT, LAST, STATE, Fitted
from causalshift.training.loop import FitModule
from causalshift.training.selection import selection_value
from causalshift.training.state import saved_step

# Training rows from which the latents' statistics are taken again under averaged weights.
STATISTICS_ROWS = 1000


def train(fit: Fit) -> Fitted:
    """Only a fit that spends its whole budget has folders for its last checkpoint and SWAD's average."""
    checkpoint = fit.folder.with_suffix(".checkpoint")
    if Fitted(fit.folder).thinned or Fitted(fit.folder / AVERAGED).thinned:
        discard(fit.folder)
    finished = cached(fit.folder, lambda folder: _train(fit, checkpoint, folder))
    remove(checkpoint)
    return Fitted(finished)


def _resumed(fit: Fit, checkpoint: Path, start: Path | None) -> FitModule:
    # Earlier fits' weights lie in cycles of references, and stages collect seldom. A full pass takes half a second.
    gc.collect(2 if fit.source.inputs.heavy else 1)
    module = FitModule(fit, checkpoint)
    if start:
        module.state.load(start)
    module.join_structure()
    return module


def _run_rank(fit: Fit, checkpoint: Path, start: Path | None) -> None:
    _resumed(fit, checkpoint, start).run(fit.runtime.run.ranks)


def _last_phase(fit: Fit, checkpoint: Path, start: Path | None) -> FitModule:
    if fit.runtime.run.ranks > 1:
        if fit.treatment and fit.treatment.teacher:
            fit.treatment.teacher()  # a fit of its own, which the ranks cannot start
        on_ranks(partial(_run_rank, fit, checkpoint, start), fit.runtime)
        start = checkpoint
    module = _resumed(fit, checkpoint, start)
    module.run()
    return module


def _straight_through(fit: Fit, checkpoint: Path) -> FitModule:
    """All phases go through the one checkpoint, so that no weights are left behind."""
    for count, phase in enumerate(fit.plan.phases[:-1], 1):
        if not checkpoint.exists() or saved_step(checkpoint) < phase.end:
            _last_phase(
                replace(fit, plan=fit.plan.first(count)), checkpoint, checkpoint if checkpoint.exists() else None
            )
    return _last_phase(fit, checkpoint, checkpoint if checkpoint.exists() else None)


def _train(fit: Fit, checkpoint: Path, folder: Path) -> None:
    if fit.plan.scores_only:
        checks = _straight_through(fit, checkpoint).state.checks
        return write_json(folder / "fit.json", {"format": FORMAT, "key": fit.key, "checks": checks})
    if plain := fit.before_new_head:
        checkpoint = train(plain).folder / STATE
    if fit.straight:
        module = _straight_through(fit, checkpoint)
    else:
        start = checkpoint if checkpoint.exists() else train(fit.previous).folder / STATE if fit.previous else None
        module = _last_phase(fit, checkpoint, start)
    # Lightning leaves its module on the CPU.
    state, whole = module.state.to(fit.device), fit.plan.whole
    # Nothing goes on from a whole fit or one cut short, and a tuned backbone's state is many times its weights.
    if not (whole or module.phase.cut_short) or state.model.backbone is None:
        shutil.copyfile(checkpoint, folder / STATE)
    if whole:
        _store(module, folder / LAST, state.checks[-1], state.predictions)
        halve(folder / LAST / BACKBONE_FOLDER)
    if whole and state.swad:
        averaged = _average(module)
        if fit.plan.train.select == "swad":
            return _store(module, folder, *averaged)
        _store(module, folder / AVERAGED, *averaged)
    _store(module, folder, state.chosen or {}, state.restore_best())


@torch.no_grad()
def _average(module: FitModule) -> tuple[dict[str, Any], Tensor]:
    """Put SWAD's mean into the judged model. A backbone's BatchNorm is frozen; the latents' is measured again."""
    state, model = module.state, module.state.judged
    assert state.swad is not None
    end = state.checks[state.swad.last_check]["step"]
    steps = state.swad.copy_into(model.trained)
    module.measure_latents(model, STATISTICS_ROWS)
    figures, predictions = module.validate(model)
    return {"step": end, "averaged_steps": steps, **figures, "eligible": True}, predictions


def _store(module: FitModule, folder: Path, chosen: dict[str, Any], predictions: Tensor) -> None:
    """Write the judged model as it now is."""
    state, fit, source = module.state, module.fit, module.source
    model, chosen, labels = state.judged.eval(), dict(chosen), source.labels[source.val]
    folder.mkdir(exist_ok=True)
    if state.objective.retrains_head:
        features = source.inputs.map(model.features, source.val, state.device)
        weight, bias, logits = cast(Any, state.objective).retrain(
            features, labels, torch.tensor(module.val_groups), len(source.split.classes)
        )
        model, predictions = model.with_head(weight, bias), logits.argmax(1)
        correct = (predictions == labels).numpy()
        chosen["value"] = selection_value(module.options.select, correct, module.val_groups, module.val_weights)
    elif state.causal:
        save_modules(state.causal, folder)
    save_model(model, folder)
    save_tensors({"predictions": predictions.int(), "correct": state.correct}, folder / "validation.safetensors")

    warnings = []
    if state.graph and state.graph.frozen and not state.graph.blanket.any():
        warnings.append(
            "The graph left the label with no edge, so its Markov blanket is empty: this model reads every latent and "
            "has no counterfactual term. Raise train.steps or lower dag.threshold."
        )
    elif state.causal and state.causal.contrast and not state.graph.descendants.any():
        warnings.append("The label has no descendants in the graph, so only non-causal counterfactuals were trained.")
    record = {"format": FORMAT, "key": fit.key, "holdout": source.split.name, "seed": fit.seed, "chosen": chosen}
    record |= {
        "rule": module.options.select,
        "warnings": warnings,
        "precision": "bfloat16" if fit.bfloat16 else "float32",
    }
    write_json(folder / "fit.json", record | {"plan": fit.plan.model_dump(mode="json"), "checks": state.checks})
