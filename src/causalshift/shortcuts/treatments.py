"""A mitigation as a network's fit takes it: which rows are drawn, how they are edited, and what the loss expects."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalshift.causal.causes import Cause, CauseNode
from causalshift.core.attribute import Attribute
from causalshift.detect.finding import Finding
from causalshift.execution.cache import once
from causalshift.inputs.source import Source
from causalshift.keys import cache_key
from causalshift.mitigate.cut import Cut
from causalshift.mitigate.mitigation import mitigation
from causalshift.shortcuts.looks import looks
from causalshift.shortcuts.stored import SplitDetection
from causalshift.shortcuts.swap import MOST_VALUES, Swap, fit_swap
from causalshift.training.fit import Downstream, Edit, Intervention, Shortcuts, Treatment


def treatment(source: Source, attributes: Sequence[Attribute], cut: Cut) -> Treatment:
    labels = source.labels.numpy()
    found = mitigation(attributes, cut, labels, source.train.numpy(), len(source.split.classes))
    swaps = once(lambda: [source_swap(source, each) for each in found.swapped])

    def edit(inputs: Tensor, rows: Tensor) -> Tensor:
        return _edit(source, dict(zip(found.swapped, swaps(), strict=True)), found.removed, inputs, rows)

    return Treatment(
        cache_key([__name__], list(map(_content, attributes)), cut),
        sampling=None if found.given is None else torch.from_numpy(found.weights(labels)).float(),
        offsets=None if found.offsets is None else torch.from_numpy(found.offsets).float(),
        edit=edit if found.swapped or found.removed else None,
        removed=found.removed,
    )


def _content(attribute: Attribute) -> tuple[object, ...]:
    codes = hashlib.sha256(attribute.codes.astype("<i8").tobytes()).hexdigest()
    return codes, attribute.points_to_class, attribute.span


def _edit(source: Source, swaps: dict[Attribute, Swap], removed: Sequence[int], inputs: Tensor, rows: Tensor) -> Tensor:
    """Each attribute, and the `removed` features, take the value of a training row that is drawn at random."""

    def donors() -> Tensor:
        return source.train[torch.randint(len(source.train), rows.shape)]

    for attribute, swap in swaps.items():
        cues = (
            source.domains[each.numpy()] * attribute.size + attribute.codes[each.numpy()] for each in (rows, donors())
        )
        inputs = swap(inputs, *map(torch.from_numpy, cues))
    if removed:
        inputs = inputs.clone()
        inputs[:, list(removed)] = source.inputs[donors()][:, list(removed)].to(inputs.device)
    return inputs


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
            words = looks(swap_of(attribute), attribute.size) if pixels and finding.latent else [""]
            found += _by_look(source, node, attribute, words)
        return found

    key = cache_key([__name__], list(map(_content, attributes.values())), [each.model_dump() for each in nodes])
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
        return partial(_edit, source, swaps, plain.removed) if swaps else None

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


def source_swap(source: Source, attribute: Attribute) -> Swap:
    """The swap, fitted on training rows. Where they do not fit in memory, rare pairs of class and cue come first."""
    labels, codes, domains, rows = source.labels.numpy(), attribute.codes, source.domains, source.train.numpy()
    place_in_cell = pd.Series(rows).groupby([labels[rows], codes[rows], domains[rows]]).cumcount().to_numpy()
    rows = rows[np.argsort(place_in_cell, kind="stable")[: MOST_VALUES // int(np.prod(source.inputs.shape))]]
    sizes = len(source.split.classes), attribute.size, int(domains.max()) + 1
    return fit_swap(source.inputs[torch.from_numpy(rows)], labels[rows], codes[rows], domains[rows], sizes)
