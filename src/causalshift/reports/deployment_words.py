"""A check of deployment data in words. The audit, the monitor and the verdict all say it this way."""

from collections.abc import Sequence

from causalshift.deployment.check import Check
from causalshift.detect.finding import PARTED, Cue
from causalshift.evaluation.checked import TO_LABEL
from causalshift.reports import finding_words
from causalshift.words import counted, figure, some

MAX_LISTED = 3
# The interval counts as wide from here.
WIDE = 0.15
UNSEEN = "Without labels, nothing can show that the same input now has another class."
WHY_WIDE = {
    "links": "a cue's link to the class is itself an estimate",
    "blurred": "the cue is blurred in the features, so more of its link may be gone than can be seen",
    "parted": "the model follows one of two signals that have parted, and only labels can say if it is the right one",
    "harder": "the rows are harder, and no cue explains that",
    "drift": "the inputs have drifted, and labelled data says little of inputs that it never saw",
    "disagrees": "the model departs from a linear one far more often than it did, so check how its inputs are prepared",
}


def forecast(check: Check) -> str:
    if error := check.error:
        return (
            f"Expect a mean error of about {figure(error.error)} there ({figure(error.low)} to {figure(error.high)}), "
            f"against {figure(error.validation)} in validation, because {_because(check)}."
        )
    own = check.forecast
    return (
        f"Expect about {own.accuracy:.0%} there ({100 * own.low:.0f} to {100 * own.high:.0f}), against "
        f"{own.validation:.0%} in validation, because {_because(check)}."
    )


def _because(check: Check) -> str:
    deployed, causes, labels = check.deployed, check.forecast.causes, check.answer.labels
    if named := [each for each in check.findings if each.name != PARTED]:
        verb = "goes" if len(named) == 1 else "go"
        said = f"{listed(named)} no longer {verb} with the {finding_words.noun(named[0])} as before"
    elif "parted" in causes:
        said = "two signals that agreed in the labelled data have parted"
    elif "links" in causes:
        said = "the links that have changed are ones that the model hardly depends on, or that you keep"
    elif deployed.harder:
        said = "more of the rows are hard to classify" + (", in inputs that have drifted" if deployed.drifted else "")
    elif "disagrees" in causes:
        said = "the model answers otherwise than a linear one does, far more often than it did"
    elif deployed.shares_changed:
        said = "the classes' shares have changed"
    elif deployed.drifted:
        said = "the inputs have drifted, but are no harder to classify"
    else:
        said = "nothing that the model relies on was seen to change"
    said = said if named else finding_words.in_terms(said, bool(check.error))
    return f"{said} (with your {counted(labels, 'label')} counted)" if labels else said


def listed(cues: Sequence[Cue]) -> str:
    names = list(map(finding_words.short, cues))
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more


def warnings(check: Check) -> list[str]:
    """Where no account of the shift fits, and no label says more."""
    own = check.answer
    if own.labels or own.causes in ([], ["links"]):
        return []
    return ["The forecast is rough, since no known cue explains all that has changed. A few labels would settle it."]


def lines(check: Check, how_to_label: str) -> dict[str, str]:
    """Those that follow the forecast, by their titles."""
    said = {
        "Forecast's range": finding_words.in_terms(_sureness(check), bool(check.error)),
        "Links there": _links(check),
        "Other changes": _others(check),
    }
    own = check.answer
    if how_to_label and own.labels < check.deployed.rows:
        count = min(max(TO_LABEL, 2 * own.labels), check.deployed.rows)
        said["What to label"] = f"The first {count} rows by label_rank would settle the most. {how_to_label}"
    return said


def _sureness(check: Check) -> str:
    own = check.answer
    wide = own.high - own.low >= (3 * WIDE * check.error.error if check.error else WIDE)
    opening = f"It is a 90% interval, from {counted(check.deployed.rows, 'row')}"
    if own.labels:
        return (
            f"{opening} and {counted(own.labels, 'label')}. It holds if those were chosen by label_rank, or at random."
        )
    if not wide and not own.causes:
        return f"{opening} with no labels. {UNSEEN}"
    causes = "; ".join(WHY_WIDE[each] for each in own.causes) or "the rows are few"
    return f"{opening} with no labels. It is {'wide' if wide else 'widened'} because {causes}."


def _links(check: Check) -> str:
    titles, parts = {"changed": "Changed", "holds": "Holding", "unknown": "Cannot be told"}, []
    for status, title in titles.items():
        cues = [each for each in check.deployed.links if each.deployment and each.deployment.status == status]
        if cues:
            parts.append(f"{title}: {listed(cues)}.")
    return " ".join(parts) or "The model was not shown to rely on any one column, word or pattern."


def _others(check: Check) -> str:
    deployed, parts = check.deployed, []
    shares = finding_words.in_terms("classes' shares", bool(check.error))
    if deployed.shares_changed:
        most = max(deployed.shares, key=lambda each: (round(abs(each.deployment - each.source), 3), each.deployment))
        parts.append(
            f"The {shares} have changed: {most.label!r} from {most.source:.0%} to about {most.deployment:.0%}."
        )
    if deployed.drifted:
        columns = f", most of all in {some(deployed.drifted_columns, MAX_LISTED)}" if deployed.drifted_columns else ""
        novel = f", and {deployed.novel:.0%} of the rows are unlike any labelled one" if deployed.novel >= 0.01 else ""
        parts.append(f"The inputs have drifted{columns}{novel}.")
    if parts:
        return f"{' '.join(parts)} That is no shortcut."
    return f"No drift was seen, and no change in the {shares}." if deployed.shares else "No drift was seen."
