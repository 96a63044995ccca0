"""The first stage: refuse bad parameters before any work, and tell DVC what it cannot see for itself.

The package's code and the user's files lie outside the project, so each stage depends on a small file with their hash.
"""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from causalshift.bias.debiasing import biased_methods
from causalshift.config.bias import PRIOR, naming_encoder
from causalshift.config.params import Params
from causalshift.data.readers.signature import source_signature
from causalshift.errors import CausalShiftError, suggest
from causalshift.execution.jobs import check_executor
from causalshift.files import atomic_folder
from causalshift.keys import code_fingerprint, digest, file_digest
from causalshift.methods.random_search import candidate_plans, drawn
from causalshift.networks.backbone_location import backbone_signature
from causalshift.objectives.registry import BUILT_IN, objective_type
from causalshift.pipeline import ESTIMATED, STAGES, TRAINING
from causalshift.stages import layout
from causalshift.training.plan import check_augmentation, inferred_in_use, method_plans

MAX_SMALL_NETWORK_SIZE = 128


def run(params: Params) -> None:
    if params.data.kind == "text" and not params.backbone.pretrained:
        raise CausalShiftError(
            f"params.yaml: backbone.name {params.backbone.name} reads images, and data.kind is text. Name a "
            "transformers encoder, such as google-bert/bert-base-uncased."
        )
    if not params.backbone.pretrained and not params.data.generator_name and params.data.size > MAX_SMALL_NETWORK_SIZE:
        raise CausalShiftError(
            f"params.yaml: backbone.name {params.backbone.name} takes images up to {MAX_SMALL_NETWORK_SIZE} px, and "
            f"data.size is {params.data.size}. Lower it, or name a pretrained backbone."
        )
    check_executor(params)
    check_augmentation(params, params.train, "train")
    for name in params.compare:
        method_plans(params, name)
    _check_search(params)
    _check_biases(params)
    plans = {
        name: [
            plan.model_dump(mode="json") for seed in params.seeds for *_, plan in candidate_plans(params, name, seed)
        ]
        for name in params.methods
    }
    outside: dict[str, Any] = {
        "prepare": (files := source_signature(params.data)),
        "embed": [backbone_signature(params.backbone), files if params.data.kind == "text" else None],
        "bias": _bias_inputs(params),
        "evaluate": [
            params.data.model_dump(mode="json", include={"tests", "val_fraction", "seed"}),
            [params.biases, params.bias.models, biased_methods(params)],
        ],
        "environments": [params.enable.environments, inferred_in_use(params), params.bias.main],
        "compare": [
            {name: plans[name] for name in params.compared},
            plugins := [file_digest(Path(file)) for file in params.plugins],
        ],
    }
    # A dvc.yaml from an earlier release does not list these sections, and a params.yaml need not have them.
    shared: list[Any] = [params.search.model_dump(mode="json"), params.swad.model_dump()]
    # A plugin may replace a built-in objective, and the chain trains under one.
    shared += plugins if objective_type("erm") is not BUILT_IN["erm"] else []
    for stage in (*TRAINING, *(["bias"] if params.bias.encoders else [])):
        outside[stage] = [outside.get(stage), shared]
    ESTIMATED.unlink(missing_ok=True)
    with atomic_folder(layout.FINGERPRINTS) as folder:
        for stage, (module, _) in STAGES.items():
            if stage != "validate":
                (folder / stage).write_text(digest(code_fingerprint(module), outside.get(stage)), encoding="ascii")


def _bias_inputs(params: Params) -> list[Any]:
    if not params.biases:
        return []
    inputs: list[Any] = [params.biases, params.bias.model_dump(mode="json")]
    for model in params.bias.encoders:
        with naming_encoder(model):
            signature = backbone_signature(params.bias.encoder(model, params.backbone))
        inputs.append(
            [signature, params.backbone.model_dump(), params.train.model_dump(mode="json"), params.network.model_dump()]
        )
    return inputs


def _check_biases(params: Params) -> None:
    """Whether the data has a bias is known only once it is prepared."""
    if params.biases and not _has_stage("bias"):
        raise CausalShiftError(
            f"params.yaml names the bias {params.biases[0]!r}, and this project's dvc.yaml is from a release without "
            "the bias stage. Run `causalshift init NEW_DIR`, and copy its dvc.yaml and stages/ over this project's."
        )
    if params.bias.encoders and params.data.kind != "text":
        raise CausalShiftError(
            f"params.yaml: bias.models: {params.bias.encoders[0]!r} would be a text encoder, and the data is images. "
            "Write logistic or mlp."
        )
    for name, method in biased_methods(params).items():
        if (model := method["model"]) and method["bias"] == PRIOR:
            raise CausalShiftError(f"params.yaml: compare.{name}: the prior has no bias_model. Remove that key.")
        if model and model not in params.bias.models:
            raise CausalShiftError(
                f"params.yaml: compare.{name}.bias_model: {model!r} is not under bias.models."
                f"{suggest(model, params.bias.models)} Add it there, or name one of those."
            )


def _has_stage(name: str) -> bool:
    """A dvc.yaml that cannot be read is DVC's to complain of."""
    try:
        return name in YAML(typ="safe", pure=True).load(Path("dvc.yaml"))["stages"]
    except (OSError, YAMLError, KeyError, TypeError):
        return True


def _check_search(params: Params) -> None:
    """A misspelt range is refused even while search.draws is 1."""
    for name in (None, *params.compare):
        changed = drawn(params, params.seeds[0], 1, name)[0]
        if name:
            method_plans(changed, name)
    ranges = params.search.ranges or any(method.search.ranges for method in params.compared.values())
    if params.search.draws > 1 and not ranges:
        raise CausalShiftError("params.yaml: search.draws is over 1, and search.ranges names nothing to draw.")
