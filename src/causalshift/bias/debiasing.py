"""Hand a fit the opinions that its objective needs: a bias model's, and a teacher's."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from causalshift.config.params import Params
from causalshift.execution.cache import once
from causalshift.keys import code_fingerprint, digest
from causalshift.networks.model import load_model
from causalshift.objectives.registry import objective_type
from causalshift.training.fit import Fit, Treatment
from causalshift.training.plan import method_plans
from causalshift.training.trainer import train


def biased_methods(params: Params) -> dict[str, dict[str, Any]]:
    """The enabled entries that train beside a bias model, each with its objective, bias, and model if it names one."""
    named = {name: method_plans(params, name)[0][1].bias for name in params.compared}
    return {
        name: {"objective": params.compare[name].objective, "bias": bias[0], "model": bias[1]}
        for name, bias in named.items()
        if bias
    }


def with_bias(fit: Fit, bias: np.ndarray) -> Fit:
    """`bias` [N, K] holds a bias model's log-probabilities for the source rows. The teacher is this fit under ERM."""
    # The opinions decide the fit, and not their name: an entry that names the chosen model trains nothing new.
    fit = replace(fit, plan=fit.plan.model_copy(update={"bias": None}))
    plain = replace(fit, plan=fit.plan.under_erm())
    taught = any(objective_type(phase.objective.name).needs_teacher for phase in fit.plan.phases)

    @once
    def teacher() -> Tensor:
        return fit.source.inputs.map(load_model(train(plain)).to(fit.device), device=fit.device).log_softmax(1)

    content = hashlib.sha256(bias.astype("<f4").tobytes()).hexdigest()
    key = digest(code_fingerprint(__name__), content, plain.key if taught else None)
    opinion = torch.from_numpy(bias.astype(np.float32))
    return replace(fit, treatment=Treatment(key, bias=opinion, teacher=teacher if taught else None))
