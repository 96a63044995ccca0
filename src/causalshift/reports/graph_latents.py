"""What changes along a latent, with the class held fixed."""

import numpy as np
import pandas as pd
import torch

from causalshift.data.store.prepared import Split
from causalshift.inputs.source import Inputs
from causalshift.reports.blocks import Gallery
from causalshift.reports.drawing import figure, text
from causalshift.reports.graph_fits import FittedGraph, latent_index, shown_latents
from causalshift.reports.tiles import show_tiles

MOST_LATENTS, STEPS = 6, 9
# In inches.
NAMES, TILE = 2.8, 0.75


def add(gallery: Gallery, split: Split, fitted: FittedGraph, rows: pd.DataFrame, inputs: Inputs) -> None:
    if not inputs.kind.pictured:
        return gallery.note(f"What changes along a latent is drawn for images, and this data is {inputs.kind.noun}s.")
    names, labels = shown_latents(fitted.graph, MOST_LATENTS), rows["label"].to_numpy()
    strips = [along(fitted, latent_index(name), labels, inputs) for name in names]
    width, height = NAMES + TILE * STEPS, 0.4 + TILE * len(names)
    fig, axes = figure(width, height)
    # The automatic layout leaves too little room beside an axes of a fixed shape.
    fig.set_layout_engine("none")
    axes.set_position((NAMES / width, 0.35 / height, 1 - (NAMES + 0.05) / width, 1 - 0.4 / height))
    show_tiles(axes, np.stack(strips))
    about = [fitted.graph.nodes[name] for name in names]
    said = [f"{name}, {each['role']}\n{text(each['name'], 33)}" for name, each in zip(names, about, strict=True)]
    axes.set_yticks(range(len(names)), said, fontsize=8.5)
    axes.set_xticks([0, STEPS - 1], ["Low", "High"])
    if fitted.moved:
        caption = "Each row is one source image, edited so that this latent alone goes from low to high"
    else:
        caption = "The model reads features, so each row is real source images of one class, from low to high"
    title = f"What changes along the {fitted.method} model's latents"
    gallery.add(split, f"{fitted.method}-latents", fig, title, f"{caption} (seed {fitted.seed}).")


def along(fitted: FittedGraph, column: int, labels: np.ndarray, inputs: Inputs) -> np.ndarray:
    """uint8 [steps, H, W, 3]."""
    values = fitted.scores[:, column]
    if fitted.moved is None:
        spans = pd.Series(values).groupby(labels).agg(lambda own: own.std(ddof=0) * min(len(own), STEPS))
        members = np.flatnonzero(labels == spans.idxmax())
        wanted = _steps(values[members])
        return inputs.originals.take(inputs.keys[members[np.abs(values[members] - wanted[:, None]).argmin(1)]])
    wanted = _steps(values)
    middle, changes = int(np.abs(values - wanted.mean()).argmin()), torch.zeros(STEPS, fitted.scores.shape[1])
    changes[:, column] = torch.from_numpy(wanted - values[middle])
    drawn = fitted.moved(inputs[torch.full((STEPS,), middle)], changes)
    return (255 * drawn).round().byte().permute(0, 2, 3, 1).numpy()


def _steps(values: np.ndarray) -> np.ndarray:
    low, high = np.quantile(values, [0.01, 0.99])
    return np.linspace(low, high, STEPS)
