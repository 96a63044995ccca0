"""A source's independent factors, and the views of its inputs in which they are linear."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from causalshift.causal.structure import view
from causalshift.core.dataset import Dataset
from causalshift.execution.cache import cached
from causalshift.factors.independent import Factors, find_factors, principal_factors
from causalshift.inputs.dataset import LazyRows, dataset_of
from causalshift.inputs.source import Inputs, Source
from causalshift.keys import cache_key
from causalshift.networks.model import save_tensors
from causalshift.stats.linear import floored
from causalshift.training.fit import Fit

# Rows from which the factors are fitted, fewer where each needs a pass of a backbone.
MOST_ROWS, MOST_TUNED_ROWS = 10_000, 2_000


def fitted_rows(source: Source) -> Tensor:
    """A sample of the training rows that is the same for every seed."""
    most = MOST_TUNED_ROWS if source.inputs.tuned else MOST_ROWS
    return source.train[np.sort(np.random.default_rng(0).permutation(len(source.train))[:most])]


def views_of(fit: Fit, rows: Tensor, inputs: Inputs | None = None) -> Tensor:
    """By default of the source. A tuned backbone's are kept in the work folder, for the other phases and seeds."""
    inputs = inputs or fit.source.inputs
    if not inputs.tuned:
        return inputs.untuned(view, rows)
    key = cache_key([__name__], inputs.tuned.identity, inputs.keys[rows.numpy()].tolist(), fit.device.type)

    def write(folder: Path) -> None:
        save_tensors({"views": inputs.untuned(view, rows, fit.device)}, folder / "views.safetensors")

    return load_file(cached(fit.runtime.path("embeddings", key), write) / "views.safetensors")["views"]


def source_factors(fit: Fit, count: int, independent: bool) -> Factors:
    """Fitted on `fitted_rows`, as functions of the views. Features are first put on one scale, as pixels are."""
    inputs, rows = fit.source.inputs, fitted_rows(fit.source)
    values = views_of(fit, rows).numpy()
    spread = values.std(0)
    scale = floored(spread) if inputs.tuned or len(inputs.shape) == 1 else np.ones_like(spread)
    find = find_factors if independent else principal_factors
    factors = find(values / scale, fit.source.labels[rows].numpy(), count, fit.seed)
    return Factors(factors.centre * scale, factors.axes / scale, factors.stability, factors.basis / scale)


def view_rows(fit: Fit, inputs: Inputs) -> LazyRows:
    @cache
    def untuned() -> np.ndarray:
        return torch.cat([views_of(fit, part, inputs) for part in torch.arange(len(inputs)).split(MOST_ROWS)]).numpy()

    def read(rows: np.ndarray) -> np.ndarray:
        return untuned()[rows] if inputs.tuned else views_of(fit, torch.from_numpy(rows), inputs).numpy()

    width = inputs.tuned.width if inputs.tuned else view(torch.zeros(1, *inputs.shape)).shape[1]
    return LazyRows(read, (len(inputs), width))


def source_dataset(fit: Fit, array_kind: str | None) -> Dataset:
    """A source as the detector reads it, with its views as the features."""
    source, inputs = fit.source, fit.source.inputs
    features, pixels = view_rows(fit, inputs), not inputs.tuned and len(inputs.shape) > 1
    return dataset_of(
        source.rows, source.split.classes, inputs.kind, inputs.originals, features, array_kind, pixels=pixels
    )
