"""Fit the factors and their graph on a fit's training rows, and say what the graph's shortcuts imply for training."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalshift.causal.structure import Structure
from causalshift.config.training import KEPT
from causalshift.factors.denoising import denoised
from causalshift.factors.independent import Factors, within_classes
from causalshift.factors.suspects import class_given_states, weigh_evidence
from causalshift.training.fit import Fit
from causalshift.training.state import seed_torch
from causalshift.training.views import factor_scores, fitted_rows, source_factors, views_of

NOISE_ROWS = 500


def complete(structure: Structure, fit: Fit) -> None:
    """Fit what the modules so far call for, unless an earlier phase has."""
    source, rows, device = fit.source, fitted_rows(fit.source), structure.axes.device
    labels, graph = source.labels[rows].numpy(), structure.cpu().graph
    if structure.count < 0:
        _fit_factors(structure, fit, rows)
    if graph is not None and not graph.frozen:
        scores, count = structure(views_of(fit, rows)), int(structure.count)
        domains = torch.tensor(pd.factorize(source.rows["domain"].iloc[rows.numpy()], sort=True)[0])
        seed_torch(torch.device("cpu"), fit.seed, 4)
        graph.search(scores, source.labels[rows], domains)
        evidence = weigh_evidence(scores[:, :count].double().numpy(), labels)
        suspect = graph.linked[:count].numpy() & ~_kept(fit, rows, evidence.contradicts)
        structure.domains.fill_(int(domains.max()) + 1)
        structure.shortcut[:count] = torch.from_numpy(evidence.shortcuts(suspect))
        structure.contradicting[:count] = torch.from_numpy(evidence.contradicts.mean(0))
        structure.drop[:count] = torch.from_numpy(evidence.drop)
    structure.to(device)


def class_given_shortcuts(structure: Structure, fit: Fit) -> Tensor:
    """log P(class | the states of the factors that are marked as shortcuts) [N, K], for every source row."""
    source, rows, chosen = fit.source, fitted_rows(fit.source), structure.shortcut
    parts = structure.centre, structure.axes[chosen], structure.stability[chosen]
    marked = factor_scores(fit, Factors(*(each.cpu().numpy() for each in parts))).astype(float)
    given = class_given_states(marked[rows], source.labels[rows].numpy(), len(source.split.classes))
    return torch.from_numpy(given(marked)).float()


def _kept(fit: Fit, rows: Tensor, contradicts: np.ndarray) -> np.ndarray:
    """The factors [m] whose contradicting examples are mostly those of a finding that the user keeps as fair."""
    if fit.environments is None or KEPT not in fit.environments:
        return np.zeros(contradicts.shape[1], bool)
    return 2 * contradicts[fit.environments[KEPT].to_numpy()[rows.numpy()]].sum(0) > contradicts.sum(0)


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
