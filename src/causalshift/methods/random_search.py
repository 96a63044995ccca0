"""Random search: the parameters of each draw, and the plans among which a method chooses."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from causalshift.config.base import naming_keys
from causalshift.config.causal import ModuleOptions
from causalshift.config.search import MAX_CANDIDATES, Range
from causalshift.errors import CausalShiftError
from causalshift.keys import digest
from causalshift.methods.method import Method
from causalshift.methods.plans import method_plans
from causalshift.objectives.registry import objective_options
from causalshift.training.plan import Plan


def draw_value(span: Range, seed: int, draw: int, key: str, whole: bool) -> Any:
    """It follows from the key's name, so all methods try the same shared values and a new range moves no other."""
    position = np.random.default_rng(int(digest(seed, draw, key), 16)).random()
    if span.choice:
        return span.choice[int(position * len(span.choice))]
    if span.log_uniform:
        low, high = map(math.log, span.log_uniform)
        value = math.exp(low + position * (high - low))
    else:
        low, high = span.uniform or (0, 0)
        value = low + position * (high - low)
    return round(value) if whole else float(f"{value:.4g}")


def drawn(method: Method, seed: int, draw: int) -> tuple[Method, dict[str, Any]]:
    """The method under a draw, and the values that it sets. Draw 0 is the method as it is written.

    What its entry fixes for itself is not drawn, unless the entry's own ranges name it.
    """
    if draw == 0:
        return method, {}
    values, tried = method.model_dump(), {}
    own, shared = values["entry"], values | values["modules"]
    for key, span in method.search.ranges.items():
        section, _, name = key.partition(".")
        if shared[section]:
            shared[section][name] = draw_value(span, seed, draw, key, type(shared[section].get(name)) is int)
            if name not in own.get(section, {}):
                tried[key] = shared[section][name]
    for key, span in method.entry.search.ranges.items():
        section, _, name = key.partition(".")
        usual = _options(own) if section == "options" else shared[section]
        own[section][name] = tried[key] = draw_value(span, seed, draw, key, type(usual.get(name)) is int)
    try:
        with naming_keys():
            return Method.model_validate(values | {"modules": ModuleOptions(**values["modules"])}), tried
    except CausalShiftError as error:
        raise CausalShiftError(f"{error} It comes from search.ranges, in draw {draw} of seed {seed}.") from error


def candidate_plans(method: Method, seed: int) -> list[tuple[int, dict[str, Any], Plan]]:
    """Each distinct plan, with its draw and the values tried. Each draw has the entry's whole grid."""
    found: dict[str, tuple[int, dict[str, Any], Plan]] = {}
    for draw in range(method.search.draws):
        changed, tried = drawn(method, seed, draw)
        for values, plan in method_plans(changed):
            found.setdefault(plan.model_dump_json(), (draw, tried | values, plan))
        if len(found) > MAX_CANDIDATES:
            raise CausalShiftError(
                f"params.yaml: search.draws times {method.key}.search is more than {MAX_CANDIDATES} combinations."
            )
    return list(found.values())


def _options(entry: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return objective_options(entry["objective"], entry["options"]).model_dump()
    except ValidationError:  # reported by its key when the plan is made
        return {}
