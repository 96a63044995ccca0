"""Random search: the parameters of each draw, and the plans among which a method chooses."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from causalshift.config.base import naming_keys
from causalshift.config.params import Params
from causalshift.config.search import MAX_CANDIDATES, Range
from causalshift.errors import CausalShiftError
from causalshift.keys import digest
from causalshift.objectives.registry import objective_options
from causalshift.training.plan import Plan, chain_plan, method_plans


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


def drawn(params: Params, seed: int, draw: int, entry: str | None = None) -> tuple[Params, dict[str, Any]]:
    """The parameters under a draw, and the values that it sets. Draw 0 is the parameters as they are written.

    What an `entry` under compare fixes for itself is not drawn, unless its own ranges name it.
    """
    if draw == 0:
        return params, {}
    values, tried = params.model_dump(), {}
    own = values["compare"][entry] if entry else {}
    for key, span in params.search.ranges.items():
        section, _, name = key.partition(".")
        values[section][name] = draw_value(span, seed, draw, key, type(values[section].get(name)) is int)
        if name not in own.get(section, {}):
            tried[key] = values[section][name]
    for key, span in params.compare[entry].search.ranges.items() if entry else ():
        section, _, name = key.partition(".")
        usual = _options(own) if section == "options" else values[section]
        own[section][name] = tried[key] = draw_value(span, seed, draw, key, type(usual.get(name)) is int)
    try:
        with naming_keys():
            return Params.model_validate(values), tried
    except CausalShiftError as error:
        raise CausalShiftError(f"{error} It comes from search.ranges, in draw {draw} of seed {seed}.") from error


def candidate_plans(params: Params, method: str, seed: int) -> list[tuple[int, dict[str, Any], Plan]]:
    """Each distinct plan of a method, with its draw and the values tried. Under `compare` each draw has the entry's
    whole grid. A name that is neither an entry nor an ablation row is the chain's.
    """
    found: dict[str, tuple[int, dict[str, Any], Plan]] = {}
    for draw in range(params.search.draws):
        changed, tried = drawn(params, seed, draw, method if method in params.compare else None)
        if method in params.compare:
            plans = method_plans(changed, method)
        else:
            plans = [({}, chain_plan(changed, params.ablation.get(method, params.chain)))]
        for values, plan in plans:
            found.setdefault(plan.model_dump_json(), (draw, tried | values, plan))
        if len(found) > MAX_CANDIDATES:
            raise CausalShiftError(
                f"params.yaml: search.draws times compare.{method}.search is more than {MAX_CANDIDATES} combinations."
            )
    return list(found.values())


def _options(entry: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return objective_options(entry["objective"], entry["options"]).model_dump()
    except ValidationError:  # reported by its key when the plan is made
        return {}
