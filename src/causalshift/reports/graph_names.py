"""A name for each node, from a finding's words or the data's own columns. It changes no model."""

import numpy as np
import pandas as pd

from causalshift.data.store.prepared import META
from causalshift.detect.finding import End, Finding
from causalshift.reports.drawing import text
from causalshift.reports.finding_words import named
from causalshift.reports.graph_fits import FittedGraph, finding_nodes, strongest_finding
from causalshift.shortcuts.stored import SplitDetection
from causalshift.stats.association import within_class_shares
from causalshift.stats.score import balanced_weights

MOST_VALUES, FEWEST_ROWS = 20, 10
# A column names a latent when it explains so much of its variance within classes.
LEAST_SHARE = 0.4


def name_latents(fitted: FittedGraph, rows: pd.DataFrame, detection: SplitDetection | None = None) -> None:
    """Set each finding's `name`, and each latent's: what lies at its low end, against what lies at its high end."""
    graph, findings = fitted.graph, {each.name: each for each in detection.findings} if detection else {}
    for about in (graph.nodes[node] for node in finding_nodes(graph)):
        about["name"] = (
            _of_finding(about["look"], findings[about["finding"]]) if about["finding"] in findings else about["finding"]
        )
    labels, shares, scores = pd.factorize(rows["label"])[0], {}, fitted.scores
    for column in (name for name in rows if name == "domain" or name.startswith(META)):
        counts = rows[column].value_counts()
        if 1 < len(counts) <= MOST_VALUES and len(rows) >= FEWEST_ROWS * len(counts):
            codes = pd.factorize(rows[column], use_na_sentinel=False)[0]
            shares[column] = within_class_shares(scores, labels, codes, balanced_weights(labels, codes))
    worded = _by_findings(scores, labels, detection.table.iloc[rows.index], detection) if detection else {}
    for place, values in enumerate(scores.T):
        node, parent = graph.nodes[f"z{place}"], strongest_finding(graph, f"z{place}")
        best = max(shares, key=lambda column: shares[column][place], default=None)
        if place in worded:
            node["name"] = worded[place]
        elif best and shares[best][place] >= LEAST_SHARE:
            node["name"] = f"{text(best.removeprefix(META))}: {_ends(values, rows[best])}"
        elif parent and node["role"] == "shortcut":
            node["name"] = f"part of {graph.nodes[parent]['name']}"
        elif node["role"] == "class":
            node["name"] = f"class {_ends(values, rows['label'])}"
        else:
            node["name"] = "unnamed"


def _of_finding(look: str, finding: Finding) -> str:
    if not finding.latent:
        return text(named(finding), 60)
    if finding.words:
        return _in_words([end for end in (finding.usual, finding.rare) if end])
    return look or (f"like {text(finding.resembles)}" if finding.resembles else finding.name)


def _in_words(ends: list[End]) -> str:
    words = [text(end.words[0]) for end in ends if end.words]
    return " vs ".join(words) if len(words) > 1 else f"{words[0]} or not"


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
            names[int(place)] = _in_words(ends)
    return names
