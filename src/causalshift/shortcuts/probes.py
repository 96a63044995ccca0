"""A network as the detector's probe: short fits, each judging the source rows that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import Dataset
from causalshift.core.folds import cross_fit
from causalshift.detect.probe import LONGER, LinearProbe, Probe
from causalshift.execution.jobs import run_jobs
from causalshift.execution.runtime import Runtime
from causalshift.inputs.source import Load, Source
from causalshift.keys import digest
from causalshift.mitigate.cut import Cut
from causalshift.shortcuts.options import Detecting
from causalshift.shortcuts.treatments import treatment
from causalshift.training.fit import Fit, Treatment
from causalshift.training.folds import folds, judged_by
from causalshift.training.plan import PLAIN, Plan, erm_plan

# Long enough to learn what is easiest, and too short to learn past it.
REFERENCE_STEPS, STEPS_A_CLASS, REFERENCE_BATCH = 40, 4, 64
PROBE_SHARE = 0.35


def probe_of(search: Detecting, load: Load, data: Dataset, runtime: Runtime) -> Probe:
    """A head on frozen features is linear, so its probes are solved and not trained."""
    inputs, seed = load().inputs, search.environments.seed
    if inputs.trunk == "features" and not inputs.tuned:
        return LinearProbe(data, seed)
    # The swap adds to an input, which means nothing for tokens, and little for the photographs of a tuned backbone.
    return NetworkProbe(search.plan, load, seed, runtime, can_swap=not inputs.tuned)


@dataclass(frozen=True)
class NetworkProbe:
    """`plan` is plain ERM's, and gives the network and the budget. All probes of a source share their folds."""

    plan: Plan
    load: Load
    seed: int
    runtime: Runtime
    can_swap: bool
    max_tried: int = 3

    def logits(self, attributes: Sequence[Attribute], cuts: Sequence[Cut]) -> list[np.ndarray]:
        return run_jobs(self._under_cut, [(attributes, cut) for cut in cuts], self.runtime, "trial repairs")

    def references(self, count: int) -> list[np.ndarray]:
        jobs = [(self.seed + number, LONGER[number % len(LONGER)]) for number in range(count)]
        return run_jobs(self._reference, jobs, self.runtime, "references")

    def _under_cut(self, attributes: Sequence[Attribute], cut: Cut) -> np.ndarray:
        plain = Fit(self.plan, self.load(), self.seed, self.runtime)
        steps, parts = max(round(PROBE_SHARE * self.plan.train.steps), 20), folds(plain.source, self.seed)
        return _cross_fitted(
            [_fit(plain, fold, treatment(fold, attributes, cut), steps=steps) for fold in parts]
        ).numpy()

    def _reference(self, seed: int, longer: int) -> np.ndarray:
        return _cross_fitted(_references(Fit(self.plan, self.load(), seed, self.runtime), longer)).numpy()


def reference(plain: Fit) -> tuple[Tensor, Fit]:
    """Logits [N, K] of a barely trained, class-balanced ERM, and the fit of its first fold.

    `plain` is ERM on the whole source. It is not trained: it gives the network, budget and seed.
    """
    fits = _references(plain, 1)
    return _cross_fitted(fits), fits[0]


def _references(plain: Fit, longer: int) -> list[Fit]:
    source = plain.source
    steps = max(REFERENCE_STEPS, STEPS_A_CLASS * len(source.split.classes))
    steps = min(longer * steps, max(plain.plan.train.steps, REFERENCE_STEPS))
    balanced = Treatment(digest("class-balanced"), sampling=1 / source.labels.bincount()[source.labels])
    return [_fit(plain, fold, balanced, steps=steps, batch_size=REFERENCE_BATCH) for fold in folds(source, plain.seed)]


def _fit(plain: Fit, source: Source, treated: Treatment, **budget: int) -> Fit:
    plan = erm_plan(plain.plan.network, plain.plan.train, **PLAIN, **budget)
    return replace(plain, plan=plan, source=source, treatment=treated)


def _cross_fitted(fits: list[Fit]) -> Tensor:
    logits = torch.empty(len(fits[0].source.rows), len(fits[0].source.split.classes))
    return cross_fit(logits, [(fit.source.val, fit) for fit in fits], judged_by)
