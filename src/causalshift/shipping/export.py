"""Write a trained model, with all that it needs, as a folder."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from causalshift.data.store.features import BACKBONE_FOLDER
from causalshift.deployment.reference import Reference
from causalshift.deployment.stored import save_reference
from causalshift.files import copy_folder, write_json, write_text
from causalshift.networks.model import load_model, save_model
from causalshift.shipping.card import Facts, model_card
from causalshift.shipping.classifier import Classifier, load
from causalshift.shipping.folder import BACKBONE, CARD, MODEL, MONITOR, ONNX, Header, write_header
from causalshift.shipping.onnx_graph import write_onnx
from causalshift.shipping.replacing import writing


def write_export(
    folder: Path,
    fit: Path,
    frozen: Path | None,
    header: Header,
    facts: Facts,
    checked: np.ndarray | None,
    reference_of: Callable[[Classifier], Reference | None],
) -> None:
    """Whole or not at all. `frozen` is the backbone that a head was trained on. With images `checked`, ONNX too.

    `reference_of` gives what `monitor` will compare new data with.
    """
    tuned, model = load_model(fit).split()
    with writing(folder) as scratch:
        save_model(model, scratch / MODEL)
        if backbone := fit / BACKBONE_FOLDER if tuned is not None else frozen:
            copy_folder(backbone, scratch / BACKBONE)
            described = scratch / BACKBONE / "backbone.json"
            write_json(described, json.loads(described.read_bytes()) | {"name": header.backbone})
        write_header(scratch, header)
        # Loading the copy proves that it is complete, before it replaces anything.
        classifier = load(scratch, "cpu")
        if reference := reference_of(classifier):
            save_reference(reference, scratch / MONITOR)
        difference = None if checked is None else write_onnx(classifier, checked, scratch / ONNX)
        facts = replace(
            facts,
            trunk=model.spec.trunk,
            tuned=tuned is not None,
            onnx_difference=difference,
            monitored=bool(reference),
        )
        write_text(scratch / CARD, model_card(header, facts))
        write_header(scratch, header)
