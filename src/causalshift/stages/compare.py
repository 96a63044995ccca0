"""The compare stage: every enabled entry under `compare`, with the causal model's network and step budget."""

from causalshift.config.params import Params
from causalshift.execution.runtime import Runtime
from causalshift.methods.choosing import fit_methods
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.artifacts.models import write_methods
from causalshift.stages.options import method_of


def run(params: Params, runtime: Runtime) -> None:
    methods = [method_of(params, name) for name in params.compared]
    write_methods("compare", fit_methods(methods, load_studies(), params.seeds, runtime, "compare"))
