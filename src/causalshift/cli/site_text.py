"""An export's scores on a site, for the terminal."""

from typing import Any

import pandas as pd

from causalshift.cli.terminal import table_text
from causalshift.data.names import in_order
from causalshift.words import counted

MOST_GROUPS = 30
MOST_IN_MATRIX = 12
MOST_MISTAKES = 15


def site_text(scores: dict[str, Any]) -> str:
    """What `score_site` returned. Long tables show their worst rows; the JSON has them all."""
    auroc = "not defined for one class" if scores["auroc"] is None else f"{scores['auroc']:.3f}"
    confidence = sum(each["n"] * each["confidence"] for each in scores["reliability"]) / scores["n"]
    worst = scores["worst"]
    blocks = [
        f"{scores['model']} on {counted(scores['n'], scores['inputs'])}, read as {scores['layout']}",
        f"Accuracy           {scores['accuracy']:.1%} (95% interval {_interval(scores)})\n"
        f"Balanced accuracy  {scores['balanced_accuracy']:.1%}\n"
        f"Worst group        {scores['worst_group']:.1%} ({worst['group']}, {counted(worst['n'], 'example')})\n"
        f"AUROC              {auroc}\n"
        f"Calibration error  {scores['ece']:.1%} (mean confidence {confidence:.1%})",
        _groups("class", scores["by_class"]),
    ]
    if len(scores["by_domain"]) > 1:
        blocks.append(_groups("domain", scores["by_domain"]))
    if scores["by"]:
        blocks.append(_groups(" / ".join(scores["by"]), scores["by_group"]))
    blocks.append(_confusion(scores["confusion"]))
    if scores["notes"]:
        blocks.append("\n".join(f"Note: {note}" for note in scores["notes"]))
    return "\n\n".join(blocks)


def _interval(scores: dict[str, Any]) -> str:
    return f"{scores['low']:.1%} to {scores['high']:.1%}"


def _groups(what: str, groups: list[dict[str, Any]]) -> str:
    title = f"By {what}"
    if len(groups) > MOST_GROUPS:
        title += f", the worst {MOST_GROUPS} of {len(groups):,} (--out writes them all)"
        groups = sorted(groups, key=lambda group: (group["accuracy"], -group["n"]))[:MOST_GROUPS]
    cells = [(f"{group['n']:,}", f"{group['accuracy']:.1%}", _interval(group)) for group in groups]
    table = pd.DataFrame(cells, [group["group"] for group in groups], ["n", "accuracy", "95% interval"])
    return f"{title}\n{table_text(table)}"


def _confusion(cells: list[list[Any]]) -> str:
    labels, names = in_order(cell[0] for cell in cells), in_order(name for cell in cells for name in cell[:2])
    if len(names) <= MOST_IN_MATRIX:
        counts = {(label, prediction): count for label, prediction, count in cells}
        matrix = pd.DataFrame([[counts.get((label, name), 0) for name in names] for label in labels], labels, names)
        return f"Confusion matrix: a row for each label, a column for each prediction\n{table_text(matrix)}"
    mistakes = sorted((cell for cell in cells if cell[0] != cell[1]), key=lambda cell: -cell[2])[:MOST_MISTAKES]
    if not mistakes:
        return "Confusion: no mistakes"
    table = pd.DataFrame([cell[1:] for cell in mistakes], [cell[0] for cell in mistakes], ["taken for", "n"])
    return f"Confusion, the commonest mistakes (--out writes them all)\n{table_text(table)}"
