"""Charts of the results: methods side by side, validation curves, confusion and calibration."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causalshift.data.names import in_order
from causalshift.reports.drawing import COLOURS, FAINT, INK, MUTED, figure, text

MOST_CONFUSED_CLASSES = 20


def methods_chart(seeds: pd.DataFrame, figures: Mapping[str, str], marked: str | None) -> Figure:
    """A row for each method in `seeds` and a panel for each figure: a bar to the mean, and a dot for each seed."""
    methods = list(seeds["method"].unique())
    fig, axes = figure(9.6, 0.8 + 0.34 * len(methods), ncols=len(figures), sharey=True, squeeze=False)
    fig.set_layout_engine("constrained", wspace=0.08)
    places = seeds["method"].map(methods.index)
    colours = [COLOURS[1] if name == marked else COLOURS[5] for name in methods]
    edge = 116 if len(figures) < 4 else 130  # room for the figure past a full bar
    for panel, (name, title) in zip(axes[0], figures.items(), strict=True):
        percent = 100 * seeds[name]
        means = percent.groupby(places).mean()
        panel.barh(means.index, means, 0.66, color=colours)
        panel.scatter(percent, places, 9, INK, zorder=3, clip_on=False)
        for place, mean in means.items():
            panel.text(edge, place, f"{mean:.1f}", ha="right", va="center")
        panel.set(title=title, xlim=(0, edge), xticks=range(0, 101, 25), xlabel="%")
        panel.spines["bottom"].set_bounds(0, 100)
        panel.grid(axis="x")
    axes[0, 0].set(yticks=range(len(methods)), yticklabels=map(text, methods), ylim=(len(methods) - 0.5, -0.5))
    return fig


def curves_chart(curves: pd.DataFrame, chosen_steps: Mapping[str, Sequence[float]]) -> Figure:
    """A panel for each method: the mean over seeds of each curve, in a band from the lowest seed to the highest."""
    methods = list(curves["method"].unique())
    columns = min(len(methods), 3)
    rows = math.ceil(len(methods) / columns)
    fig, axes = figure(9.6, 0.6 + 1.9 * rows, nrows=rows, ncols=columns, sharey=True, squeeze=False)
    lines = {"accuracy": "Mean accuracy", "worst_group": "Worst group", "score": "Balanced score"}
    for panel, method in zip(axes.flat, methods, strict=False):
        by_step = curves[curves["method"] == method].groupby("step")
        for colour, (name, title) in zip(COLOURS, lines.items(), strict=False):
            values = 100 * by_step[name].agg(["mean", "min", "max"])
            panel.plot(values.index, values["mean"], ".-", color=colour, label=title, markersize=3)
            panel.fill_between(values.index, values["min"], values["max"], color=colour, alpha=0.15, linewidth=0)
        steps = chosen_steps[method]
        panel.plot(steps, [3] * len(steps), "^", color=INK, markersize=5, label="Chosen checkpoint")
        panel.set(title=text(method), ylim=(0, 102), xlabel="Step")
        panel.grid(axis="y")
    for panel in axes.flat[len(methods) :]:
        panel.set_visible(False)
    for panel in axes[:, 0]:
        panel.set_ylabel("Validation, %")
    fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return fig


def errors_chart(details: Sequence[Mapping[str, Any]]) -> Figure:
    """One model's confusion matrix and reliability diagram, over its test sets together."""
    fig, (left, right) = figure(9.6, 4.6, ncols=2, width_ratios=(1.25, 1))
    cells = pd.DataFrame([cell for each in details for cell in each["confusion"]], columns=["label", "said", "n"])
    wrong = cells[cells["label"] != cells["said"]].groupby("label")["n"].sum()
    names = in_order([*cells["label"], *cells["said"]])
    cut_down = len(names) > MOST_CONFUSED_CLASSES
    names = in_order(wrong.reindex(names, fill_value=0).nlargest(MOST_CONFUSED_CLASSES).index)
    counts = cells.pivot_table("n", "label", "said", "sum", 0).reindex(index=names, columns=names, fill_value=0)
    totals = cells.groupby("label")["n"].sum().reindex(names, fill_value=0)
    if cut_down:
        counts.insert(len(names), "any other", totals - counts.sum(axis=1), allow_duplicates=True)
    shares = counts.to_numpy() / totals.clip(lower=1).to_numpy()[:, None]
    left.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts.to_numpy()):
        colour, size = "white" if shares[row, column] > 0.55 else INK, 8 if len(names) <= 10 else 6
        left.text(column, row, counts.iloc[row, column], ha="center", va="center", color=colour, size=size)
    labels = [text(name, 16) for name in counts.columns]
    left.set_xticks(range(len(labels)), labels, rotation=90 if len(names) * max(map(len, labels)) > 45 else 0)
    left.set_yticks(range(len(names)), labels[: len(names)])
    title = f"The {len(names)} classes with the most mistakes" if cut_down else "Confusion"
    left.set(title=title, xlabel="Predicted", ylabel="True")

    bins = pd.DataFrame([each for detail in details for each in detail["reliability"]])
    sums = bins[["confidence", "accuracy"]].mul(bins["n"], axis=0).assign(n=bins["n"])
    sums = sums.groupby((10 * bins["confidence"]).astype(int).clip(upper=9)).sum()
    points = 100 * sums["confidence"] / sums["n"], 100 * sums["accuracy"] / sums["n"]
    right.plot([0, 100], [0, 100], color=FAINT)
    right.plot(*points, color=MUTED, linewidth=0.8)
    right.scatter(*points, 12 + 300 * sums["n"] / sums["n"].sum(), COLOURS[0], zorder=3, clip_on=False)
    right.set(title="Calibration", xlabel="Confidence, %", ylabel="Accuracy, %", xlim=(0, 100), ylim=(0, 100), aspect=1)
    return fig
