"""The choice stage: say which method ships as soon as that is known. It is handed no test rows."""

import pandas as pd

from causalshift.config.names import ABLATION
from causalshift.config.params import Params
from causalshift.evaluation.validated import fits_in, validated
from causalshift.evaluation.verdict import decide
from causalshift.execution.runtime import Runtime
from causalshift.files import write_text
from causalshift.reports.answer import Case, headline
from causalshift.stages import layout
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.artifacts.models import read_method
from causalshift.stages.options import method_of


def run(params: Params, runtime: Runtime) -> None:
    methods = [read_method(name) for name in params.methods if name not in ABLATION]
    studies, splits = load_studies(), []
    for study in studies:
        fits = {method.name: [validated(study, *each) for each in fits_in(method, study)] for method in methods}
        splits.append({name: own for name, own in fits.items() if own})
    detections = [study.detection(params.seeds[0]) for study in studies]
    choice = decide(splits, detections, {each.name: method_of(params, each.name).entry for each in methods})
    said = headline(Case(choice, detections, pd.DataFrame(), params.enable.environments))
    write_text(layout.CHOICE, f"{said}\n")
    runtime.notify(f"{said} The stages that are left add test figures and pictures, and cannot change that.")
