"""Short fits whose opinion of each source row comes from a model that never saw it."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from causalshift.data.store.tokens import PADDING
from causalshift.inputs.source import Source
from causalshift.keys import digest
from causalshift.shortcuts.cut import Cut
from causalshift.shortcuts.treatments import Cues, treatment
from causalshift.stats.folds import cross_fit
from causalshift.training.fit import Fit, Treatment
from causalshift.training.folds import folds, judged_by
from causalshift.training.plan import PLAIN, erm_plan
from causalshift.training.state import seed_torch
from causalshift.training.trainer import train

# Long enough to learn what is easiest, and too short to learn past it.
REFERENCE_STEPS, STEPS_A_CLASS, REFERENCE_BATCH = 40, 4, 64
PROBE_SHARE = 0.35
VIEW_SIZE, VIEW_SIDE, VIEW_WORDS, VIEW_ROWS = 64, 32, 2039, 10_000


def reference(plain: Fit, longer: int = 1) -> tuple[Tensor, Tensor]:
    """Logits [N, K] of a barely trained, class-balanced ERM, and the latents [N, m] of its first fold.

    Here and below, `plain` is ERM on the whole source. It is not trained: it gives the network, budget and seed.
    """
    source = plain.source
    balanced = Treatment(digest("class-balanced"), sampling=1 / source.labels.bincount()[source.labels])
    steps = max(REFERENCE_STEPS, STEPS_A_CLASS * len(source.split.classes))
    steps = min(longer * steps, max(plain.plan.train.steps, REFERENCE_STEPS))
    parts = folds(source, source.labels.numpy(), plain.seed)
    fits = [_fit(plain, fold, balanced, steps=steps, batch_size=REFERENCE_BATCH) for fold in parts]
    return _cross_fitted(fits), source.inputs.map(train(fits[0]).model(plain.device).latents, device=plain.device)


def probe(plain: Fit, cues: Cues, cut: Cut) -> Tensor:
    """Logits [N, K] of ERM under a cut, on a part of the step budget."""
    source, steps = plain.source, max(round(PROBE_SHARE * plain.plan.train.steps), 20)
    parts = folds(source, source.labels.numpy() * cues.kinds + cues.codes, plain.seed)
    return _cross_fitted([_fit(plain, fold, treatment(fold, cues, cut), steps=steps) for fold in parts])


def _fit(plain: Fit, source: Source, treated: Treatment, **budget: int) -> Fit:
    plan = erm_plan(plain.plan.network, plain.plan.train, **PLAIN, **budget)
    return replace(plain, plan=plan, source=source, treatment=treated)


def _cross_fitted(fits: list[Fit]) -> Tensor:
    logits = torch.empty(len(fits[0].source.rows), len(fits[0].source.split.classes))
    return cross_fit(logits, [(fit.source.val, fit) for fit in fits], judged_by)


def views(source: Source, seed: int) -> np.ndarray:
    """The inputs' principal components [N, at most 64], of pixels at 32 a side or less, or of token counts."""

    def flat(inputs: Tensor) -> Tensor:
        if not inputs.is_floating_point():
            seen = (inputs != PADDING).float()
            return torch.zeros(len(inputs), VIEW_WORDS).scatter_add_(1, inputs.long() % VIEW_WORDS, seen).sqrt()
        large = inputs.ndim == 4 and inputs.shape[-1] > VIEW_SIDE
        return (torch.nn.functional.adaptive_avg_pool2d(inputs, VIEW_SIDE) if large else inputs).flatten(1)

    sample = source.inputs.map(flat, torch.arange(0, len(source.rows), 1 + len(source.rows) // VIEW_ROWS))
    seed_torch(torch.device("cpu"), seed, 2)
    centre, axes = sample.mean(0), torch.pca_lowrank(sample, min(VIEW_SIZE, *sample.shape), niter=3)[2]
    return source.inputs.map(lambda inputs: (flat(inputs) - centre) @ axes).double().numpy()
