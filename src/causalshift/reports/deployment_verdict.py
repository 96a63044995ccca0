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
from causalshift.reports.answer import EXPORT, Case, headline
from causalshift.stats.metrics import spread

SAW = "saw the deployment's inputs, so its figures are not those of domain generalisation"


def added(
    verdict: dict[str, Any], case: Case, check: Check, repair: pd.DataFrame, copies: Sequence[str]
) -> dict[str, Any]:
    """The `case` has the deployment's findings, and `check` is of the method that ships. `repair` has the headline rows
    of the method that was trained for the deployment.
    """
    cut = [each for each in case.detection.findings if each.name in case.detection.cut_along]
    changed = [each for each in case.shown if each.reason == "deployment"]
    export, lines = f"{EXPORT} --method {FOR_DEPLOYMENT}", deployment_words.lines(check, "")
    first = {"Forecast": f"For {case.choice.ship}: {deployment_words.forecast(check)}", **lines}
    if changed:
        found = (
            f"{finding_words.called(changed[0])}. {finding_words.why(changed[0])} {finding_words.change(changed[0])}"
        )
        also = f" Also {deployment_words.listed(case.shown[1:])}." if case.shown[1:] else ""
        answer = {"Found": found + also, "How sure": finding_words.sureness(changed[0])}
        answer["Next"] = f"{finding_words.advice(changed[0])} For use anywhere else, run `{EXPORT}`."
        verdict = verdict | {"outcome": "found", "shortcut": True, "answer": verdict["answer"] | answer}
        verdict["headline"] = headline(case) + (f" For the deployment, ship {FOR_DEPLOYMENT}." if cut else "")
    if cut:
        what = f"{FOR_DEPLOYMENT} is ERM trained without {deployment_words.listed(cut)}"
    elif changed:
        what = f"Nothing can be repaired without labels, so {FOR_DEPLOYMENT} is ERM"
    else:
        what = f"No link was seen to change, so {FOR_DEPLOYMENT} is ERM, which keeps them all"
    tested = spread(by_seed(repair)["accuracy"])
    if (plain := case.rows[case.rows["method"] == BASELINE]).size:
        tested += f", where ERM has {spread(by_seed(plain)['accuracy'])}"
    last = {"For that deployment": f"{what}. Its test accuracy is {tested}. It {SAW}. To get it, run `{export}`."}
    warnings = [
        *verdict["warnings"],
        *(each.removeprefix(WARNING) for each in copies),
        *deployment_words.warnings(check),
    ]
    record = recorded(check)
    record["forecast"]["method"] = case.choice.ship
    record["deployment"]["repair"] = {"method": FOR_DEPLOYMENT, "cut_along": [each.name for each in cut]}
    return (
        verdict | record | case.detection.answers() | {"answer": first | verdict["answer"] | last, "warnings": warnings}
    )
