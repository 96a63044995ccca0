"""A mitigation as a network's fit takes it: which rows are drawn, how they are edited, and what the loss expects."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalshift.core.attribute import Attribute
from causalshift.detect.finding import Detection
from causalshift.execution.cache import once
from causalshift.inputs.source import Source
from causalshift.keys import cache_key
from causalshift.mitigate.cut import FIRST_TRIED, Cut
from causalshift.mitigate.mitigation import Mitigation, mitigation
from causalshift.shortcuts.swap import MOST_VALUES, Swap, fit_swap
from causalshift.training.fit import Shortcuts, Treatment


def treatment(source: Source, attributes: Sequence[Attribute], cut: Cut, draws: bool = True) -> Treatment:
    """Unless the fit `draws` its batches by the weights, all of the correction goes into the offsets."""
    found, labels = _mitigation(source, attributes, cut), source.labels.numpy()
    found = found if draws else replace(found, weighted_share=0)
    pairs = [torch.from_numpy(source.domains * each.size + each.codes) for each in found.swapped]
    swaps, removed = once(lambda: [source_swap(source, each) for each in found.swapped]), list(found.removed)

    def donors(rows: Tensor) -> Tensor:
        return source.train[torch.randint(len(source.train), rows.shape)]

    def edit(inputs: Tensor, rows: Tensor) -> Tensor:
        for swap, own in zip(swaps(), pairs, strict=True):
            inputs = swap(inputs, own[rows], own[donors(rows)])
        if removed:
            inputs = inputs.clone()
            inputs[:, removed] = source.inputs[donors(rows)][:, removed].to(inputs.device)
        return inputs

    contents = [
        (hashlib.sha256(each.codes.astype("<i8").tobytes()).hexdigest(), each.points_to_class, each.span)
        for each in attributes
    ]
    weighs = found.given is not None and draws
    return Treatment(
        cache_key([__name__], contents, cut, draws),
        sampling=torch.from_numpy(found.weights(labels)).float() if weighs else None,
        offsets=None if found.offsets is None else torch.from_numpy(found.offsets).float(),
        edit=edit if pairs or removed else None,
        removed=found.removed,
    )


def shortcuts_of(source: Source, detection: Detection, draws: bool) -> Shortcuts | None:
    """What the causal model takes of the findings that are repaired by default."""
    if not (repaired := detection.repaired):
        return None
    attributes, cut = [each.attribute(detection.table) for each in repaired], FIRST_TRIED[0]
    weights = replace(_mitigation(source, attributes, cut), weighted_share=1).weights(source.labels.numpy())
    evidence = [(each.contradicting / len(source.rows), each.gap or 0.0) for each in repaired]
    return Shortcuts(attributes, evidence, treatment(source, attributes, cut, draws), weights)


def _mitigation(source: Source, attributes: Sequence[Attribute], cut: Cut) -> Mitigation:
    return mitigation(attributes, cut, source.labels.numpy(), source.train.numpy(), len(source.split.classes))


def source_swap(source: Source, attribute: Attribute) -> Swap:
    """The swap, fitted on training rows. Where they do not fit in memory, rare pairs of class and cue come first."""
    labels, codes, domains, rows = source.labels.numpy(), attribute.codes, source.domains, source.train.numpy()
    place_in_cell = pd.Series(rows).groupby([labels[rows], codes[rows], domains[rows]]).cumcount().to_numpy()
    rows = rows[np.argsort(place_in_cell, kind="stable")[: MOST_VALUES // int(np.prod(source.inputs.shape))]]
    sizes = len(source.split.classes), attribute.size, int(domains.max()) + 1
    return fit_swap(source.inputs[torch.from_numpy(rows)], labels[rows], codes[rows], domains[rows], sizes)
