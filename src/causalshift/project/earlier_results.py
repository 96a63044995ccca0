"""Freshness of results from a release that stored no hashes of the parameters, as far as their records tell."""

from typing import Any

from causalshift.config.bias import PRIOR
from causalshift.config.names import CAUSAL
from causalshift.config.params import Params
from causalshift.errors import notice
from causalshift.files import read_json
from causalshift.methods.random_search import candidate_plans
from causalshift.stages import layout
from causalshift.stages.artifacts.models import FORMAT, method_folder, read_method
from causalshift.stages.options import method_of


def changed_sections(params: Params) -> list[str]:
    """Among those that DVC does not watch."""
    about, fit = read_json(layout.REPORTS / "evaluation.json", FORMAT), read_method(CAUSAL).fits[0]
    plan, listed = fit.record()["plan"], method_folder(CAUSAL) / "search.json"
    tried = read_json(listed, FORMAT)["candidates"] if listed.is_file() else []
    before: dict[int, Any] = {0: {}} | {each["draw"]: each["tried"] for each in tried if each["seed"] == fit.seed}
    now = {draw: values for draw, values, _ in candidate_plans(method_of(params, CAUSAL), fit.seed)}
    same_draws = now.keys() == before.keys() and all(now[draw].items() <= before[draw].items() for draw in now)
    biases = [read_json(file, FORMAT) for file in layout.BIAS.glob("*/*/bias.json") if file.parent.name != PRIOR]
    same = {
        "enable.environments": about.get("searched", True) == params.enable.environments,
        "search": same_draws and set(fit.rules) ^ set(params.search.rules) <= {"leave_one_out"},
        "swad": plan.get("swad") in (None, params.swad.model_dump()),
        "bias": tuple(about.get("biases", ())) == params.biases
        and all(tuple(each["models"]) == params.bias.models for each in biases)
        and all(each["chosen"] == each["choices"][params.bias.choose] for each in biases),
    }
    if all(same.values()):
        notice(
            "These results are from an earlier release, which recorded only some of the settings under search and "
            "bias. If you changed any since, run `causalshift repro` first."
        )
    return [name for name, holds in same.items() if not holds]
