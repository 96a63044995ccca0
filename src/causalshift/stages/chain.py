"""The stages of the causal model. Each adds one module to the loss, and `causal` spends the steps that are left."""

from causalshift.config.names import CAUSAL, CHAIN
from causalshift.config.params import Params, enabled_modules
from causalshift.execution.runtime import Runtime
from causalshift.stages.artifacts.models import adopt, pass_on, write_method


def run(params: Params, runtime: Runtime, name: str) -> None:
    """A stage trains every draw and stores the one that leads so far. The others wait in the work folder.

    A tuned backbone's states are too large for that, so there `causal` trains the later draws, each in one go.
    """
    before = dict(zip((*CHAIN[1:], CAUSAL), CHAIN, strict=True)).get(name)
    if before and name in CHAIN and name not in enabled_modules(params.enable, name):
        cause = f"enable.{name} is false" if not getattr(params.enable, name) else "it needs dag, which is off"
        reason = f"{name} is skipped: {cause}. Later stages go on from the last enabled one."
        runtime.notify(reason)
        return pass_on(name, before, reason)
    from causalshift.methods.choosing import fit_methods
    from causalshift.stages.artifacts.examples import load_studies
    from causalshift.stages.options import method_of

    if before:
        adopt(before, runtime)
    method = method_of(params, name)
    phases = len(method.entry.modules) if name in CHAIN else None
    studies = load_studies()
    draw = 0 if phases and studies[0].source().inputs.tuned else None
    (trained,) = fit_methods([method], studies, params.seeds, runtime, name, phases=phases, draw=draw)
    write_method(trained, with_state=bool(phases))
