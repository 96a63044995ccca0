"""The environments stage: each split's search for a shortcut, and each seed's other ways of inferring groups."""

from causalshift.config.params import Params
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder
from causalshift.methods.study import suspected_biases
from causalshift.shortcuts.find import find
from causalshift.shortcuts.groups import between_seeds
from causalshift.shortcuts.naming import with_words
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import write_findings
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.options import search_of


def run(params: Params, runtime: Runtime) -> None:
    studies = load_studies()
    sources = [(study.source, suspected_biases(study.bias, params.biases)) for study in studies]
    found = find(search_of(params), sources, params.seeds, runtime)
    with atomic_folder(layout.ENVIRONMENTS) as out:
        for study, unnamed in zip(studies, found, strict=True):
            split, named = study.split, with_words(unnamed[0], study.source(), params.names, runtime).shortcuts
            findings = [each.model_copy(update={"shortcuts": named}) for each in unnamed]
            agreement = between_seeds(findings)
            write_findings(out / split.folder, dict(zip(params.seeds, findings, strict=True)), agreement)
            for name in params.inferred:
                if warning := agreement["warnings"].get(name):
                    runtime.notify(f"The `{name}` environments (held out: {split.name}) may mean nothing: {warning}.")
