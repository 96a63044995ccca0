"""A name for each latent, from the data's own columns. They are read for this alone, and change no model."""

import numpy as np
import pandas as pd

from causalshift.data.store.prepared import META
from causalshift.reports.drawing import text
from causalshift.reports.graph_fits import FittedGraph
from causalshift.shortcuts.diagnosis import within_class_shares
from causalshift.stats.score import balanced_weights

MOST_VALUES, FEWEST_ROWS = 20, 10
# A column names a latent when it explains so much of its variance within classes.
LEAST_SHARE = 0.4


def name_latents(fitted: FittedGraph, rows: pd.DataFrame) -> None:
    """Set each latent's `name`: what lies at its low end, against what lies at its high end."""
    labels, shares, scores = pd.factorize(rows["label"])[0], {}, fitted.scores
    for column in (name for name in rows if name == "domain" or name.startswith(META)):
        counts = rows[column].value_counts()
        if 1 < len(counts) <= MOST_VALUES and len(rows) >= FEWEST_ROWS * len(counts):
            codes = pd.factorize(rows[column], use_na_sentinel=False)[0]
            shares[column] = within_class_shares(scores, labels, codes, balanced_weights(labels, codes))
    for place, values in enumerate(scores.T):
        node = fitted.graph.nodes[f"z{place}"]
        best = max(shares, key=lambda column: shares[column][place], default=None)
        if best and shares[best][place] >= LEAST_SHARE:
            node["name"] = f"{text(best.removeprefix(META))}: {_ends(values, rows[best])}"
        elif node["role"] == "other":
            node["name"] = "unnamed"
        else:
            node["name"] = ("class " if node["role"] == "class" else "goes with ") + _ends(values, rows["label"])


def _ends(values: np.ndarray, groups: pd.Series) -> str:
    means = pd.Series(values).groupby(groups.astype(str).to_numpy()).mean()
    return f"{text(means.idxmin())} vs {text(means.idxmax())}"
