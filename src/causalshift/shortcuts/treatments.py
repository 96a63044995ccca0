"""Turn a cut into what a fit is shown: which rows are drawn, how they are edited, and what the loss expects."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.special import log_softmax
from torch import Tensor

from causalshift.execution.cache import once
from causalshift.inputs.source import Source
from causalshift.keys import cache_key
from causalshift.shortcuts.cut import Cut, log_class_given_cue
from causalshift.shortcuts.finding import Finding
from causalshift.shortcuts.swap import MOST_VALUES, Swap, fit_swap
from causalshift.training.fit import Treatment


@dataclass(frozen=True, eq=False)
class Cues:
    """Each source row's cue [N], one of `kinds`. An inferred cue is the number of the class that it points to."""

    codes: np.ndarray
    kinds: int
    inferred: bool

    @classmethod
    def of(cls, finding: Finding) -> list["Cues"]:
        """Those that a cut takes away, strongest first. The first is also the table's `cue`."""
        first = cls(finding.table["cue"].to_numpy(), finding.kinds, finding.inferred)
        others = finding.repaired[1:]
        return [
            first,
            *(cls(finding.table[each.column("cue")].to_numpy(), each.kinds, each.inferred) for each in others),
        ]

    def environments(self, labels: np.ndarray) -> np.ndarray:
        """Given cues are the environments. Inferred ones make two: 0 agrees with the label, and 1 contradicts it."""
        return (self.codes != labels).astype(int) if self.inferred else self.codes

    def typicality(self, labels: np.ndarray) -> np.ndarray:
        """For each row [N], how common its cue is in its class, as a multiple of how common in the average class."""
        counts = np.zeros((labels.max() + 1, self.kinds))
        np.add.at(counts, (labels, self.codes), 1)
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        return (shares / shares[counts.any(1)].mean(0).clip(1e-12))[labels, self.codes]

    def contradicts(self, labels: np.ndarray) -> np.ndarray:
        """The rows [N] whose cue points to another class: of given cues, the least typical and those nearly as rare."""
        if self.inferred:
            return self.codes != labels
        typicality = self.typicality(labels)
        return typicality < (1 + typicality.min()) / 2 - 1e-9


def domain_codes(source: Source) -> np.ndarray:
    return pd.factorize(source.rows["domain"], sort=True)[0]


def treatment(source: Source, several: Sequence[Cues], cut: Cut) -> Treatment:
    """Several cues are taken to be independent within a class.

    The class prior is taken away whole at any strength, or balancing the classes would pass for the cut's gain.
    """
    labels, train, classes = source.labels.numpy(), source.train.numpy(), len(source.split.classes)
    prior = log_class_given_cue(labels[train], np.zeros_like(train), (classes, 1), inferred=False)
    evidence = np.zeros((len(labels), classes))
    for cues in several:
        table = log_class_given_cue(labels[train], cues.codes[train], (classes, cues.kinds), cues.inferred)
        evidence += (table - prior)[cues.codes]
    given = prior + cut.strength * (log_softmax(prior + evidence, 1) - prior)
    pairs = [torch.from_numpy(domain_codes(source) * cues.kinds + cues.codes) for cues in several]
    swaps = once(lambda: [source_swap(source, cues) for cues in several])

    def edit(inputs: Tensor, rows: Tensor) -> Tensor:
        for swap, own in zip(swaps(), pairs, strict=True):
            inputs = swap(inputs, own[rows], own[source.train[torch.randint(len(train), rows.shape)]])
        return inputs

    contents = [(hashlib.sha256(cues.codes.astype("<i8").tobytes()).hexdigest(), cues.inferred) for cues in several]
    edited = Treatment(cache_key([__name__], contents, cut), edit=edit if cut.swap else None)
    return edited.against(torch.from_numpy(given).float(), source.labels, 1 if cut.weights_only else 0.5)


def source_swap(source: Source, cues: Cues) -> Swap:
    """The swap, fitted on training rows. Where they do not fit in memory, rare pairs of class and cue come first."""
    labels, domains, rows = source.labels.numpy(), domain_codes(source), source.train.numpy()
    place_in_cell = pd.Series(rows).groupby([labels[rows], cues.codes[rows], domains[rows]]).cumcount().to_numpy()
    rows = rows[np.argsort(place_in_cell, kind="stable")[: MOST_VALUES // int(np.prod(source.inputs.shape))]]
    sizes = len(source.split.classes), cues.kinds, int(domains.max()) + 1
    return fit_swap(source.inputs[torch.from_numpy(rows)], labels[rows], cues.codes[rows], domains[rows], sizes)
