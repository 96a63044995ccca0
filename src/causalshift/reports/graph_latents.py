"""What a latent stands for: the examples at its two ends, and what the decoder draws as it moves."""

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from causalshift.data.store.prepared import Split
from causalshift.inputs.source import Inputs
from causalshift.networks.decoder import Decoder
from causalshift.reports.blocks import Gallery
from causalshift.reports.drawing import figure, text
from causalshift.reports.graph_fits import (
    ENVIRONMENT,
    LABEL,
    FittedGraph,
    environment_latents,
    latent_index,
    ranked_latents,
    weight,
)
from causalshift.reports.tiles import show_texts, show_tiles

LABEL_LATENTS, ENVIRONMENT_LATENTS = 6, 2
EXAMPLES, TEXT_EXAMPLES = 5, 3
# In standard deviations of the latent.
STEPS = (-3.0, -1.5, 0.0, 1.5, 3.0)
ROW_STEP = 1.28


def add(gallery: Gallery, split: Split, fitted: FittedGraph, rows: pd.DataFrame, inputs: Inputs) -> None:
    graph = fitted.graph
    tied = [node for node in ranked_latents(graph) if graph.nodes[node]["role"] in ("parent", "child")]
    names = list(dict.fromkeys(tied[:LABEL_LATENTS] + environment_latents(graph)[:ENVIRONMENT_LATENTS]))
    if not names:
        return
    also = " or the environment" if environment_latents(graph) else ""
    caption = (
        f"The latents most strongly tied to the label{also} (seed {fitted.seed}), each with the source validation "
        f"{inputs.kind.noun}s on which it is lowest and highest, and their classes."
    )
    if fitted.decoder.draws_pixels:
        caption += " In the middle, the decoder draws the average latents with this one alone moved."
    fig = (draw if inputs.kind.pictured else draw_texts)(fitted, names, rows, inputs)
    gallery.add(split, f"{fitted.method}-latents", fig, f"What the {fitted.method} model's latents mean", caption)


def extremes(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For values [n, k], the rows [k, count] that are lowest and highest in each column, both rising."""
    order = values.argsort(dim=0, stable=True).T
    count = max(min(count, len(values) // 2), 1)
    return order[:, :count], order[:, -count:]


@torch.no_grad()
def traversals(decoder: Decoder, latents: Tensor, columns: list[int]) -> np.ndarray:
    """uint8 [k, steps, H, W, 3]: the mean of latents [n, m], decoded with one of them moved at a time."""
    moves = torch.diag(latents.std(0, correction=0))[columns, None] * torch.tensor(STEPS)[:, None]
    drawn = decoder((latents.mean(0) + moves).flatten(0, 1)).unflatten(0, moves.shape[:2])
    return (255 * drawn).round().byte().permute(0, 1, 3, 4, 2).numpy()


def draw(fitted: FittedGraph, names: list[str], rows: pd.DataFrame, inputs: Inputs) -> Figure:
    latents, columns = inputs.map(fitted.model.latents), [latent_index(name) for name in names]
    lowest, highest = (ends.numpy() for ends in extremes(latents[:, columns], EXAMPLES))
    decoded, count = fitted.decoder.draws_pixels, lowest.shape[1]
    widths = [count, len(STEPS), count] if decoded else [count, count]
    tile, heights = 0.64 if decoded else 0.9, ROW_STEP * np.arange(len(names))
    size = (tile * sum(widths) + 1.7, tile * ROW_STEP * len(names) + 0.4)
    fig, panels = figure(*size, ncols=len(widths), width_ratios=widths, gridspec_kw={"wspace": 0.05})
    for axes, ends, title in ((panels[0], lowest, "Lowest"), (panels[-1], highest, "Highest")):
        images = inputs.originals.take(inputs.keys[ends.ravel()])
        show_tiles(axes, images.reshape(*ends.shape, *images.shape[1:]), ROW_STEP)
        axes.set_title(title)
        for (row, column), place in np.ndenumerate(ends):
            label = text(rows["label"].iloc[place], 10 if decoded else 14)
            axes.text(column, heights[row] + 0.52, label, ha="center", va="top", size=7)
    if decoded:
        show_tiles(panels[1], traversals(fitted.decoder, latents, columns), ROW_STEP)
        panels[1].set_title("Decoded, by standard deviations moved")
        for column, step in enumerate(STEPS):
            panels[1].text(column, heights[-1] + 0.52, f"{step:+g}" if step else "0", ha="center", va="top", size=7)
    for axes in panels:
        axes.set_ylim(heights[-1] + 0.78, -0.5)
    panels[0].set_yticks(heights, [_described(fitted, name) for name in names], fontsize=8.5)
    return fig


def draw_texts(fitted: FittedGraph, names: list[str], rows: pd.DataFrame, inputs: Inputs) -> Figure:
    latents = inputs.map(fitted.model.latents)
    both = extremes(latents[:, [latent_index(name) for name in names]], TEXT_EXAMPLES)
    fig, grid = figure(11, 0.4 + 0.65 * len(names), nrows=len(names), ncols=2, squeeze=False)
    for panels, ends, title in zip(grid.T, both, ("Lowest", "Highest"), strict=True):
        for axes, places in zip(panels, ends.numpy(), strict=True):
            shown = rows.iloc[places]
            show_texts(axes, shown["label"], inputs.kind.preview(shown, inputs.originals), TEXT_EXAMPLES, 72)
        panels[0].set_title(title)
    for axes, name in zip(grid[:, 0], names, strict=True):
        axes.set_ylabel(_described(fitted, name), rotation=0, ha="right", va="center", size=8.5)
    return fig


def _described(fitted: FittedGraph, name: str) -> str:
    graph, lines = fitted.graph, [name]
    if (role := graph.nodes[name]["role"]) in ("parent", "child"):
        lines.append(f"{role}, {weight(graph, name, LABEL):.2f}")
    if graph.has_edge(ENVIRONMENT, name):
        lines.append(f"environment, {weight(graph, ENVIRONMENT, name):.0%}")
    return "\n".join(lines)
