"""From the parameters to the options that the core takes."""

from typing import Any

from causalshift.bias.options import Capturing
from causalshift.config.causal import ModuleOptions
from causalshift.config.names import ABLATION, BASELINE, CHAIN, FOR_DEPLOYMENT, INVARIANT, RESERVED
from causalshift.config.params import Params, enabled_modules
from causalshift.config.training import MethodOptions
from causalshift.methods.method import Method
from causalshift.methods.plans import method_plans
from causalshift.shortcuts.options import Detecting
from causalshift.training.plan import PLAIN, erm_plan


def method_of(params: Params, name: str) -> Method:
    """An entry under `compare`, a built-in method such as `causal`, or the causal model up to a module."""
    if name not in RESERVED:
        return entry_method(params, name, params.compared[name])
    if name == FOR_DEPLOYMENT:
        plain = params.compared.get(BASELINE, MethodOptions())
        return entry_method(params, name, plain.model_copy(update={"cut": "auto"})).without_rules()
    modules = ABLATION.get(name) or enabled_modules(params.enable, name if name in CHAIN else CHAIN[-1])
    entry = MethodOptions.model_validate({"modules": modules, **dict(params.invariant if name == INVARIANT else ())})
    method = entry_method(params, name, entry)
    # `invariant` takes over the causal model's draw, which leaves other rules nothing to choose.
    return method.without_rules() if name == INVARIANT else method


def entry_method(params: Params, name: str, entry: MethodOptions) -> Method:
    shared = {section: getattr(params, section) for section in ("network", "train", "search", "swad")}
    lacks_m2 = "dag" in entry.modules and "disentangle" not in entry.modules
    entangled = lacks_m2 and params.disentangle.prior == "independent"
    modules = ModuleOptions(**{module: getattr(params, module) for module in entry.modules}, entangled=entangled)
    bias = None if name in RESERVED else next(iter(params.bias.names), None)
    return Method(name=name, entry=entry, modules=modules, bias=bias, **shared)


def search_of(params: Params) -> Detecting:
    return Detecting(
        plan=erm_plan(params.network, params.train, **PLAIN),
        environments=params.environments,
        overrides=params.findings,
        enabled=params.enable.environments,
        other_groups=tuple(name for name in params.inferred if name != "inferred"),
    )


def capturing_of(params: Params) -> Capturing:
    return Capturing(bias=params.bias, backbone=params.backbone, plan=erm_plan(params.network, params.train))


def debiased(params: Params) -> dict[str, dict[str, Any]]:
    """The enabled entries that train beside a bias model, each with its objective, bias, and model if it names one."""
    named = {name: method_plans(method_of(params, name))[0][1].bias for name in params.compared}
    objectives = {name: entry.objective for name, entry in params.compared.items()}
    return {
        name: {"objective": objectives[name], "bias": bias[0], "model": bias[1]} for name, bias in named.items() if bias
    }
