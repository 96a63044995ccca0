"""The first stage: refuse bad parameters before any work, and tell DVC what it cannot see for itself.

The package's code and the user's files lie outside the project, so each stage depends on a small file with their hash.
"""

from pathlib import Path
from typing import Any

from causalshift.config.bias import naming_encoder
from causalshift.config.params import Params
from causalshift.data.readers.signature import signature
from causalshift.data.survey import open_listing
from causalshift.execution.jobs import check_executor
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder, write_json, write_text
from causalshift.inputs.kinds.registry import kind_of
from causalshift.keys import cache_key
from causalshift.networks.backbone_location import backbone_signature
from causalshift.objectives.registry import objective_key
from causalshift.stages import layout
from causalshift.stages.checks import check_params
from causalshift.stages.table import BEHIND_RESULTS, SECTIONS_FORMAT, STAGES, section_hashes


def run(params: Params, runtime: Runtime) -> None:
    kind = kind_of(params.data)
    check_executor(runtime)
    check_params(params, kind)
    files, biases = (
        signature([*kind.files(params.data), *_deployment_files(params)]),
        params.bias.encoders if params.biases else (),
    )
    outside: dict[str, Any] = {
        "prepare": files,
        # Its list of the texts that were cut names them as the user's files do.
        "embed": [backbone_signature(params.backbone), files],
        "bias": [_encoder_signature(params, model) for model in biases],
    }
    objectives = {
        "compare": [each.objective for entry in params.compared.values() for each in (entry, entry.then) if each]
    }
    for marker in (layout.ESTIMATED, layout.HARDWARE):
        marker.unlink(missing_ok=True)
    with atomic_folder(layout.FINGERPRINTS) as folder:
        for name, stage in list(STAGES.items())[1:]:
            code = [f"causalshift.stages.{stage.module}", *([] if stage.trains else kind.modules())]
            trained = objective_key(["erm", *objectives.get(name, ())], runtime.plugins) if stage.trains else None
            write_text(folder / name, cache_key(code, section_hashes(params, [name]), outside.get(name), trained))
        sections = section_hashes(params, BEHIND_RESULTS)
        write_json(folder / layout.SECTIONS.name, {"format": SECTIONS_FORMAT, "sections": sections})


def _deployment_files(params: Params) -> list[Path]:
    if not params.data.deployment:
        return []
    listed = open_listing(kind_of(params.data), params.data, ask=False).deployment
    return listed.files if listed else []


def _encoder_signature(params: Params, model: str) -> str:
    with naming_encoder(model):
        return backbone_signature(params.bias.encoder(model, params.backbone))
