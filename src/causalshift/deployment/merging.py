"""A detection as deployment data leaves it: its findings, and the repair that suits that deployment."""

from typing import TypeVar

import numpy as np

from causalshift.core.attribute import MIN_GROUP
from causalshift.deployment.check import Check
from causalshift.deployment.reference import Summary
from causalshift.deployment.shift import Shift
from causalshift.detect.finding import OUTCOMES, PARTED, Detection, Finding, Tested
from causalshift.detect.thresholds import HOLDS_FROM
from causalshift.mitigate.cut import LEAVE_OUT, NO_CUT, Cut

Found = TypeVar("Found", bound=Detection)
# A link that has reversed is cut past nothing, up to this strength.
MAX_STRENGTH = 1.5


def with_check(detection: Found, check: Check, shift: Shift, summary: Summary) -> Found:
    """Changed links are its first findings. The repair cuts those, and leaves the links that hold."""
    transfers = {cue.name: cue.deployment for cue in check.deployed.links}
    earlier, changed = {each.name: each for each in detection.findings}, []
    for each in check.findings:
        if old := earlier.get(each.name):
            reason = "forced" if old.ruling == "forced" else "deployment"
            each = old.model_copy(update={"outcome": "found", "reason": reason, "deployment": each.deployment})
        changed.append(each)
    names = {each.name for each in changed}
    lists = {
        key: [
            each.model_copy(update={"deployment": transfers.get(each.name)})
            for each in getattr(detection, key)
            if each.name not in names
        ]
        for key in ("findings", "relies_on")
    }
    findings = sorted([*changed, *lists["findings"]], key=lambda each: OUTCOMES.index(each.outcome))

    added = {key: column for each in changed for key, column in summary.tables.get(each.name, {}).items()}
    if shift.unexplained and PARTED in names:
        space, parted = shift.reference.space, next(each for each in changed if each.name == PARTED)
        axis = shift.unexplained.axis
        scores = (
            summary.data.map(lambda features: space(features)[:, :-1] @ axis)
            - (space.means @ axis)[summary.data.labels]
        )
        added |= {
            parted.key("cue"): (scores > 0).astype(int),
            parted.key("contradicts"): np.zeros(len(scores), bool),
            parted.key("value"): scores,
        }
    table = detection.table.assign(**{key: column for key, column in added.items() if key not in detection.table})

    to_cut = [each for each in findings if _is_cut(each, detection, shift)]
    changes = {
        "findings": findings,
        "relies_on": lists["relies_on"],
        "tested": [_tested(each, names) for each in detection.tested],
        "table": table,
        "testable": detection.testable or bool(changed),
        "cut_along": [each.name for each in to_cut],
        "settled": _cut(to_cut, detection),
    }
    return detection.model_copy(update=changes)


def _tested(row: Tested, changed: set[str]) -> Tested:
    return row.model_copy(update={"outcome": "found", "reason": "deployment"}) if row.name in changed else row


def _is_cut(finding: Finding, before: Detection, shift: Shift) -> bool:
    """What changed is cut, if anything can be learnt without it. So is a found shortcut that is not seen to hold, where
    the rows have become harder. A pattern that was only suspected may be the class itself, unless it explains the fall.
    """
    was_found = finding.name in [each.name for each in before.repaired]
    if finding.ruling == "forced":
        return was_found
    if finding.outcome != "found":
        return False
    if finding.reason != "deployment":
        return was_found and shift.harder and not (finding.deployment and finding.deployment.status == "holds")
    if finding.latent:
        return was_found or (finding.name in before.cut_along and bool(shift.parting) and not shift.unexplained)
    if finding.span or finding.phrase:
        return True
    # Reweighting takes the rows to be otherwise alike.
    return was_found or (finding.contradicting >= MIN_GROUP and not shift.drifted_far)


def _cut(findings: list[Finding], before: Detection) -> Cut:
    if not findings:
        return NO_CUT
    if all(each.span for each in findings):
        return LEAVE_OUT
    parts = [
        each.deployment.kept if each.deployment and each.deployment.status == "changed" else None for each in findings
    ]
    kept = float(np.clip(np.mean([part or 0 for part in parts]), -1, 1))
    trials = [each for each in before.trials if each.strength and before.overrides.allow(each.cost)]
    if not before.trials or not {each.name for each in findings} <= set(before.cut_along):
        return Cut(False, round(float(np.clip(1 - kept, 0.5, MAX_STRENGTH)), 1))
    # The deployment is a blend of the source and of balanced data. A cue that is gone may seem to keep half.
    alike = max(kept - HOLDS_FROM, 0) / (1 - HOLDS_FROM)
    return max(trials, key=lambda each: alike * each.accuracy + (1 - alike) * each.score).cut if trials else NO_CUT
