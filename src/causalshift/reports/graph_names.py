"""A name for each latent, from a finding's words or the data's own columns. It changes no model."""

import numpy as np
import pandas as pd

from causalshift.data.store.prepared import META
from causalshift.reports.drawing import text
from causalshift.reports.graph_fits import FittedGraph
from causalshift.shortcuts.stored import SplitDetection
from causalshift.stats.association import within_class_shares
from causalshift.stats.score import balanced_weights

MOST_VALUES, FEWEST_ROWS = 20, 10
# A column names a latent when it explains so much of its variance within classes.
LEAST_SHARE = 0.4


def name_latents(fitted: FittedGraph, rows: pd.DataFrame, detection: SplitDetection | None = None) -> None:
    """Set each latent's `name`: what lies at its low end, against what lies at its high end."""
    labels, shares, scores = pd.factorize(rows["label"])[0], {}, fitted.scores
    for column in (name for name in rows if name == "domain" or name.startswith(META)):
        counts = rows[column].value_counts()
        if 1 < len(counts) <= MOST_VALUES and len(rows) >= FEWEST_ROWS * len(counts):
            codes = pd.factorize(rows[column], use_na_sentinel=False)[0]
            shares[column] = within_class_shares(scores, labels, codes, balanced_weights(labels, codes))
    worded = _by_findings(scores, labels, detection.table.iloc[rows.index], detection) if detection else {}
    for place, values in enumerate(scores.T):
        node = fitted.graph.nodes[f"z{place}"]
        best = max(shares, key=lambda column: shares[column][place], default=None)
        if place in worded:
            node["name"] = worded[place]
        elif best and shares[best][place] >= LEAST_SHARE:
            node["name"] = f"{text(best.removeprefix(META))}: {_ends(values, rows[best])}"
        elif node["role"] == "other":
            node["name"] = "unnamed"
        else:
            node["name"] = ("class " if node["role"] == "class" else "goes with ") + _ends(values, rows["label"])


def _ends(values: np.ndarray, groups: pd.Series) -> str:
    means = pd.Series(values).groupby(groups.astype(str).to_numpy()).mean()
    return f"{text(means.idxmin())} vs {text(means.idxmax())}"


def _by_findings(
    scores: np.ndarray, labels: np.ndarray, table: pd.DataFrame, detection: SplitDetection
) -> dict[int, str]:
    names = {}
    for each in (each for each in reversed(detection.findings) if each.latent and each.words):
        codes = table[each.key("cue")].to_numpy()
        shares = within_class_shares(scores, labels, pd.factorize(codes)[0], balanced_weights(labels, codes))
        for place in np.flatnonzero(shares >= LEAST_SHARE):
            means = pd.Series(scores[:, place]).groupby(codes).mean()
            ends = sorted(filter(None, (each.usual, each.rare)), key=lambda end: means.get(end.values[0], 0))
            names[int(place)] = " vs ".join(text(end.words[0]) if end.words else "not" for end in ends)
    return names
