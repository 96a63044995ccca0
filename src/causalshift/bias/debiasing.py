"""Hand a fit the opinions that its objective needs: a bias model's, and a teacher's."""

import hashlib
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from causalshift.execution.cache import once
from causalshift.keys import cache_key
from causalshift.objectives.registry import objective_type
from causalshift.training.fit import Fit, Treatment
from causalshift.training.folds import judged_by


def with_bias(fit: Fit, bias: np.ndarray) -> Fit:
    """`bias` [N, K] holds a bias model's log-probabilities for the source rows. The teacher is this fit under ERM."""
    # The opinions decide the fit, and not their name: an entry that names the chosen model trains nothing new.
    fit = replace(fit, plan=fit.plan.model_copy(update={"bias": None}))
    plain = replace(fit, plan=fit.plan.under_erm())
    taught = any(objective_type(phase.objective.name).needs_teacher for phase in fit.plan.phases)

    @once
    def teacher() -> Tensor:
        return judged_by(plain, torch.arange(len(bias))).log_softmax(1)

    content = hashlib.sha256(bias.astype("<f4").tobytes()).hexdigest()
    earlier = fit.treatment or Treatment("")
    key = cache_key([__name__], earlier.key, content, plain.key if taught else None)
    opinion = torch.from_numpy(bias.astype(np.float32))
    return replace(fit, treatment=replace(earlier, key=key, bias=opinion, teacher=teacher if taught else None))
