"""Two models on the same rows, in words and as a table."""

import pandas as pd

from causalshift.detect.comparing import Change, Comparison
from causalshift.reports import finding_words
from causalshift.reports.blocks import Table
from causalshift.words import figure

STATUS = {"shrank": "shrank", "grew": "grew", "same": "did not clearly change", "unknown": "cannot be compared"}
CAPTION = (
    "Each gap is measured on the same rows for both models. A cue that nothing contradicts has no gap: give both "
    "models, and not their predictions, to compare the share of answers that an edit of it changes."
)


def _size(change: Change, size: float | None, numeric: bool) -> str:
    if size is None:
        return ""
    if change.by_edit:
        return f"{size:.0%} of answers changed"
    return f"a gap of {figure(size)}" if numeric else f"a gap of {100 * size:.0f} points"


def changes(comparison: Comparison, numeric: bool) -> str:
    said = []
    for each in comparison.changes:
        sizes = f", from {_size(each, each.before, numeric)} to {_size(each, each.after, numeric)}"
        said.append(f"{each.name} {STATUS[each.status]}{sizes if each.before is not None else ''}.")
    if not said:
        return "Neither model has a finding, and no reliance grew."
    return " ".join(said if any(each.status == "grew" for each in comparison.changes) else [*said, "None grew."])


def cost(comparison: Comparison, numeric: bool) -> str:
    own, what = comparison, "costs" if comparison.cost > 0 else "gains"
    size = finding_words.interval(abs(own.cost), own.error, "" if numeric else "-", numeric)
    if numeric:
        return f"The mean error went from {figure(own.before)} to {figure(own.after)}: the later model {what} {size}."
    return f"Accuracy went from {own.before:.1%} to {own.after:.1%}: the later model {what} {size}."


def table(comparison: Comparison, numeric: bool) -> Table:
    rows = [
        (
            each.name,
            STATUS[each.status].capitalize(),
            ": ".join(filter(None, (each.outcome_before, _size(each, each.before, numeric)))),
            ": ".join(filter(None, (each.outcome_after, _size(each, each.after, numeric)))),
        )
        for each in comparison.changes
    ]
    return Table(pd.DataFrame(rows, columns=["Cue", "Change", "Before", "After"]), CAPTION, prose=True)
