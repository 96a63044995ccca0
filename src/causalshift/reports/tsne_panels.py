"""t-SNE (van der Maaten and Hinton 2008) of what each model's head reads, on the same examples."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from causalshift.data.names import in_order
from causalshift.inputs.source import HeldOut, Source
from causalshift.methods.trained import Chosen
from causalshift.reports.blocks import Gallery
from causalshift.reports.drawing import COLOURS, FAINT, INK, figure, text
from causalshift.reports.subjects import repeats_causal, sample

FEWEST_POINTS = 4
COLOURED_SHARE = 0.6
# Past this many points, an SVG holds them as one image.
MOST_VECTOR_POINTS = 2000
OTHER = "#C5CCD3"
SOURCE_MARK, HELD_OUT_MARK = "o", "^"


def chosen_points(source: pd.DataFrame, test: pd.DataFrame, count: int) -> pd.DataFrame:
    """Source validation rows and test rows, half each where there are enough.

    `held_out` tells them apart, and `coloured` marks the classes that get a colour.
    """
    source = source[source["part"] == "val"]
    coloured = list(palette(pd.concat([source["label"], test["label"]]), set(source["label"]) & set(test["label"])))
    test = _favouring(test, coloured, max(count // 2, count - len(source)))
    both = [_favouring(source, coloured, count - len(test)).assign(held_out=False), test.assign(held_out=True)]
    points = pd.concat(both, ignore_index=True)[["key", "label", "domain", "held_out"]]
    return points.assign(coloured=points["label"].isin(coloured))


def _favouring(rows: pd.DataFrame, classes: list[str], count: int) -> pd.DataFrame:
    """A sample mostly of these classes: an even one of 345 classes would have no two points of a colour."""
    rows = sample(rows, len(rows))
    favoured = rows["label"].isin(classes)
    first = favoured & (favoured.cumsum() <= COLOURED_SHARE * count)
    return pd.concat([rows[first], rows[~first]]).head(count)


def project(features: np.ndarray) -> np.ndarray:
    """[n, 2] from [n, d], the same on every run."""
    features = features[:, features.std(0) > 0]
    if not features.size:
        return np.zeros((len(features), 2))
    start = "pca" if features.shape[1] > 1 else "random"
    method = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=500, init=start, random_state=0)
    # Threads add up in an order that varies, and t-SNE magnifies the last digit.
    with threadpool_limits(1):
        return method.fit_transform(features)


def add_panels(gallery: Gallery, source: Source, fits: list[Chosen], held_out: HeldOut, count: int) -> None:
    split, points = source.split, chosen_points(source.rows, held_out.rows, count)
    if len(points) < FEWEST_POINTS:
        gallery.note(f"With {split.name} held out there are only {len(points)} examples, too few for t-SNE.")
        return
    inputs, places = source.inputs.of(points["key"]), {}
    for fit in fits:
        if repeats_causal(fit, fits):
            gallery.note(f"With {split.name} held out, invariant is the causal model unchanged, so it is drawn once.")
            continue
        model = fit.model()
        places[fit.method] = project((inputs.map(model.latents) * model.blanket).numpy())
    if not points["coloured"].all():
        gallery.note(f"Only the {len(COLOURS)} commonest classes have a colour, and the sample favours them.")
    held = int(points["held_out"].sum())
    caption = (
        f"t-SNE of the features that each model's head reads (seed {fits[0].seed}), for {len(points) - held:,} "
        f"source validation and {held:,} held-out examples. Where a model transfers, held-out points lie among source "
        "points of their own class; the sizes of clusters and the distances between them mean nothing."
    )
    gallery.add(split, "tsne", draw(points, places), "Features by class and by domain", caption)


def palette(values: pd.Series, favoured: set[str]) -> dict[str, str]:
    """A colour for each name. When there are more names than colours, the favoured and then the commonest."""
    counts = values.value_counts()
    ranked = sorted(in_order(values), key=lambda name: (name not in favoured, -counts[name]))
    return dict(zip(in_order(ranked[: len(COLOURS)]), COLOURS, strict=False))


def draw(points: pd.DataFrame, places: dict[str, np.ndarray]) -> Figure:
    fig, grid = figure(3.2 * len(places) + 1.9, 6.5, nrows=2, ncols=len(places), squeeze=False)
    held = points["held_out"].to_numpy()
    for panels, column, title, plural in zip(
        grid, ("label", "domain"), ("class", "domain"), ("classes", "domains"), strict=True
    ):
        values = points[column]
        colours = palette(values, set(values[held if column == "domain" else points["coloured"]]))
        for axes, (method, place) in zip(panels, places.items(), strict=True):
            _scatter(axes, place, np.array([colours.get(value, OTHER) for value in values]), held)
            axes.set_title(f"{text(method)}, by {title}")
        entries = [_key(text(name, 20), "s", colour) for name, colour in colours.items()]
        if others := values.nunique() - len(colours):
            entries.append(_key(f"{others} other {plural if others > 1 else title}", "s", OTHER))
        entries += [_key("", "", "none"), _key("source validation", SOURCE_MARK, OTHER)]
        entries.append(_key("held out", HELD_OUT_MARK, OTHER, edge=INK))
        panels[-1].legend(handles=entries, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, handletextpad=0.2)
    return fig


def _scatter(axes: Axes, place: np.ndarray, colours: np.ndarray, held: np.ndarray) -> None:
    size = float(np.clip(9000 / len(place), 3, 45))
    named = colours != OTHER
    for rows in (~named & ~held, ~named & held, named & ~held, named & held):
        if rows.any():
            out = held[rows][0]
            axes.scatter(
                place[rows, 0],
                place[rows, 1],
                s=size,
                c=colours[rows],
                marker=HELD_OUT_MARK if out else SOURCE_MARK,
                edgecolors=INK if named[rows][0] else "none",
                linewidths=size / 45 if out else 0,
                alpha=0.85,
                rasterized=len(place) > MOST_VECTOR_POINTS,
            )
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=FAINT)


def _key(label: str, marker: str, colour: str, edge: str = "none") -> Line2D:
    return Line2D([], [], linestyle="", marker=marker, color=colour, mec=edge, mew=0.6, label=label)
