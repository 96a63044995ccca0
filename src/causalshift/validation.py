"""The first stage: refuse bad parameters before any work, and tell DVC what it cannot see for itself.

The package's code and the user's files lie outside the project, so each stage depends on a small file with their hash.
"""

from pathlib import Path
from typing import Any

import torch

from causalshift import layout
from causalshift.config.params import CHAIN, Params
from causalshift.data.signature import source_signature
from causalshift.errors import CausalShiftError
from causalshift.files import atomic_folder, digest, file_digest
from causalshift.fingerprints import code_fingerprint
from causalshift.networks.backbone_location import backbone_signature
from causalshift.objectives.registry import BUILT_IN, objective_type
from causalshift.pipeline import STAGES
from causalshift.training.plan import chain_plan, method_plans

MAX_SMALL_NETWORK_SIZE = 128


def run(params: Params) -> None:
    if not params.backbone.pretrained and not params.data.generator_name and params.data.size > MAX_SMALL_NETWORK_SIZE:
        raise CausalShiftError(
            f"params.yaml: backbone.name {params.backbone.name} takes images up to {MAX_SMALL_NETWORK_SIZE} px, and "
            f"data.size is {params.data.size}. Lower it, or name a pretrained backbone."
        )
    if params.run.device == "cuda" and not torch.cuda.is_available():
        raise CausalShiftError("params.yaml: run.device is cuda, and torch finds no GPU.")
    for modules in (params.chain, *params.ablation.values()):
        chain_plan(params, modules)
    plans = {name: [plan.model_dump(mode="json") for _, plan in method_plans(params, name)] for name in params.compare}
    outside: dict[str, Any] = {
        "prepare": source_signature(params.data),
        "embed": backbone_signature(params.backbone),
        "compare": [
            {name: plans[name] for name in params.compared},
            [file_digest(Path(file)) for file in params.plugins],
        ],
    }
    # A plugin may replace a built-in objective, and the chain trains under one.
    if objective_type("erm") is not BUILT_IN["erm"]:
        outside |= dict.fromkeys((*CHAIN, "environments", "causal", "ablation", "invariant"), outside["compare"][1])
    with atomic_folder(layout.FINGERPRINTS) as folder:
        for stage, (module, _) in STAGES.items():
            if stage != "validate":
                (folder / stage).write_text(digest(code_fingerprint(module), outside.get(stage)), encoding="ascii")
