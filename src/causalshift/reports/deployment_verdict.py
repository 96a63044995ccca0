"""What deployment data adds to a verdict. The method to ship was chosen without it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from causalshift.config.names import BASELINE, FOR_DEPLOYMENT
from causalshift.data.examples import WARNING
from causalshift.deployment.check import Check
from causalshift.evaluation.checked import recorded
from causalshift.evaluation.results import by_seed
from causalshift.reports import deployment_words, finding_words
from causalshift.reports.answer import EXPORT, Case
from causalshift.stats.metrics import spread

SAW = "saw the deployment's inputs, so its figures are not those of domain generalisation"


def added(
    verdict: dict[str, Any], case: Case, check: Check, repair: pd.DataFrame, copies: Sequence[str]
) -> dict[str, Any]:
    """`check` is of the method that ships, and `repair` has the headline rows of the one that was trained for it."""
    cut = [each for each in case.detection.findings if each.name in case.detection.cut_along]
    export, lines = f"{EXPORT} --method {FOR_DEPLOYMENT}", deployment_words.lines(check, "")
    first = {"Forecast": deployment_words.forecast(check, f" of {case.choice.ship}"), **lines}
    if cut:
        what = f"{FOR_DEPLOYMENT} is ERM trained without {deployment_words.listed(cut)}"
    elif any(each.reason == "deployment" for each in case.detection.findings):
        what = f"Nothing can be repaired without labels, so {FOR_DEPLOYMENT} is ERM"
    else:
        what = f"No link was seen to change, so {FOR_DEPLOYMENT} is ERM, which keeps them all"
    tested = spread(by_seed(repair)["accuracy"])
    if (plain := case.rows[case.rows["method"] == BASELINE]).size:
        tested += f", where ERM has {spread(by_seed(plain)['accuracy'])}"
    last = {"For that deployment": f"{what}. Its test accuracy is {tested}. It {SAW}. To get it, run `{export}`."}
    answer = first | verdict["answer"] | last
    if case.shown and case.shown[0].reason == "deployment":
        answer["Next"] = f"{finding_words.advice(case.shown[0])} For use anywhere, run `{EXPORT}`."
    warnings = [
        *verdict["warnings"],
        *(each.removeprefix(WARNING) for each in copies),
        *deployment_words.warnings(check),
    ]
    record = recorded(check)
    record["forecast"]["method"] = case.choice.ship
    record["deployment"]["repair"] = {"method": FOR_DEPLOYMENT, "cut_along": [each.name for each in cut]}
    return verdict | record | {"answer": answer, "warnings": warnings}
