"""From a method to its plans: a step budget cut into phases, each with its objective and modules."""

import itertools
from collections.abc import Mapping
from typing import Any

from causalshift.config.base import naming_keys
from causalshift.config.causal import ModuleOptions
from causalshift.config.search import MAX_CANDIDATES
from causalshift.config.training import MethodOptions, NetworkOptions, TrainOptions
from causalshift.errors import CausalShiftError
from causalshift.methods.method import Method
from causalshift.objectives.registry import objective_options, objective_type
from causalshift.training.plan import Phase, Plan, PlannedObjective, Span


def method_plans(method: Method) -> list[tuple[dict[str, Any], Plan]]:
    """Each combination in an entry's `search`, with its plan: one, when nothing is searched."""
    entry = method.entry
    axes = {
        (section, key): values
        for section in ("options", "train")
        for key, values in getattr(entry.search, section).items()
    }
    combinations = list(itertools.islice(itertools.product(*axes.values()), MAX_CANDIDATES + 1))
    if len(combinations) > MAX_CANDIDATES:
        raise CausalShiftError(f"params.yaml: {method.key}.search has more than {MAX_CANDIDATES} combinations.")
    plans = []
    for values in combinations:
        tried = dict(zip(axes, values, strict=True))
        changed = {section: dict(getattr(entry, section)) for section in ("options", "train")}
        for (section, key), value in tried.items():
            changed[section][key] = value
        plan = _method_plan(method, entry.model_copy(update=changed))
        plans.append(({".".join(axis): value for axis, value in tried.items()}, plan))
    return plans


def _method_plan(method: Method, entry: MethodOptions) -> Plan:
    with naming_keys(method.key, "network"):
        network = NetworkOptions.model_validate(method.network.model_dump() | entry.network)
    with naming_keys(method.key, "train"):
        train = TrainOptions.model_validate(method.train.model_dump() | entry.train)
    if entry.modules and network.latents < 2:
        raise CausalShiftError(f"params.yaml: {method.key}.network.latents: the causal modules need 2 or more.")
    if train.batches in ("balanced", "per_group") and entry.objective == "importance" and entry.enabled:
        raise CausalShiftError(
            f"params.yaml: {method.key}: importance weights on balanced batches would correct twice. Set its "
            "train.batches to plain."
        )
    handover = train.steps
    if entry.then:
        handover = min(max(round(train.steps * (1 - entry.then.share)), 1), train.steps - 1)
    objectives = [_objective(entry.objective, entry.options, 0, handover, method.key)]
    if then := entry.then:
        objectives.append(_objective(then.objective, then.options, handover, train.steps, f"{method.key}.then"))
    phases, bias = _phases(method.modules, objectives), _bias(method, objectives)
    return Plan(network=network, train=train, phases=phases, swad=method.swad_under(train), bias=bias)


def _bias(method: Method, objectives: list[PlannedObjective]) -> tuple[str, str | None] | None:
    entry = method.entry
    if not any(objective_type(each.name).needs_bias for each in objectives):
        if entry.bias or entry.bias_model:
            raise CausalShiftError(f"params.yaml: {method.key}: the objective {entry.objective} takes no bias.")
        return None
    bias = entry.bias or method.bias
    if bias is None and entry.enabled:
        raise CausalShiftError(f"params.yaml: {method.key} needs a bias. Name one with its `bias` or in bias.names.")
    return (bias, entry.bias_model) if bias else None


def _objective(name: str, values: Mapping[str, Any], start: int, end: int, key: str) -> PlannedObjective:
    try:
        objective_type(name)
    except CausalShiftError as error:
        raise CausalShiftError(f"params.yaml: {key}.objective: {error}") from error
    with naming_keys(key, "options"):
        options = objective_options(name, values).model_dump(mode="json")
    return PlannedObjective(name=name, options=options, start=start, end=end)


def _phases(options: ModuleOptions, objectives: list[PlannedObjective]) -> tuple[Phase, ...]:
    """The modules join in turn, a phase each, and a last phase spends what is left of the budget."""
    modules = options.active
    steps, spans, share, start = objectives[-1].end, {}, 0.0, 0
    for module in modules:
        share += modules[module].share or 1
        spans[module] = Span(start=start, end=min(round(share * steps), steps))
        if spans[module].end <= start:
            raise CausalShiftError(f"params.yaml: {module}.share is less than one of the {steps} steps in train.steps.")
        start = spans[module].end
    cuts = sorted({0} | {span.end for span in [*spans.values(), *objectives]})
    phases = []
    for start, end in itertools.pairwise(cuts):
        active = {module: modules[module] for module, span in spans.items() if span.start <= start}
        phases.append(
            Phase(
                start=start,
                end=end,
                objective=next(objective for objective in objectives if start < objective.end),
                modules=ModuleOptions(**active, entangled=options.entangled and "dag" in active),
                graph_search=spans["dag"] if "dag" in active else None,
            )
        )
    return tuple(phases)
