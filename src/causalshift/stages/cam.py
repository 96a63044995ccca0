"""The cam stage: where each model looks, on the same held-out images."""

from causalshift.config.params import Params
from causalshift.data.store.prepared import read_splits
from causalshift.data.store.texts import holds_text
from causalshift.reports.gallery import open_gallery
from causalshift.stages import layout


def run(params: Params) -> None:
    with open_gallery(layout.REPORTS / "cam") as gallery:
        if holds_text(layout.PREPARED):
            gallery.note("Class activation maps are drawn on images, and this data is texts.")
            return
        if not params.enable.cam:
            gallery.note("Class activation maps are switched off: enable.cam is false.")
            return
        from causalshift.reports.cam_rows import add_maps, stored_backbone

        backbone = stored_backbone()
        for split in read_splits(layout.PREPARED):
            add_maps(gallery, params, split, backbone)
