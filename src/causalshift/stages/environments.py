"""The environments stage: each split's search for a shortcut, and each seed's other ways of inferring groups."""

from causalshift.config.params import Params
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder
from causalshift.shortcuts.find import find
from causalshift.shortcuts.groups import between_seeds
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import write_findings
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.options import search_of


def run(params: Params, runtime: Runtime) -> None:
    studies, guide = load_studies(), params.guiding_bias
    sources = [(study.source, study.bias(guide).guide if guide else None) for study in studies]
    found = find(search_of(params), sources, params.seeds, runtime)
    with atomic_folder(layout.ENVIRONMENTS) as out:
        for split, findings in zip((study.split for study in studies), found, strict=True):
            agreement = between_seeds(findings)
            write_findings(out / split.folder, dict(zip(params.seeds, findings, strict=True)), agreement)
            for name in params.inferred:
                if warning := agreement["warnings"].get(name):
                    runtime.notify(f"The `{name}` environments (held out: {split.name}) may mean nothing: {warning}.")
