"""Turn a fit into a finished folder, going on from whatever the work folder already holds."""

import shutil
from pathlib import Path

import torch

from causalshift.causal.modules import save_modules
from causalshift.files import remove, write_json
from causalshift.networks.model import save_model, save_tensors
from causalshift.objectives.dfr import DFR
from causalshift.training.fit import Fit
from causalshift.training.selection import selection_value
from causalshift.training.stored import FORMAT, STATE
from causalshift.training.work import cached


def train(fit: Fit) -> Path:
    """The fit's folder: the chosen checkpoint, its record and validation results, and the state to go on from."""
    checkpoint = fit.folder.with_suffix(".checkpoint")
    finished = cached("fits", fit.key, lambda folder: _train(fit, checkpoint, folder))
    remove(checkpoint)
    return finished


def _train(fit: Fit, checkpoint: Path, folder: Path) -> None:
    from causalshift.training.loop import FitModule  # Lightning takes seconds to import

    start = checkpoint if checkpoint.exists() else fit.previous and train(fit.previous) / STATE
    module = FitModule(fit, checkpoint)
    state, source = module.state, fit.source
    if start:
        state.load(start)
    module.run()
    shutil.copyfile(checkpoint, folder / STATE)

    state.restore_best()
    model, chosen, labels = state.judged.cpu().eval(), dict(state.chosen or {}), source.labels[source.val]
    if isinstance(state.objective, DFR):
        features = source.inputs.map(model.features, source.val)
        weight, bias, logits = state.objective.retrain(
            features, labels, torch.tensor(module.val_groups), len(source.split.classes)
        )
        model, correct = model.with_head(weight, bias), (logits.argmax(1) == labels).numpy()
        chosen["value"] = selection_value(fit.plan.train.select, correct, module.val_groups, module.val_weights)
    else:
        logits = source.inputs.map(model, source.val)
        if state.causal:
            save_modules(state.causal, folder)
    save_model(model, folder)
    save_tensors({"predictions": logits.argmax(1).int(), "correct": state.correct}, folder / "validation.safetensors")

    warnings = []
    if state.graph and state.graph.frozen and not state.graph.blanket.any():
        warnings.append(
            "The graph left the label with no edge, so its Markov blanket is empty: this model reads every latent and "
            "has no counterfactual term. Raise train.steps or lower dag.threshold."
        )
    elif state.causal and state.causal.contrast and not state.graph.descendants.any():
        warnings.append("The label has no descendants in the graph, so only non-causal counterfactuals were trained.")
    record = {"format": FORMAT, "key": fit.key, "holdout": source.split.name, "seed": fit.seed, "chosen": chosen}
    write_json(
        folder / "fit.json",
        record | {"warnings": warnings, "plan": fit.plan.model_dump(mode="json"), "checks": state.checks},
    )
