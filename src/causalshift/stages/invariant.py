"""The invariant stage: the causal model trained again under a cut, or that model itself where none is due."""

from causalshift.config.names import CAUSAL, INVARIANT
from causalshift.config.params import Params
from causalshift.execution.runtime import Runtime
from causalshift.stages.artifacts.models import pass_on, read_method, write_method


def run(params: Params, runtime: Runtime) -> None:
    if not params.enable.invariant:
        reason = "invariant is skipped: enable.invariant is false."
        runtime.notify(reason)
        return pass_on(INVARIANT, CAUSAL, reason)
    from causalshift.methods.invariant import cut_after
    from causalshift.stages.artifacts.examples import load_studies
    from causalshift.stages.options import method_of

    write_method(cut_after(method_of(params, INVARIANT), read_method(CAUSAL), load_studies(), runtime))
