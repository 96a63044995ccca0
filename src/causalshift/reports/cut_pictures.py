"""The evidence on a shortcut: what the environments hold, the trade-off between cuts, and what was cut."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from causalshift.data.names import in_order
from causalshift.data.store.arrays import Store
from causalshift.inputs.kinds.base import Kind
from causalshift.mitigate.cut import Trial
from causalshift.reports.drawing import COLOURS, FAINT, MUTED, figure, text
from causalshift.reports.tiles import show_texts, show_tiles

SAMPLES, TEXT_SAMPLES, MOST_ENVIRONMENTS, MOST_CLASSES = 10, 6, 6, 12


def environments_picture(rows: pd.DataFrame, environments: pd.Series, kind: Kind, store: Store) -> Figure:
    """For each of the largest environments: examples dealt from its classes in turn, and its count of each class."""
    names = in_order(environments.value_counts().index[:MOST_ENVIRONMENTS])
    classes = in_order(rows["label"].value_counts().index[:MOST_CLASSES])
    shape = {"nrows": len(names), "ncols": 2, "width_ratios": (2.1, 1), "squeeze": False}
    fig, axes = figure(9.6, 0.7 + 1.2 * len(names), **shape)
    for (left, right), name in zip(axes, names, strict=True):
        inside = rows[(environments == name).to_numpy()]
        dealt = inside.assign(turn=inside.groupby("label").cumcount()).sort_values(["turn", "label"])
        dealt = dealt.head(SAMPLES if kind.pictured else TEXT_SAMPLES).sort_values("label", kind="stable")
        if not kind.pictured:
            show_texts(left, dealt["label"], kind.preview(dealt, store), TEXT_SAMPLES, 100)
        else:
            images = np.full((1, SAMPLES, *store.shape[1:], 3), 255, np.uint8)
            images[0, : len(dealt)] = store.take(dealt["key"])
            show_tiles(left, images)
            left.set_xticks(range(len(dealt)), [text(label, 9) for label in dealt["label"]], size=7)
        left.set_title(f"{text(name, 60)}: {len(inside):,} of {len(rows):,}")
        counts = inside["label"].value_counts().reindex(classes, fill_value=0)
        right.bar_label(right.bar(range(len(classes)), counts, color=COLOURS[5]), size=6)
        right.set(xticks=[], yticks=[], ylim=(0, 1.25 * max(counts.max(), 1)))
        right.spines["left"].set_visible(False)
    labels = [text(name, 10) for name in classes]
    axes[-1, 1].set_xticks(range(len(classes)), labels, size=7, rotation=90 if len("".join(labels)) > 30 else 0)
    axes[0, 1].set_title("By class" if len(classes) == rows["label"].nunique() else "By class, the largest")
    return fig


def trade_off_chart(trials: Sequence[Trial], chosen: str | None, cap: float | None = None) -> Figure:
    """Each cut's trial. The one that `invariant` took is ringed."""
    fig, (left, right) = figure(9.6, 3.0, ncols=2)
    names = [trial.cut.name for trial in trials]
    for place, trial in enumerate(trials):
        point = 100 * trial.cost, 100 * trial.hardest
        left.plot(*point, "o", color=COLOURS[place])
        right.errorbar(100 * trial.gain, place, xerr=196 * trial.error, fmt="o", color=COLOURS[place])
        if chosen == trial.cut.name:
            for panel, at in ((left, point), (right, (100 * trial.gain, place))):
                panel.plot(*at, "o", markersize=11, markerfacecolor="none", markeredgecolor="black")
    if cap is not None:
        left.axvline(cap, color=MUTED, linestyle="--", linewidth=0.8)
    left.set(title="What each repair trades", xlabel="Ordinary accuracy given up, points")
    left.set_ylabel("Contradicting examples right, %")
    left.margins(0.12)
    right.axvline(0, color=FAINT, zorder=0)
    right.set(title="Gain in the balanced score", xlabel="Points over no cut, with 95% intervals")
    right.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    return fig


def swap_picture(cut: Mapping[str, Any], swapped: np.ndarray | None, pixels: Store) -> Figure:
    after = pixels.take(cut["nearest"]) if swapped is None else swapped
    fig, axes = figure(9.6, 2.4)
    show_tiles(axes, np.stack([pixels.take(cut["before"]), after]))
    axes.set_yticks([0, 1], ["Before", "Nearest\nafter" if swapped is None else "After"])
    return fig


def directions_picture(directions: Sequence[Mapping[str, Any]], pixels: Store) -> Figure:
    """A row for each direction: its lowest examples, a gap, and its highest."""
    gap = np.full((1, *pixels.shape[1:], 3), 255, np.uint8)
    images = [np.concatenate([pixels.take(each["lowest"]), gap, pixels.take(each["highest"])]) for each in directions]
    fig, axes = figure(9.6, 0.4 + 0.9 * len(directions))
    show_tiles(axes, np.stack(images))
    axes.set_yticks(range(len(images)), [f"Direction {n}\n{each['share']:.0%}" for n, each in enumerate(directions, 1)])
    half = len(directions[0]["lowest"])
    axes.set_xticks([(half - 1) / 2, (3 * half + 1) / 2], ["Lowest", "Highest"])
    return fig
