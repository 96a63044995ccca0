"""The graph's edges from the domain and from the detector's findings.

No factor causes either, so these edges close no cycle and need no search. Each is an F-test between two regressions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel
from scipy import linalg, sparse
from scipy.special import chdtrc, fdtrc

from causalshift.core.attribute import Attribute
from causalshift.factors.independent import within_classes
from causalshift.mitigate.additive import indicator
from causalshift.stats.association import cramers_v, cross_table

# The chance that a node gets any edge by luck.
ALPHA = 0.01
# With fewer rows for each pair of domain and class, a domain has one effect on all classes.
ROWS_A_CELL = 20
MAX_VALUES = 400


class CauseNode(BaseModel):
    """A `finding` in the graph. One that has another `look` in other `domains` is a node for each.

    It is `found`, or only suspected. So many of the rows are `contradicting`, and accuracy on them has a `drop`.
    The rest are the weights of its edges, or 0.
    """

    finding: str
    found: bool
    contradicting: float
    drop: float
    look: str = ""
    domains: list[str] = []
    from_label: float = 0.0
    from_domain: float = 0.0
    to_factors: list[float] = []


@dataclass(frozen=True, eq=False)
class Cause:
    """A node with no edges yet, its `attribute`, and the rows [n] on which it is `present`."""

    node: CauseNode
    attribute: Attribute
    present: np.ndarray

    def of_rows(self, rows: np.ndarray) -> "Cause":
        own = Attribute(self.attribute.codes[rows], self.attribute.size, self.attribute.points_to_class)
        return Cause(self.node, own, self.present[rows])

    @cached_property
    def design(self) -> sparse.csr_array:
        """[n, values]: the indicators of its commonest values."""
        whole = sparse.diags_array(self.present.astype(float)) @ indicator(self.attribute.codes, self.attribute.size)
        return whole[:, np.argsort(-whole.sum(0), kind="stable")[:MAX_VALUES]]


@dataclass(frozen=True, eq=False)
class Outside:
    """The causes' `nodes`, the domain's edges to the factors and then to the label [m + 1], and the `effects` [n, m]
    that all those edges have.
    """

    nodes: list[CauseNode]
    domain_edges: np.ndarray
    effects: np.ndarray


def outside_edges(
    scores: np.ndarray, labels: np.ndarray, domains: np.ndarray, causes: Sequence[Cause], threshold: float
) -> Outside:
    """From scores [n, m] with variance 1, and codes [n] from 0. An edge weighs over the `threshold`, or is none."""
    counts = cross_table(domains, labels)
    of_class, of_domain = indicator(labels, counts.shape[1]), indicator(domains, len(counts))
    if len(labels) >= ROWS_A_CELL * counts.size:
        of_domain = indicator(domains * counts.shape[1] + labels, counts.size)

    nodes, effects = [], np.zeros_like(scores)
    for cause in causes:
        others = [each.design for each in causes if each is not cause]
        effect, significant = _added(scores, [of_class, of_domain, *others], cause.design)
        effect[cause.present] -= effect[cause.present].mean(0)
        weights = _balanced_shares(scores, effect, labels, domains, cause) ** 0.5
        weights *= significant & (weights > threshold)
        effects += effect * (weights > 0)
        own = cause.attribute.codes[cause.present]
        edges = {
            "from_label": round(cramers_v(cross_table(labels[cause.present], own))[0], 4),
            "from_domain": round(_by_domain(cause, labels, domains), 4),
            "to_factors": weights.round(4).tolist(),
        }
        nodes.append(cause.node.model_copy(update=edges))

    effect, significant = _added(scores - effects, [of_class], of_domain)
    effect = within_classes(effect, labels)
    weights = np.sqrt(np.square(effect).mean(0))
    weights *= significant & (weights > threshold)
    tie = cramers_v(counts)[0]
    return Outside(nodes, np.append(weights, tie * (tie > threshold)), effects + effect * (weights > 0))


def _added(scores: np.ndarray, known: list[sparse.csr_array], added: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The effect [n, m] of some columns beside the `known` ones, and whether it is significant [m]."""

    def fitted(parts: list[sparse.csr_array]) -> tuple[np.ndarray, np.ndarray, int]:
        design = sparse.hstack(parts, "csr")
        inverse, rank = linalg.pinvh((design.T @ design).toarray(), rtol=1e-10, return_rank=True)
        solved = inverse @ (design.T @ scores)
        return solved, np.square(scores - design @ solved).sum(0), rank

    (_, before, rank_before), (solved, after, rank) = fitted(known), fitted([*known, added])
    effect, gained, left = added @ solved[-added.shape[1] :], rank - rank_before, len(scores) - rank
    if min(gained, left) < 1:
        return effect, np.zeros(scores.shape[1], bool)
    ratio = ((before - after).clip(0) / gained) / (after / left + 1e-12)
    return effect, fdtrc(gained, left, ratio) <= ALPHA / scores.shape[1]


def _balanced_shares(
    scores: np.ndarray, effect: np.ndarray, labels: np.ndarray, domains: np.ndarray, cause: Cause
) -> np.ndarray:
    """[m]: the share of a factor's variance within classes that the cause would explain, were it random."""
    rows = cause.present
    cells = domains[rows] * (labels.max() + 1) + labels[rows]
    explained, rest = effect[rows].var(0), within_classes(scores[rows] - effect[rows], cells).var(0)
    return explained / (explained + rest + 1e-12)


def _by_domain(cause: Cause, labels: np.ndarray, domains: np.ndarray) -> float:
    """Cramér's V between the domain and the cause's state, within classes. It is 0 unless significant."""
    states = np.where(cause.present, cause.attribute.environments(labels) + 1, 0)
    strata = np.zeros_like(labels) if cause.attribute.points_to_class else labels
    statistic, freedom, most = 0.0, 0, 0
    for stratum in np.unique(strata):
        counts = cross_table(domains[strata == stratum], states[strata == stratum])
        counts = counts[counts.any(1)][:, counts.any(0)]
        expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
        statistic += (np.square(counts - expected) / expected).sum()
        freedom += (len(counts) - 1) * (counts.shape[1] - 1)
        most += counts.sum() * (min(counts.shape) - 1)
    if not freedom or chdtrc(freedom, statistic) > ALPHA:
        return 0.0
    return float(np.sqrt((statistic - freedom) / most))
