"""A row of held-out images, and under it a row of class activation maps for each model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from causalshift.data.names import in_order
from causalshift.data.store.prepared import Split
from causalshift.errors import CausalShiftError
from causalshift.inputs.source import HeldOut
from causalshift.methods.trained import Chosen
from causalshift.networks.backbone import Backbone
from causalshift.networks.cam import grad_cam
from causalshift.networks.tensors import to_tensor
from causalshift.reports.blocks import Gallery
from causalshift.reports.drawing import COLOURS, INK, MUTED, figure, text
from causalshift.reports.subjects import repeats_causal, taking_turns
from causalshift.reports.tiles import enlarged, show_tiles

PER_LINE = 8
ROW_STEP = 1.24
HEAT = "inferno"
RIGHT, WRONG = COLOURS[0], COLOURS[3]


@dataclass(frozen=True)
class Row:
    """One model's maps [n, H, W] in 0..1, each for the class that it predicts."""

    name: str
    predictions: list[str]
    maps: np.ndarray


def chosen_images(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Test rows spread over test sets and classes, in the order of their names."""
    rows = taking_turns(rows, ["test_set", "label"], count)
    return rows.sort_values(["test_set", "label"], key=lambda names: names.map(in_order(names).index))


def add_maps(
    gallery: Gallery, split: Split, fits: list[Chosen], held: HeldOut, count: int, backbone: Backbone | None
) -> None:
    examples = chosen_images(held.rows, count)
    images, inputs = held.inputs.originals.take(examples["key"]), held.inputs.of(examples["key"])
    rows, shade = [], "Grad-CAM"
    for fit in fits:
        model = fit.model()
        # From the stored features, as in evaluation, so that the marks agree with the tables.
        predicted = inputs.map(model).argmax(1)
        try:
            maps = grad_cam(model, backbone, to_tensor(images), predicted)
        except CausalShiftError as error:
            gallery.note(str(error))
            return
        name = text(fit.method, 14) + ("\n(= causal)" if repeats_causal(fit, fits) else "")
        rows.append(Row(name, [model.spec.classes[index] for index in predicted], maps.numpy(force=True)))
        shade = "Gradient size at each pixel" if model.spec.trunk == "mlp" else shade
    caption = (
        f"{shade} for the class that each model predicts (seed {fits[0].seed}), on held-out images drawn without "
        "looking at any prediction. Bright is where the evidence lies; each map has its own scale, and it shows where "
        "a model looks, not whether it reads shape or colour there."
    )
    gallery.add(split, "cam", draw(examples, images, rows), "Where each model looks", caption)


def overlay(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """The map over a dim, grey copy of the image, so that the image's own colours cannot pass for heat."""
    grey = enlarged(image).mean(2, keepdims=True) / 255
    heat = enlarged(heat.astype(np.float32)).clip(0, 1)
    opacity = 0.5 + 0.42 * np.sqrt(heat)[..., None]
    return np.rint(255 * ((1 - opacity) * grey + opacity * colormaps[HEAT](heat)[..., :3])).astype(np.uint8)


def draw(examples: pd.DataFrame, images: np.ndarray, rows: list[Row]) -> Figure:
    count, labels, test_sets = len(images), examples["label"].tolist(), examples["test_set"].tolist()
    lines = -(-count // PER_LINE)
    columns, heights = -(-count // lines), ROW_STEP * np.arange(len(rows) + 1)
    fig, grid = figure(1.05 * columns + 1.4, 1.05 * lines * (heights[-1] + 1.55), nrows=lines, squeeze=False)
    for axes, start in zip(grid[:, 0], range(0, count, columns), strict=True):
        places = range(start, min(start + columns, count))
        tiles = [[enlarged(images[place]) for place in places]]
        tiles += [[overlay(images[place], row.maps[place]) for place in places] for row in rows]
        show_tiles(axes, np.array(tiles), ROW_STEP)
        axes.set(xlim=(-0.5, columns - 0.5), ylim=(heights[-1] + 0.74, -0.72))
        axes.set_yticks(heights, ["input", *(row.name for row in rows)], fontsize=10)
        for x, place in enumerate(places):
            if len(set(test_sets)) > 1:
                axes.text(x, -0.52, text(test_sets[place], 15), color=MUTED, ha="center", va="bottom", size=8)
            marks = [(text(labels[place], 14), INK)]
            for row in rows:
                right = row.predictions[place] == labels[place]
                marks.append((f"{'✓' if right else '✗'} {text(row.predictions[place], 12)}", RIGHT if right else WRONG))
            for y, (mark, colour) in zip(heights, marks, strict=True):
                axes.text(x, y + 0.52, mark, color=colour, ha="center", va="top", size=8.5)
    bar = fig.colorbar(ScalarMappable(cmap=HEAT), ax=grid, shrink=0.5 / lines, aspect=22, pad=0.015, ticks=[])
    bar.set_label("evidence for the prediction →", color=MUTED, size=8)
    bar.outline.set_visible(False)
    return fig
