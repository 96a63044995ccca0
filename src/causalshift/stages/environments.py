"""The environments stage: each split's search for a shortcut, and each seed's other ways of inferring groups."""

from causalshift.config.params import Params
from causalshift.detect.naming import with_words
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder
from causalshift.methods.study import suspected_biases
from causalshift.reports.finding_words import first_answer
from causalshift.shortcuts.find import find
from causalshift.shortcuts.groups import between_seeds
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import write_detections
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.options import search_of


def run(params: Params, runtime: Runtime) -> None:
    studies = load_studies()
    sources = [(study.source, suspected_biases(study.bias, params.biases)) for study in studies]
    found = find(search_of(params), sources, params.seeds, runtime)
    searched = []
    with atomic_folder(layout.ENVIRONMENTS) as out:
        for study, unnamed in zip(studies, found, strict=True):
            split, source = study.split, study.source()
            describers = source.inputs.kind.describers(source.inputs.originals, params.names, runtime)
            named = with_words(unnamed[0], source.rows, describers, runtime.notify)
            words = {"findings": named.findings, "relies_on": named.relies_on}
            detections = [each.model_copy(update=words) for each in unnamed]
            searched.append(detections[0])
            agreement = between_seeds(detections)
            write_detections(out / split.folder, dict(zip(params.seeds, detections, strict=True)), agreement)
            for name in params.inferred:
                if warning := agreement["warnings"].get(name):
                    runtime.notify(f"The `{name}` environments (held out: {split.name}) may mean nothing: {warning}.")
    if params.enable.environments:
        runtime.notify(f"{first_answer(searched)} The methods are now compared, to say which to ship.")
