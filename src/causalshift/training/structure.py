"""Fit the factors and their graph on a fit's training rows, and say what the graph's shortcuts imply for training."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from torch import Tensor

from causalshift.causal.structure import Structure, view
from causalshift.execution.cache import cached
from causalshift.factors.denoising import denoised
from causalshift.factors.independent import find_factors, within_classes
from causalshift.factors.suspects import class_given_states, weigh_evidence
from causalshift.inputs.source import Source
from causalshift.keys import cache_key
from causalshift.networks.model import save_tensors
from causalshift.training.fit import Fit
from causalshift.training.state import seed_torch

# Rows from which the factors are fitted, fewer where each needs a pass of a backbone.
MOST_ROWS, MOST_TUNED_ROWS = 10_000, 2_000
NOISE_ROWS = 500


def complete(structure: Structure, fit: Fit) -> Tensor | None:
    """Fit what the modules so far call for, unless an earlier phase has.

    Where M_CR has shortcuts to intervene on, returns log P(class | their states) [N, K] for every source row.
    """
    source, rows, device = fit.source, _rows(fit.source), structure.axes.device
    labels, graph = source.labels[rows].numpy(), structure.cpu().graph
    read = partial(_views, fit)
    if structure.count < 0:
        _fit_factors(structure, source, rows, read(rows).numpy(), fit.seed)
    if graph is not None and not graph.frozen:
        scores, count = structure(read(rows)), int(structure.count)
        domains = torch.tensor(pd.factorize(source.rows["domain"].iloc[rows.numpy()], sort=True)[0])
        seed_torch(torch.device("cpu"), fit.seed, 4)
        graph.search(scores, source.labels[rows], domains)
        evidence = weigh_evidence(scores[:, :count].double().numpy(), labels)
        structure.domains.fill_(int(domains.max()) + 1)
        structure.shortcut[:count] = torch.from_numpy(evidence.shortcuts(graph.linked[:count].numpy()))
        structure.contradicting[:count] = torch.from_numpy(evidence.contradicts.mean(0))
        structure.drop[:count] = torch.from_numpy(evidence.drop)
    given = None
    if fit.plan.phases[-1].modules.counterfactual and structure.shortcut.any():
        parts = torch.arange(len(source.rows)).split(MOST_ROWS)
        marked = torch.cat([structure(read(part))[:, structure.shortcut] for part in parts]).double().numpy()
        given = torch.from_numpy(class_given_states(marked[rows], labels, len(source.split.classes))(marked)).float()
    structure.to(device)
    return given


def _views(fit: Fit, rows: Tensor) -> Tensor:
    """A tuned backbone's are kept in the work folder, for the other phases and seeds."""
    inputs = fit.source.inputs
    if not inputs.tuned:
        return inputs.untuned(view, rows)
    key = cache_key([__name__], inputs.tuned.identity, inputs.keys[rows.numpy()].tolist(), fit.device.type)

    def write(folder: Path) -> None:
        save_tensors({"views": inputs.untuned(view, rows, fit.device)}, folder / "views.safetensors")

    return load_file(cached(fit.runtime.path("embeddings", key), write) / "views.safetensors")["views"]


def _rows(source: Source) -> Tensor:
    """A sample of the training rows that is the same for every seed."""
    most = MOST_TUNED_ROWS if source.inputs.tuned else MOST_ROWS
    return source.train[np.sort(np.random.default_rng(0).permutation(len(source.train))[:most])]


def _fit_factors(structure: Structure, source: Source, rows: Tensor, values: np.ndarray, seed: int) -> None:
    labels, pixels = source.labels[rows].numpy(), structure.effects.ndim == 4
    spread = values.std(0)
    scale = np.ones_like(spread) if pixels else spread.clip(0.01 * spread.mean() + 1e-8)
    factors = find_factors(values / scale, labels, len(structure.axes), seed)
    count = len(factors.axes)
    structure.count.fill_(count)
    structure.centre.copy_(torch.from_numpy(factors.centre * scale))
    structure.axes[:count] = torch.from_numpy(factors.axes / scale)
    structure.stability[:count] = torch.from_numpy(factors.stability)
    if source.inputs.tuned or not count:
        return
    # Each input's regression on a factor, within classes.
    residuals = torch.from_numpy(within_classes(factors(values / scale), labels)).float()
    parts = zip(rows.split(NOISE_ROWS), residuals.split(NOISE_ROWS), strict=True)
    effects = sum(part.T @ source.inputs[some].flatten(1) for some, part in parts) / len(rows)
    effects = torch.as_tensor(effects).unflatten(1, structure.effects.shape[1:])
    if pixels:
        some = rows[:: 1 + len(rows) // NOISE_ROWS]
        noise = within_classes(source.inputs[some].numpy(), source.labels[some].numpy())
        effects = torch.from_numpy(denoised(effects.numpy(), np.full(count, 1 / len(rows)), noise))
    structure.effects[:count] = effects
