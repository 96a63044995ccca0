"""The ablation stage: the paper's rows, which share their first phases with the causal model."""

from causalshift.config.names import CHAIN
from causalshift.config.params import Params
from causalshift.execution.runtime import Runtime
from causalshift.methods.choosing import fit_methods
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.artifacts.models import adopt, write_methods
from causalshift.stages.options import method_of


def run(params: Params, runtime: Runtime) -> None:
    for module in CHAIN[:-1] if params.ablation else ():
        adopt(module, runtime)
    rows = [method_of(params, name) for name in params.ablation]
    write_methods("ablation", fit_methods(rows, load_studies(), params.seeds, runtime, "ablation"))
