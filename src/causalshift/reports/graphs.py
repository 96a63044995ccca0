"""Every fit's causal graph as GraphML, and pictures of the first seed's."""

from collections.abc import Iterable

from causalshift.config.names import CAUSAL
from causalshift.inputs.source import Source
from causalshift.methods.trained import Chosen
from causalshift.reports import graph_diagram, graph_latents, graph_seeds
from causalshift.reports.blocks import Gallery
from causalshift.reports.graph_fits import fitted_graph, graphml
from causalshift.reports.subjects import sample

# Enough for correlations to two digits, and for examples from the far ends of a latent.
MOST_ROWS = 3000


def add_graphs(gallery: Gallery, source: Source, fits: Iterable[tuple[Chosen, dict[str, float] | None]]) -> None:
    """Each fit comes with the latents that follow the environment, where those were measured."""
    split, graphs = source.split, []
    for fit, environment in fits:
        if fitted := fitted_graph(fit, environment):
            graphs.append(fitted)
            gallery.files[f"{split.folder}/{fit.method}-seed-{fit.seed}.graphml"] = graphml(fitted.graph)
        else:
            gallery.note(f"The {fit.method} model has no graph: it was trained without the dag module.")
    rows = sample(source.rows[source.rows["part"] == "val"], MOST_ROWS)
    inputs = source.inputs.of(rows["key"])
    for fitted in (each for each in graphs if each.seed == graphs[0].seed):
        graph_diagram.add(gallery, split, fitted)
        graph_latents.add(gallery, split, fitted, rows, inputs)
    if causal := [fitted for fitted in graphs if fitted.method == CAUSAL]:
        graph_seeds.add_recurrence(gallery, split, causal, inputs)
        graph_seeds.add_acyclicity(gallery, split, causal)
