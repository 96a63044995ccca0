"""The detector's findings as the causal model takes them: nodes for its graph, and an intervention."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from causalshift.causal.causes import Cause, CauseNode
from causalshift.core.attribute import Attribute
from causalshift.detect.finding import Finding
from causalshift.inputs.source import Source
from causalshift.keys import cache_key
from causalshift.mitigate.cut import Cut
from causalshift.shortcuts.looks import looks
from causalshift.shortcuts.stored import SplitDetection
from causalshift.shortcuts.treatments import content, exchange, source_swap, treatment
from causalshift.training.fit import Downstream, Edit, Intervention, Shortcuts


def shortcuts_of(source: Source, detection: SplitDetection, cut: Cut) -> Shortcuts:
    """The findings for the causal model's graph, and for its counterfactuals a `cut` of those that are cut."""
    findings = [each for each in detection.findings if each.outcome in ("found", "suspected")]
    attributes = {each.name: each.attribute(detection.table) for each in findings}
    nodes = [_node(each, len(source.rows)) for each in findings]
    swap_of = cache(partial(source_swap, source))

    def causes() -> list[Cause]:
        found = []
        for node, finding in zip(nodes, findings, strict=True):
            attribute, pixels = attributes[node.finding], len(source.inputs.shape) == 3 and not source.inputs.tuned
            words = [""]
            if pixels and finding.latent:
                contradicted = source.domains[attribute.conflicting(source.labels.numpy())]
                words = looks(swap_of(attribute), attribute.size, set(contradicted.tolist()))
            found += _by_look(source, node, attribute, words)
        return found

    key = cache_key([__name__], list(map(content, attributes.values())), [each.model_dump() for each in nodes])
    if not cut.strength:
        return Shortcuts(key, causes)
    # A cut that the user insists on may be of a guess, which is no finding.
    named = {
        name: attributes.get(name, own)
        for name, own in zip(detection.cut_along or [""], detection.attributes(), strict=True)
    }
    plain = treatment(source, list(named.values()), cut)

    def edit_under(downstream: Downstream) -> Edit | None:
        swaps = {}
        for name, attribute in named.items():
            # On features the swap is exact enough for a contrast. On pixels it must have won the trials.
            if not (attribute.span or source.inputs.tuned) and (cut.swap or len(source.inputs.shape) == 1):
                swaps[attribute] = replace(swap_of(attribute), shifts=downstream(name, swap_of(attribute).shifts))
        return partial(exchange, source, swaps, plain.removed) if swaps else None

    return Shortcuts(key, causes, Intervention(plain, edit_under))


def _node(finding: Finding, rows: int) -> CauseNode:
    return CauseNode(
        finding=finding.name,
        found=finding.outcome == "found",
        contradicting=finding.contradicting / rows,
        drop=finding.gap or 0.0,
    )


def _by_look(source: Source, node: CauseNode, attribute: Attribute, words: list[str]) -> list[Cause]:
    """`words` has one for each domain, or one for all."""
    of_row = np.array(words)[source.domains % len(words)]
    seen = pd.unique(of_row[source.train.numpy()])
    if len(seen) == 1:
        return [Cause(node.model_copy(update={"look": str(seen[0])}), attribute, np.ones(len(of_row), bool))]
    domains = {word: sorted(source.rows["domain"][of_row == word].unique()) for word in sorted(map(str, seen))}
    return [
        Cause(node.model_copy(update={"look": word, "domains": own}), attribute, of_row == word)
        for word, own in domains.items()
    ]
