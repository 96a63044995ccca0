"""Fit the factors and their graph on a fit's training rows, with the detector's findings in it."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from causalshift.causal.causes import outside_edges
from causalshift.causal.disentangling import Autoencoder
from causalshift.causal.factor_graph import FactorGraph
from causalshift.causal.structure import Structure
from causalshift.config.causal import DisentangleOptions
from causalshift.detect.thresholds import ALIKE
from causalshift.factors.denoising import denoised
from causalshift.factors.independent import within_classes
from causalshift.training.fit import Fit
from causalshift.training.state import seed_torch
from causalshift.training.views import fitted_rows, source_factors, views_of

NOISE_ROWS = 500
CPU = torch.device("cpu")


def complete(structure: Structure, fit: Fit) -> None:
    """Fit what the modules so far call for, unless an earlier phase has."""
    rows, device = fitted_rows(fit.source), structure.axes.device
    domains = torch.tensor(pd.factorize(fit.source.domains[rows], sort=True)[0])
    structure.cpu()
    if structure.count < 0:
        _fit_factors(structure, fit, rows, domains, fit.plan.phases[-1].modules.disentangle)
    if structure.graph is not None:
        _fit_graph(structure, structure.graph, fit, rows, domains)
    structure.to(device)


def _fit_factors(
    structure: Structure, fit: Fit, rows: Tensor, domains: Tensor, options: DisentangleOptions | None
) -> None:
    source, factors = fit.source, source_factors(fit, len(structure.axes), independent=options is not None)
    count = len(factors.axes)
    structure.count.fill_(count)
    structure.centre.copy_(torch.from_numpy(factors.centre))
    structure.axes[:count] = structure.slopes[:count] = torch.from_numpy(factors.axes)
    structure.stability[:count] = torch.from_numpy(factors.stability)
    if not count:
        return
    views, labels = views_of(fit, rows), source.labels[rows]
    if options and options.steps:
        seed_torch(CPU, fit.seed, 5)
        basis = torch.from_numpy(factors.basis).float()
        basis /= ((views - structure.centre) @ basis.T).square().mean().sqrt()
        components = (views - structure.centre) @ basis.T
        unmixing = structure.axes[:count].double() @ torch.linalg.pinv(basis.double())
        autoencoder = Autoencoder(components, unmixing.float(), labels, domains)
        autoencoder.fit(components, labels, domains, options.steps)
        structure.take_encoder(autoencoder, basis)
        given, scores = (
            within_classes(each.double().numpy(), labels.numpy()) for each in (components, structure(views))
        )
        structure.slopes.copy_(torch.from_numpy(np.linalg.lstsq(given, scores, rcond=1e-3)[0].T).float() @ basis)
    if not source.inputs.tuned:
        structure.effects[:count] = _effects(fit, rows, structure(views)[:, :count].numpy())


def _effects(fit: Fit, rows: Tensor, scores: np.ndarray) -> Tensor:
    """Each input's regression on the factors, within classes."""
    source, residuals = fit.source, within_classes(scores, fit.source.labels[rows].numpy())
    weights = torch.from_numpy(np.linalg.pinv(residuals.astype(float))).float()
    parts = zip(rows.split(NOISE_ROWS), weights.split(NOISE_ROWS, 1), strict=True)
    effects = torch.as_tensor(sum(part @ source.inputs[some].flatten(1) for some, part in parts))
    if len(source.inputs.shape) == 1:
        return effects
    some = rows[:: 1 + len(rows) // NOISE_ROWS]
    noise = within_classes(source.inputs[some].numpy(), source.labels[some].numpy())
    effects = effects.unflatten(1, source.inputs.shape)
    return torch.from_numpy(denoised(effects.numpy(), weights.square().sum(1).numpy(), noise))


def _fit_graph(structure: Structure, graph: FactorGraph, fit: Fit, rows: Tensor, domains: Tensor) -> None:
    """The findings' nodes are in no checkpoint, so each phase works them out again."""
    causes = [each.of_rows(rows.numpy()) for each in fit.shortcuts.causes()] if fit.shortcuts else []
    causes = [each for each in causes if each.present.any()]
    if graph.frozen and not causes:
        return
    seed_torch(CPU, fit.seed, 4)
    scores, labels, count = structure(views_of(fit, rows)), fit.source.labels[rows], int(structure.count)
    if graph.options.shuffle:
        scores[:, :count] = scores[:, torch.randperm(count)]
    scores = (scores - scores.mean(0)) / scores.std(0, correction=0).clamp_min(1e-6)
    outside = outside_edges(scores.double().numpy(), labels.numpy(), domains.numpy(), causes, graph.options.threshold)
    structure.causes = outside.nodes
    if graph.frozen:
        return
    graph.search(scores - torch.from_numpy(outside.effects).float(), labels)
    graph.domain_edges.copy_(torch.from_numpy(outside.domain_edges))
    structure.domains.fill_(int(domains.max()) + 1)
    for node in reversed([each for each in outside.nodes if each.found]):  # the strongest finding's mark stays
        marked = torch.tensor(node.to_factors).square() >= ALIKE
        structure.shortcut[marked] = True
        structure.contradicting[marked], structure.drop[marked] = node.contradicting, node.drop
