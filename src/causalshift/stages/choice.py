"""The choice stage: say which method ships as soon as that is known. It is handed no test rows."""

from collections.abc import Sequence

import pandas as pd

from causalshift.config.names import ABLATION
from causalshift.config.params import Params
from causalshift.evaluation.validated import fits_in, validated
from causalshift.evaluation.verdict import Choice, decide
from causalshift.execution.runtime import Runtime
from causalshift.files import write_text
from causalshift.methods.study import Study
from causalshift.reports.answer import Case, headline
from causalshift.stages import layout
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.artifacts.models import read_method
from causalshift.stages.options import method_of


def run(params: Params, runtime: Runtime) -> None:
    studies = load_studies()
    detections = [study.detection(params.seeds[0]) for study in studies]
    said = headline(Case(chosen(params, studies), detections, pd.DataFrame(), params.enable.environments))
    write_text(layout.CHOICE, f"{said}\n")
    runtime.notify(f"{said} The stages that are left add test figures and pictures, and cannot change that.")


def chosen(params: Params, studies: Sequence[Study]) -> Choice:
    """For some splits together."""
    methods, splits = [read_method(name) for name in params.methods if name not in ABLATION], []
    for study in studies:
        fits = {method.name: [validated(study, *each) for each in fits_in(method, study)] for method in methods}
        splits.append({name: own for name, own in fits.items() if own})
    detections = [study.detection(params.seeds[0]) for study in studies]
    return decide(splits, detections, [method_of(params, each.name) for each in methods])
