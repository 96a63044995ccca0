"""Fit the factors and their graph on a fit's training rows, and mark those that follow the detector's findings."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalshift.causal.structure import Structure
from causalshift.detect.thresholds import ALIKE
from causalshift.factors.denoising import denoised
from causalshift.factors.independent import within_classes
from causalshift.stats.association import within_class_shares
from causalshift.training.fit import Fit
from causalshift.training.state import seed_torch
from causalshift.training.views import fitted_rows, source_factors, views_of

NOISE_ROWS = 500


def complete(structure: Structure, fit: Fit) -> None:
    """Fit what the modules so far call for, unless an earlier phase has."""
    source, rows, device = fit.source, fitted_rows(fit.source), structure.axes.device
    graph = structure.cpu().graph
    if structure.count < 0:
        _fit_factors(structure, fit, rows)
    if graph is not None and not graph.frozen:
        scores, count = structure(views_of(fit, rows)), int(structure.count)
        domains = torch.tensor(pd.factorize(source.rows["domain"].iloc[rows.numpy()], sort=True)[0])
        seed_torch(torch.device("cpu"), fit.seed, 4)
        graph.search(scores, source.labels[rows], domains)
        structure.domains.fill_(int(domains.max()) + 1)
        _mark(structure, fit, scores[:, :count].double().numpy(), rows.numpy())
    structure.to(device)


def _mark(structure: Structure, fit: Fit, scores: np.ndarray, rows: np.ndarray) -> None:
    """The factors that the graph links to the label and that follow a finding. The strongest finding's mark stays."""
    if not (fit.shortcuts and structure.graph and scores.size):
        return
    labels, linked = fit.source.labels.numpy(), structure.graph.linked[: scores.shape[1]].numpy()
    for attribute, (contradicting, gap) in reversed(
        [*zip(fit.shortcuts.attributes, fit.shortcuts.evidence, strict=True)]
    ):
        weights = attribute.balanced_weights(labels, rows)
        shares = within_class_shares(scores, labels[rows], attribute.codes[rows], weights)
        marked = torch.from_numpy(np.flatnonzero(linked & (shares >= ALIKE)))
        structure.shortcut[marked], structure.contradicting[marked], structure.drop[marked] = True, contradicting, gap


def _fit_factors(structure: Structure, fit: Fit, rows: Tensor) -> None:
    source, factors = fit.source, source_factors(fit, len(structure.axes))
    labels, pixels, count = source.labels[rows].numpy(), structure.effects.ndim == 4, len(factors.axes)
    structure.count.fill_(count)
    structure.centre.copy_(torch.from_numpy(factors.centre))
    structure.axes[:count] = torch.from_numpy(factors.axes)
    structure.stability[:count] = torch.from_numpy(factors.stability)
    if source.inputs.tuned or not count:
        return
    # Each input's regression on a factor, within classes.
    residuals = torch.from_numpy(within_classes(factors(views_of(fit, rows).numpy()), labels)).float()
    parts = zip(rows.split(NOISE_ROWS), residuals.split(NOISE_ROWS), strict=True)
    effects = sum(part.T @ source.inputs[some].flatten(1) for some, part in parts) / len(rows)
    effects = torch.as_tensor(effects).unflatten(1, structure.effects.shape[1:])
    if pixels:
        some = rows[:: 1 + len(rows) // NOISE_ROWS]
        noise = within_classes(source.inputs[some].numpy(), source.labels[some].numpy())
        effects = torch.from_numpy(denoised(effects.numpy(), np.full(count, 1 / len(rows)), noise))
    structure.effects[:count] = effects
