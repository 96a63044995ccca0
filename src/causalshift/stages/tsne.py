"""The tsne stage: each model's features in two dimensions, by class and by domain."""

from causalshift.config.params import Params
from causalshift.data.store.prepared import read_splits
from causalshift.reports.gallery import open_gallery
from causalshift.stages import layout


def run(params: Params) -> None:
    with open_gallery(layout.REPORTS / "tsne") as gallery:
        if not params.enable.tsne:
            gallery.note("t-SNE is switched off: enable.tsne is false.")
            return
        from causalshift.reports.tsne_panels import add_panels

        for split in read_splits(layout.PREPARED):
            add_panels(gallery, params, split)
