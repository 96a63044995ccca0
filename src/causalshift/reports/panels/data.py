"""What is in the data."""

from collections.abc import Iterator

import pandas as pd

from causalshift.data.names import in_order
from causalshift.evaluation.results import Results
from causalshift.reports.blocks import Panel, Table, Text

MOST_CLASSES = 25


def panels(run: Results) -> Iterator[Panel]:
    if run.dataset:
        cells = pd.DataFrame(run.dataset["counts"], columns=["domain", "label", "n"])
        table = cells.pivot_table("n", "label", "domain", "sum", 0)
        shown = table.loc[in_order(table.sum(axis=1).nlargest(MOST_CLASSES).index), in_order(table.columns)]
        caption = "Examples by class and domain."
        caption += f" The {hidden:,} smallest classes are left out." if (hidden := len(table) - len(shown)) else ""
        counts = Table(shown.map("{:,}".format).rename_axis("Class").reset_index(allow_duplicates=True), caption)
        yield Panel("data", "Data", [*(Text(note, "note") for note in run.dataset["notes"]), counts])
