"""What a cut did, stored for the report: examples before and after the swap, and along each direction of the cue."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from causalshift.core.attribute import Attribute
from causalshift.inputs.source import Source
from causalshift.mitigate.cut import Cut
from causalshift.networks.model import save_tensors
from causalshift.shortcuts.swap import MOST_VALUES, Swap
from causalshift.shortcuts.treatments import source_swap
from causalshift.stats.association import within_class_shares
from causalshift.stats.score import balanced_weights
from causalshift.training.fitted import Fitted

SHOWN, SAMPLE = 8, 4000
MOST_DIRECTIONS, LEAST_SHARE = 9, 0.02
EDGE_SHARE = 0.1


def environment_edges(source: Source, cues: Attribute, fitted: Fitted, device: str) -> dict[str, float]:
    """The latents that follow the cue once the class is known, each with the share of its variance that does."""
    rows = _sample(source, cues, SAMPLE)
    latents = source.inputs.map(fitted.model(device).latents, torch.from_numpy(rows), device).double().numpy()
    labels = source.labels.numpy()
    weights = balanced_weights(labels[rows], cues.environments(labels)[rows])
    shares = within_class_shares(latents, labels[rows], cues.codes[rows], weights)
    return {f"z{latent}": round(float(share), 3) for latent, share in enumerate(shares) if share >= EDGE_SHARE}


def describe_cut(source: Source, cues: Attribute, cut: Cut, folder: Path) -> dict[str, Any]:
    """Examples go by their pixels' keys. Swapped pixels are written to swap.safetensors."""
    if source.inputs.tuned or not source.inputs.kind.pictured:
        return {"directions": []}
    swap = source_swap(source, cues)
    rows = np.sort(_sample(source, cues, min(SAMPLE, MOST_VALUES // int(np.prod(source.inputs.shape)))))
    inputs, keys = source.inputs[torch.from_numpy(rows)], source.inputs.keys[rows]
    described: dict[str, Any] = {"directions": _directions(swap, cues.size, inputs.flatten(1), keys)}
    if cut.swap:
        shown = np.random.default_rng(0).permutation(len(rows))[:SHOWN]
        old = torch.from_numpy(cues.codes[rows][shown])
        new = (old + 1 + torch.arange(len(shown)) % (cues.size - 1)) % cues.size
        home = cues.size * torch.from_numpy(source.domains[rows][shown])
        after = swap(inputs[shown], home + old, home + new)
        described["before"] = keys[shown].tolist()
        if after.ndim == 4:
            pixels = (255 * after).round().byte().permute(0, 2, 3, 1)
            save_tensors({"after": pixels}, folder / "swap.safetensors")
        else:
            # Features have no picture, so the nearest real example under the new cue stands in.
            elsewhere = torch.from_numpy(cues.codes[rows]) != new[:, None]
            described["nearest"] = keys[(torch.cdist(after, inputs) + 1e9 * elsewhere).argmin(1).numpy()].tolist()
    return described


def _directions(swap: Swap, kinds: int, inputs: Tensor, keys: np.ndarray) -> list[dict[str, Any]]:
    """The principal axes of the cues' effects, each with its share of them and the examples at its two ends."""
    by_domain = swap.shifts.flatten(1).unflatten(0, (-1, kinds))
    effects = (by_domain - by_domain.mean(1, keepdim=True)).flatten(0, 1)
    _, sizes, axes = torch.linalg.svd(effects[:: 1 + len(effects) // 512], full_matrices=False)
    shares = (sizes.square() / (sizes.square().sum() + 1e-12)).tolist()
    found = []
    for share, axis in zip(shares[:MOST_DIRECTIONS], axes, strict=False):
        if share >= LEAST_SHARE:
            ranked = keys[(inputs @ axis).argsort().numpy()].tolist()
            found.append({"share": round(share, 3), "lowest": ranked[: SHOWN // 2], "highest": ranked[-SHOWN // 2 :]})
    return found


def _sample(source: Source, cues: Attribute, most: int) -> np.ndarray:
    """Training rows, drawn so that small environments are kept whole."""
    train = source.train.numpy()
    environments = cues.environments(source.labels.numpy())[train]
    priority = np.random.default_rng(0).random(len(train)) * np.bincount(environments)[environments]
    return train[np.argsort(priority)[:most]]
