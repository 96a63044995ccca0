"""Every fit's causal graph as GraphML, and pictures of the first seed's."""

from collections.abc import Iterable
from functools import cache

import torch

from causalshift.causal.structure import view
from causalshift.config.names import CAUSAL
from causalshift.inputs.source import Source
from causalshift.methods.trained import Chosen
from causalshift.reports import graph_diagram, graph_latents, graph_seeds
from causalshift.reports.blocks import Gallery
from causalshift.reports.graph_fits import fitted_graph, graphml
from causalshift.reports.graph_names import name_latents
from causalshift.reports.subjects import sample
from causalshift.shortcuts.stored import SplitDetection

# Enough for correlations to two digits, and for examples from the far ends of a latent.
MOST_ROWS, MOST_TUNED_ROWS = 3000, 500


def add_graphs(
    gallery: Gallery,
    source: Source,
    fits: Iterable[tuple[Chosen, dict[str, float] | None]],
    detection: SplitDetection,
) -> None:
    """Each fit comes with the latents that follow the environment, where those were measured."""
    split, graphs = source.split, []
    rows = sample(source.rows, MOST_TUNED_ROWS if source.inputs.tuned else MOST_ROWS)
    inputs, labels = source.inputs.of(rows["key"]), rows["label"].to_numpy()
    views = cache(lambda: inputs.untuned(view, torch.arange(len(rows))))
    for fit, environment in fits:
        if not (fitted := fitted_graph(fit, environment, inputs, views)):
            gallery.note(f"The {fit.method} model has no graph: it was trained without the dag module.")
        elif not fitted.scores.size:
            gallery.note(f"With {split.name} held out, nothing varies within a class, so there are no latents to draw.")
        else:
            graphs.append(fitted)
    for method in dict.fromkeys(fitted.method for fitted in graphs):
        own = [fitted for fitted in graphs if fitted.method == method]
        graph_seeds.set_recurrence(own, labels)
        for fitted in own:
            name_latents(fitted, rows, detection)
            gallery.files[f"{split.folder}/{method}-seed-{fitted.seed}.graphml"] = graphml(fitted.graph)
        graph_diagram.add(gallery, split, own[0], rows, inputs, detection.table)
        graph_latents.add(gallery, split, own[0], rows, inputs)
    if causal := [fitted for fitted in graphs if fitted.method == CAUSAL]:
        graph_seeds.add_recurrence(gallery, split, causal, labels)
        graph_seeds.add_acyclicity(gallery, split, causal)
