"""A mitigation as a network's fit takes it: which rows are drawn, how they are edited, and what the loss expects."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalshift.core.attribute import Attribute
from causalshift.execution.cache import once
from causalshift.inputs.source import Source
from causalshift.keys import cache_key
from causalshift.mitigate.cut import Cut
from causalshift.mitigate.mitigation import mitigation
from causalshift.shortcuts.swap import MOST_VALUES, Swap, fit_swap
from causalshift.training.fit import Treatment


def treatment(source: Source, attributes: Sequence[Attribute], cut: Cut) -> Treatment:
    labels = source.labels.numpy()
    found = mitigation(attributes, cut, labels, source.train.numpy(), len(source.split.classes))
    swaps = once(lambda: [source_swap(source, each) for each in found.swapped])

    def edit(inputs: Tensor, rows: Tensor) -> Tensor:
        return exchange(source, dict(zip(found.swapped, swaps(), strict=True)), found.removed, inputs, rows)

    return Treatment(
        cache_key([__name__], list(map(content, attributes)), cut),
        sampling=None if found.given is None else torch.from_numpy(found.weights(labels)).float(),
        offsets=None if found.offsets is None else torch.from_numpy(found.offsets).float(),
        edit=edit if found.swapped or found.removed else None,
        removed=found.removed,
    )


def content(attribute: Attribute) -> tuple[object, ...]:
    """For a cache key."""
    codes = hashlib.sha256(attribute.codes.astype("<i8").tobytes()).hexdigest()
    return codes, attribute.points_to_class, attribute.span


def exchange(
    source: Source, swaps: dict[Attribute, Swap], removed: Sequence[int], inputs: Tensor, rows: Tensor
) -> Tensor:
    """Each attribute, and the `removed` features, take the value of a training row that is drawn at random."""

    def donors() -> Tensor:
        return source.train[torch.randint(len(source.train), rows.shape)]

    def cues(attribute: Attribute, some: Tensor) -> Tensor:
        return torch.from_numpy(source.domains[some.numpy()] * attribute.size + attribute.codes[some.numpy()])

    for attribute, swap in swaps.items():
        inputs = swap(inputs, cues(attribute, rows), cues(attribute, donors()))
    if removed:
        inputs = inputs.clone()
        inputs[:, list(removed)] = source.inputs[donors()][:, list(removed)].to(inputs.device)
    return inputs


def source_swap(source: Source, attribute: Attribute) -> Swap:
    """The swap, fitted on training rows. Where they do not fit in memory, rare pairs of class and cue come first."""
    labels, codes, domains, rows = source.labels.numpy(), attribute.codes, source.domains, source.train.numpy()
    place_in_cell = pd.Series(rows).groupby([labels[rows], codes[rows], domains[rows]]).cumcount().to_numpy()
    rows = rows[np.argsort(place_in_cell, kind="stable")[: MOST_VALUES // int(np.prod(source.inputs.shape))]]
    sizes = len(source.split.classes), attribute.size, int(domains.max()) + 1
    return fit_swap(source.inputs[torch.from_numpy(rows)], labels[rows], codes[rows], domains[rows], sizes)
