"""Pictures of debiasing: bias-model capacity against the result, gain against cost, and the images that changed."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causalshift.config.names import BASELINE
from causalshift.reports.drawing import COLOURS, INK, MUTED, figure, text
from causalshift.reports.summary import with_cost
from causalshift.reports.tiles import show_tiles

RESULTS = {"score": "Balanced score (source)", "accuracy": "Test accuracy"}
MARKS = "osD^vP"


def capacity_chart(summary: dict[str, Any], results: pd.DataFrame, plain: pd.DataFrame) -> Figure:
    models, figures = list(summary["models"]), with_cost(results, RESULTS)
    fig, (first, *others) = figure(9.6, 1.3 + 0.45 * len(models), ncols=1 + len(figures), sharey=True)
    for colour, name in zip(COLOURS, ("easy", "challenge"), strict=False):
        values = np.array([summary["models"][model][name] for model in models], float)
        first.plot(100 * values, range(len(models)), "o", color=colour, label=f"{name} set", clip_on=False)
    first.set(title="The bias model", xlim=(0, 100), xlabel="%", ylim=(len(models) - 0.5, -0.5))
    first.set_yticks(range(len(models)), [text(model.rpartition("/")[2], 28) for model in models])
    first.grid(axis="x")
    fig.legend(loc="outside upper left", ncols=2)
    places = results["model"].map(models.index)
    for panel, (name, title) in zip(others, figures.items(), strict=True):
        means = 100 * results[name].groupby(places).mean()
        panel.scatter(means, means.index, 110, COLOURS[5], marker="D")
        panel.scatter(100 * results[name], places, 9, INK)
        if len(plain):
            panel.axvline(100 * plain[name].mean(), color=MUTED, linestyle="--", linewidth=1)
        panel.set(title=title, xlabel="%")
        panel.margins(x=0.15)
        panel.grid(axis="x")
    return fig


def cost_chart(seeds: pd.DataFrame) -> Figure:
    fig, axes = figure(7.2, 3.8)
    for place, (method, rows) in enumerate(seeds.groupby("method", sort=False)):
        style = {"color": COLOURS[place % len(COLOURS)], "marker": MARKS[place % len(MARKS)], "linestyle": ""}
        x, y = 100 * rows["in_distribution"], 100 * rows["accuracy"]
        axes.plot(x, y, markersize=3, alpha=0.6, **style)
        axes.plot(x.mean(), y.mean(), markersize=8, label=text(method), **style)
    axes.set(xlabel="Accuracy in distribution, %", ylabel="Accuracy under shift, %")
    axes.grid()
    fig.legend(loc="outside right upper")
    return fig


def changed_picture(rows: pd.DataFrame, images: np.ndarray, method: str) -> Figure:
    fig, axes = figure(1.3 * max(len(rows), 3), 2.0)
    show_tiles(axes, images[None])
    said = [
        f"{text(row.label, 16)}\n{BASELINE}: {text(row.before, 11)}\n{text(method, 8)}: {text(row.after, 11)}"
        for row in rows.itertuples()
    ]
    axes.set_xticks(range(len(rows)), said, size=7)
    return fig
