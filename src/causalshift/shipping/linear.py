"""A logistic regression as an export."""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch

from causalshift.data.splits import NO_HOLDOUT
from causalshift.deployment.reference import Reference
from causalshift.inputs.kinds.base import Kind
from causalshift.mitigate.linear import LinearModel
from causalshift.networks.model import Model, ModelSpec, save_model
from causalshift.shipping.card import Facts
from causalshift.shipping.export import write_export
from causalshift.shipping.folder import Header, Origin
from causalshift.shipping.replacing import check_destination


def export_linear(
    folder: Path,
    linear: LinearModel,
    kind: Kind,
    classes: tuple[str, ...],
    force: bool,
    *,
    method: str,
    seed: int,
    rows: pd.DataFrame,
    verdict: dict[str, Any],
    reference: Reference | None,
) -> None:
    """The training `rows` and the `verdict` are for its model card."""
    check_destination(folder, force)
    with torch.random.fork_rng(devices=[]):
        model = Model(ModelSpec("features", linear.centre.shape, classes, width=0, latents=0, dropout=0.0)).float()
    parts = {"trunk.mean": linear.centre, "head.weight": linear.weight, "head.bias": linear.bias}
    model.load_state_dict({name: torch.tensor(values) for name, values in parts.items()}, strict=False)
    origin = Origin(method=method, holdout=NO_HOLDOUT, seed=seed, selection="last", refit=False)
    header = Header(causalshift=version("causalshift"), classes=classes, kind=kind, backbone=None, origin=origin)
    facts = Facts("RobustClassifier.fit", rows, pd.DataFrame({"method": []}), None, {}, verdict)
    with TemporaryDirectory() as scratch:
        save_model(model, Path(scratch))
        write_export(folder, Path(scratch), None, header, facts, None, lambda _: reference)
