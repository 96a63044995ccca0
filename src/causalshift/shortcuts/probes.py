"""Short fits whose opinion of each source row comes from a model that never saw it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from causalshift.causal.structure import view
from causalshift.data.store.tokens import PADDING
from causalshift.inputs.source import Source
from causalshift.keys import digest
from causalshift.shortcuts.cut import Cut
from causalshift.shortcuts.treatments import Cues, treatment
from causalshift.stats.folds import cross_fit
from causalshift.stats.linear import floored, logistic
from causalshift.training.fit import Fit, Treatment
from causalshift.training.folds import folds, judged_by
from causalshift.training.plan import PLAIN, erm_plan
from causalshift.training.state import seed_torch
from causalshift.training.trainer import train

# Long enough to learn what is easiest, and too short to learn past it.
REFERENCE_STEPS, STEPS_A_CLASS, REFERENCE_BATCH = 40, 4, 64
PROBE_SHARE = 0.35
VIEW_SIZE, VIEW_WORDS, VIEW_ROWS = 64, 2039, 10_000
# A head on features is linear, so its probes are solved and not trained. The L2 does what dropout does in the fits.
LINEAR_FOLDS, LINEAR_L2, LINEAR_REFERENCE_L2, LINEAR_ROWS = 4, 0.05, 3.0, 20_000


def is_linear(source: Source) -> bool:
    return source.inputs.trunk == "features" and not source.inputs.tuned


def reference(plain: Fit) -> tuple[Tensor, Tensor]:
    """Logits [N, K] of a barely trained, class-balanced ERM, and the latents [N, m] of its first fold.

    Here and below, `plain` is ERM on the whole source. It is not trained: it gives the network, budget and seed.
    """
    fits, inputs = _references(plain, 1), plain.source.inputs
    return _cross_fitted(fits), inputs.map(train(fits[0]).model(plain.device).latents, device=plain.device)


def first_opinion(plain: Fit, longer: int) -> Tensor:
    """Logits [N, K] of a reference that has learnt so many times `longer`."""
    if is_linear(plain.source):
        return _solved(plain, _balanced, LINEAR_REFERENCE_L2 / longer**2)
    return _cross_fitted(_references(plain, longer))


def probe(plain: Fit, cues: Sequence[Cues], cut: Cut) -> Tensor:
    """Logits [N, K] of ERM under a cut, on a part of the step budget. All probes of a source share their folds."""
    if is_linear(plain.source):
        return _solved(plain, lambda fold: treatment(fold, cues, cut), LINEAR_L2)
    source, steps = plain.source, max(round(PROBE_SHARE * plain.plan.train.steps), 20)
    parts = folds(source, source.labels.numpy(), plain.seed)
    return _cross_fitted([_fit(plain, fold, treatment(fold, cues, cut), steps=steps) for fold in parts])


def _balanced(source: Source) -> Treatment:
    return Treatment(digest("class-balanced"), sampling=1 / source.labels.bincount()[source.labels])


def _references(plain: Fit, longer: int) -> list[Fit]:
    source = plain.source
    steps = max(REFERENCE_STEPS, STEPS_A_CLASS * len(source.split.classes))
    steps = min(longer * steps, max(plain.plan.train.steps, REFERENCE_STEPS))
    parts = folds(source, source.labels.numpy(), plain.seed)
    return [_fit(plain, fold, _balanced(source), steps=steps, batch_size=REFERENCE_BATCH) for fold in parts]


def _solved(plain: Fit, treat: Callable[[Source], Treatment], l2: float) -> Tensor:
    source, classes = plain.source, len(plain.source.split.classes)
    seed_torch(torch.device("cpu"), plain.seed, 5)

    def judged(fold: Source) -> Tensor:
        treated, rows = treat(fold), fold.train
        assert treated.sampling is not None
        weights = treated.sampling[rows]
        if len(rows) > LINEAR_ROWS:
            rows, weights = rows[torch.multinomial(weights, LINEAR_ROWS, True)], torch.ones(LINEAR_ROWS)
        inputs = source.inputs[rows]
        centre, scale = inputs.mean(0), floored(inputs.std(0, correction=0))
        inputs = ((treated.edit(inputs, rows) if treated.edit else inputs) - centre) / scale
        offsets = torch.zeros(len(rows), classes) if treated.offsets is None else treated.offsets[rows]
        head = logistic(inputs.numpy(), source.labels[rows].numpy(), weights.numpy(), offsets.numpy(), l2)
        return source.inputs.map(lambda others: torch.from_numpy(head(((others - centre) / scale).numpy())), fold.val)

    parts = folds(source, source.labels.numpy(), plain.seed, LINEAR_FOLDS)
    return cross_fit(torch.empty(len(source.rows), classes), [(fold.val, fold) for fold in parts], judged)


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
        return view(inputs)

    sample = source.inputs.map(flat, torch.arange(0, len(source.rows), 1 + len(source.rows) // VIEW_ROWS))
    seed_torch(torch.device("cpu"), seed, 2)
    centre, axes = sample.mean(0), torch.pca_lowrank(sample, min(VIEW_SIZE, *sample.shape), niter=3)[2]
    return source.inputs.map(lambda inputs: (flat(inputs) - centre) @ axes).double().numpy()
