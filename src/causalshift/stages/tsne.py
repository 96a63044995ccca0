"""The tsne stage: each model's features in two dimensions, by class and by domain."""

from causalshift.config.params import Params
from causalshift.data.store.prepared import read_splits
from causalshift.execution.runtime import Runtime
from causalshift.reports.blocks import Gallery
from causalshift.stages import layout
from causalshift.stages.artifacts.galleries import write_gallery
from causalshift.stages.shown import shown_fits


def run(params: Params, runtime: Runtime) -> None:
    gallery = Gallery()
    if not params.enable.tsne:
        gallery.note("t-SNE is switched off: enable.tsne is false.")
    else:
        from causalshift.reports.tsne_panels import add_panels
        from causalshift.stages.artifacts.examples import load_held_out, load_source

        for split in read_splits(layout.PREPARED):
            fits = shown_fits(params, split, gallery)
            add_panels(gallery, load_source(split), fits, load_held_out(split), params.report.tsne_points)
    write_gallery(gallery, layout.REPORTS / "tsne")
