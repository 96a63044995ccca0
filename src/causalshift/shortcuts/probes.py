"""Short fits whose opinion of each source row comes from a model that never saw it."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalshift.config.params import Params
from causalshift.data.store.tokens import PADDING
from causalshift.inputs.source import Source
from causalshift.keys import digest
from causalshift.networks.model import load_model
from causalshift.shortcuts.cut import Cut
from causalshift.shortcuts.treatments import Cues, treatment
from causalshift.training.fit import Fit, Treatment
from causalshift.training.plan import chain_plan
from causalshift.training.state import seed_torch
from causalshift.training.trainer import train

FOLDS = 2
# What a short fit changes in `train`.
PLAIN = {"checks": 1, "select": "last", "batches": "plain", "groups": ("domain",)}
# Long enough to learn what is easiest, and too short to learn past it.
REFERENCE_STEPS, STEPS_A_CLASS, REFERENCE_BATCH = 40, 4, 64
PROBE_SHARE = 0.35
VIEW_SIZE, VIEW_SIDE, VIEW_WORDS, VIEW_ROWS = 64, 32, 2039, 10_000


def reference(params: Params, source: Source, seed: int, longer: int = 1) -> tuple[Tensor, Tensor]:
    """Logits [N, K] of a barely trained, class-balanced ERM, and the latents [N, m] of its first fold."""
    labels = source.labels.numpy()
    balanced = Treatment(digest("class-balanced"), sampling=1 / source.labels.bincount()[source.labels])
    steps = max(REFERENCE_STEPS, STEPS_A_CLASS * len(source.split.classes))
    steps = min(longer * steps, max(params.train.steps, REFERENCE_STEPS))
    fits = [
        _fit(params, fold, seed, balanced, steps=steps, batch_size=REFERENCE_BATCH)
        for fold in folds(source, labels, seed)
    ]
    return _cross_fitted(fits), source.inputs.map(
        load_model(train(fits[0])).to(fits[0].device).latents, device=fits[0].device
    )


def probe(params: Params, source: Source, seed: int, cues: Cues, cut: Cut) -> Tensor:
    """Logits [N, K] of ERM under a cut, on a part of the step budget."""
    steps = max(round(PROBE_SHARE * params.train.steps), 20)
    parts = folds(source, source.labels.numpy() * cues.kinds + cues.codes, seed)
    return _cross_fitted([_fit(params, fold, seed, treatment(fold, cues, cut), steps=steps) for fold in parts])


def units(source: Source) -> pd.Series:
    """For each row, a name that it shares with its copies and with its relatives under data.columns.together."""
    return source.rows.get("unit", source.rows["key"])


def folds(source: Source, strata: np.ndarray, seed: int, count: int = FOLDS) -> list[Source]:
    """Each fold in turn is judged by a model of the others' training rows. Related examples stay in one fold.

    Validation rows are judged and never trained on: they may hold less of the shortcut than the real fits see.
    """
    _, first, image = np.unique(units(source).to_numpy(str), return_index=True, return_inverse=True)
    trains = (source.rows["part"] == "train").to_numpy()
    order = np.lexsort((np.random.default_rng([seed, 2]).random(len(first)), strata[first], trains[first]))
    fold_of, otherwise = (order.argsort() % count)[image], np.where(trains, "train", "unused")
    return [
        Source(source.split, source.rows.assign(part=np.where(fold_of == fold, "val", otherwise)), source.inputs)
        for fold in range(count)
    ]


def _fit(params: Params, source: Source, seed: int, treated: Treatment, **budget: int) -> Fit:
    plan = chain_plan(params, (), params.train.model_copy(update=PLAIN | budget))
    return Fit(params, plan, source, seed, treatment=treated)


def _cross_fitted(fits: list[Fit]) -> Tensor:
    logits = torch.empty(len(fits[0].source.rows), len(fits[0].source.split.classes))
    for fit in fits:
        model, source = load_model(train(fit)).to(fit.device), fit.source
        logits[source.val] = source.inputs.map(model, source.val, fit.device)
    return logits


def views(source: Source, seed: int) -> np.ndarray:
    """The inputs' principal components [N, at most 64], of pixels at 32 a side or less, or of token counts."""

    def flat(inputs: Tensor) -> Tensor:
        if source.inputs.tokens:
            seen = (inputs != PADDING).float()
            return torch.zeros(len(inputs), VIEW_WORDS).scatter_add_(1, inputs.long() % VIEW_WORDS, seen).sqrt()
        large = inputs.ndim == 4 and inputs.shape[-1] > VIEW_SIDE
        return (torch.nn.functional.adaptive_avg_pool2d(inputs, VIEW_SIDE) if large else inputs).flatten(1)

    sample = source.inputs.map(flat, torch.arange(0, len(source.rows), 1 + len(source.rows) // VIEW_ROWS))
    seed_torch(torch.device("cpu"), seed, 2)
    centre, axes = sample.mean(0), torch.pca_lowrank(sample, min(VIEW_SIZE, *sample.shape), niter=3)[2]
    return source.inputs.map(lambda inputs: (flat(inputs) - centre) @ axes).double().numpy()
