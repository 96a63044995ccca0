"""The graph stage: every fit's causal graph as GraphML, and pictures of the first seed's."""

from causalshift.config.params import Params
from causalshift.data.store.prepared import Split, read_splits, source_rows
from causalshift.inputs.source import Inputs
from causalshift.reports import graph_diagram, graph_latents, graph_seeds
from causalshift.reports.gallery import Gallery, open_gallery
from causalshift.reports.graph_fits import FittedGraph, load_graphs, write_graphml
from causalshift.reports.subjects import sample
from causalshift.stages import layout

# Enough for correlations to two digits, and for examples from the far ends of a latent.
MOST_ROWS = 3000


def run(params: Params) -> None:
    with open_gallery(layout.REPORTS / "graphs") as gallery:
        for split in read_splits(layout.PREPARED):
            graphs = load_graphs(split, params.enable.invariant, gallery)
            for fitted in graphs:
                write_graphml(fitted, gallery.folder / split.folder)
            if graphs:
                _add_pictures(gallery, split, graphs, params.seeds[0])


def _add_pictures(gallery: Gallery, split: Split, graphs: list[FittedGraph], seed: int) -> None:
    rows = source_rows(layout.PREPARED, split)
    rows = sample(rows[rows["part"] == "val"], MOST_ROWS)
    inputs = Inputs(rows["key"])
    for fitted in graphs:
        if fitted.seed == seed:
            graph_diagram.add(gallery, split, fitted)
            graph_latents.add(gallery, split, fitted, rows, inputs)
    if causal := [fitted for fitted in graphs if fitted.method == "causal"]:
        graph_seeds.add_recurrence(gallery, split, causal, inputs)
        graph_seeds.add_acyclicity(gallery, split, causal)
