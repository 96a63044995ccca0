"""The graph stage: the causal model's graphs, and those of `invariant` where it made a cut."""

from causalshift.config.names import CAUSAL, INVARIANT
from causalshift.config.params import Params
from causalshift.data.store.prepared import read_splits
from causalshift.execution.runtime import Runtime
from causalshift.reports.blocks import Gallery
from causalshift.reports.graphs import add_graphs
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import read_detection
from causalshift.stages.artifacts.examples import load_source
from causalshift.stages.artifacts.galleries import write_gallery
from causalshift.stages.artifacts.models import read_cut, read_method


def run(params: Params, runtime: Runtime) -> None:
    gallery = Gallery()
    for split in read_splits(layout.PREPARED):
        fits = []
        for causal in (fit for fit in read_method(CAUSAL).fits if fit.holdout == split.name):
            invariant = read_method(INVARIANT).find(split.name, causal.seed) if params.enable.invariant else None
            cut = read_cut(invariant)
            # A cut changes no factor, so only the paper's form has edges from the environment.
            shown = [causal, invariant] if invariant and cut.get("cut") and cut["environment_edges"] else [causal]
            fits += [(fit, cut.get("environment_edges", {}).get(fit.method)) for fit in shown]
        add_graphs(gallery, load_source(split), fits, read_detection(split, params.seeds[0]))
    write_gallery(gallery, layout.REPORTS / "graphs")
