"""Turn a cut into what a fit is shown: which rows are drawn, how they are edited, and what the loss expects."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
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
    def of(cls, finding: Finding) -> "Cues":
        return cls(finding.table["cue"].to_numpy(), finding.kinds, inferred=not finding.columns)

    def environments(self, labels: np.ndarray) -> np.ndarray:
        """Given cues are the environments. Inferred ones make two: 0 agrees with the label, and 1 contradicts it."""
        return (self.codes != labels).astype(int) if self.inferred else self.codes


def domain_codes(source: Source) -> np.ndarray:
    return pd.factorize(source.rows["domain"], sort=True)[0]


def treatment(source: Source, cues: Cues, cut: Cut) -> Treatment:
    """Half of the strength goes into drawing rare pairs of class and cue more often, and half into offsets on the
    logits (a product of experts). The first alone memorises the few rare rows, and the second alone seldom sees them.

    The class prior is taken away whole at any strength, or balancing the classes would pass for the cut's gain.
    """
    labels, train = source.labels.numpy(), source.train.numpy()
    sizes = len(source.split.classes), cues.kinds
    class_given_cue = log_class_given_cue(labels[train], cues.codes[train], sizes, cues.inferred)
    prior = log_class_given_cue(labels[train], np.zeros_like(train), (sizes[0], 1), inferred=False)
    offsets = torch.from_numpy((prior + cut.strength * (class_given_cue - prior)) / 2).float()[torch.tensor(cues.codes)]
    sampling = (-offsets[torch.arange(len(labels)), source.labels]).exp()
    pairs = torch.from_numpy(domain_codes(source) * cues.kinds + cues.codes)
    swap = once(lambda: source_swap(source, cues))

    def edit(inputs: Tensor, rows: Tensor) -> Tensor:
        others = source.train[torch.randint(len(train), rows.shape)]
        return swap()(inputs, pairs[rows], pairs[others])

    content = hashlib.sha256(cues.codes.astype("<i8").tobytes()).hexdigest()
    key = cache_key([__name__], content, cues.inferred, cut.swap, cut.strength)
    return Treatment(key, sampling, offsets, edit if cut.swap else None)


def source_swap(source: Source, cues: Cues) -> Swap:
    """The swap, fitted on training rows. Where they do not fit in memory, rare pairs of class and cue come first."""
    labels, domains, rows = source.labels.numpy(), domain_codes(source), source.train.numpy()
    place_in_cell = pd.Series(rows).groupby([labels[rows], cues.codes[rows], domains[rows]]).cumcount().to_numpy()
    rows = rows[np.argsort(place_in_cell, kind="stable")[: MOST_VALUES // int(np.prod(source.inputs.shape))]]
    sizes = len(source.split.classes), cues.kinds, int(domains.max()) + 1
    return fit_swap(source.inputs[torch.from_numpy(rows)], labels[rows], cues.codes[rows], domains[rows], sizes)
