"""The cam stage: where each model looks, on the same held-out images."""

from causalshift.config.params import Params
from causalshift.data.store.features import BACKBONE_FOLDER, read_description
from causalshift.data.store.prepared import read_splits
from causalshift.execution.runtime import Runtime
from causalshift.inputs.kinds.registry import prepared_kind
from causalshift.reports.blocks import Gallery
from causalshift.stages import layout
from causalshift.stages.artifacts.galleries import write_gallery
from causalshift.stages.shown import shown_fits


def run(params: Params, runtime: Runtime) -> None:
    gallery, kind = Gallery(), prepared_kind(layout.PREPARED)
    if not kind.pictured:
        gallery.note(f"Class activation maps are drawn on images, and this data is {kind.noun}s.")
    elif not params.enable.cam:
        gallery.note("Class activation maps are switched off: enable.cam is false.")
    else:
        from causalshift.networks.backbone import load_backbone
        from causalshift.reports.cam_rows import add_maps
        from causalshift.stages.artifacts.examples import load_held_out

        frozen = read_description(layout.FEATURES)["identity"]
        backbone = load_backbone(layout.FEATURES / BACKBONE_FOLDER).requires_grad_(False) if frozen else None
        for split in read_splits(layout.PREPARED):
            fits = shown_fits(params, split, gallery)
            add_maps(gallery, split, fits, load_held_out(split), params.report.cam_images, backbone)
    write_gallery(gallery, layout.REPORTS / "cam")
