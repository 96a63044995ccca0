"""From a project that has been run to a folder that needs nothing else."""

from functools import partial
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from causalshift.config.data import DataOptions, Hints
from causalshift.config.names import FOR_DEPLOYMENT, ORACLE
from causalshift.data.names import fold
from causalshift.data.store.csv_files import read_csv
from causalshift.data.store.features import BACKBONE_FOLDER
from causalshift.data.store.prepared import read_splits
from causalshift.detect.finding import Detection
from causalshift.errors import CausalShiftError, notice
from causalshift.files import read_json
from causalshift.inputs.kinds.registry import prepared_kind
from causalshift.project.choice import choose, verdict_choice
from causalshift.project.freshness import check_project
from causalshift.shipping.card import FIGURES, Facts
from causalshift.shipping.folder import Header, Origin
from causalshift.shipping.replacing import check_destination
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import read_detection
from causalshift.stages.artifacts.models import read_method

VERDICT_FORMAT = 1
CHECKED_IMAGES = 16


def export(
    folder: Path,
    *,
    method: str | None = None,
    holdout: str | None = None,
    seed: int | None = None,
    refit: bool = False,
    onnx: bool = False,
    force: bool = False,
) -> Origin:
    """Write one fit of the project in the working directory to `folder`, whole or not at all, and say which."""
    check_destination(folder, force)
    params = check_project(folder)
    results, verdict, kind = _read_results(), read_json(layout.VERDICT, VERDICT_FORMAT), prepared_kind(layout.PREPARED)
    if onnx and not kind.pictured:
        raise CausalShiftError(f"--onnx is for models of images, and this one reads {kind.name}. Export without it.")
    if refit and method and fold(method) == FOR_DEPLOYMENT:
        raise CausalShiftError(f"--refit cannot train {FOR_DEPLOYMENT} again. Set data.holdout to null, and run repro.")
    origin = choose(results, verdict, method=method, holdout=holdout, seed=seed, refit=refit)
    split = next(each for each in read_splits(layout.PREPARED) if each.name == origin.holdout)
    origin = origin.model_copy(update={"domains": split.holdout})
    if refit and not split.holdout:
        notice("No domain is held out, so the model has seen them all and --refit has nothing to add.")
        origin = origin.model_copy(update={"refit": False})
    elif split.holdout and not refit:
        notice(f"This model was trained without {split.name}. --refit trains the same method on all domains.")
    if ORACLE in origin.selection:
        notice(f"The settings of {origin.method} were chosen on test data, so its figures are optimistic.")

    from causalshift.project.reference import reference_of
    from causalshift.project.refit import all_domains, refit_of
    from causalshift.shipping.export import write_export
    from causalshift.shipping.onnx_graph import require_onnx
    from causalshift.stages.artifacts.examples import load_source

    if onnx:
        require_onnx()
    if not (fit := read_method(origin.method).find(origin.holdout, origin.seed)):
        raise CausalShiftError(f"{layout.MODELS} has no fit of {origin.in_words()}. Run `causalshift repro`.")
    if origin.refit:  # its rows are not those that were searched
        fit, trained_on, detection = (
            refit_of(params, fit, split),
            all_domains(split),
            Detection(overrides=params.findings),
        )
    else:
        trained_on, detection = load_source(split), read_detection(split, origin.seed)
    rows, classes = trained_on.rows, trained_on.split.classes
    backbone, named = layout.FEATURES / BACKBONE_FOLDER, Path(params.backbone.name).expanduser()
    # Without this machine's folders.
    name = named.name if named.is_absolute() or named.exists() else params.backbone.name
    kind = kind.learnt(kind.store(layout.PREPARED), rows["key"][rows["part"] == "train"])
    header = Header(
        causalshift=version("causalshift"),
        classes=classes,
        kind=kind.exported(params.data, backbone),
        backbone=name if params.backbone.pretrained else None,
        origin=origin,
        columns=params.data.columns.model_dump(exclude_none=True),
        names=params.data.names,
        merge=_agreed_merges(params.data),
        hints=Hints.model_validate(params.data.hints | {"encoding": None}),
    )
    source = params.data.generator_name or Path(params.data.source).resolve().name
    own = next((each for each in verdict["splits"] if each["holdout"] == origin.holdout), verdict)
    chosen = verdict_choice(verdict, origin.holdout if holdout else None)
    facts = Facts(source, rows, results, chosen, params.data.tests, own)
    checked = kind.store(layout.PREPARED).take(rows["key"][rows["part"] == "val"][:CHECKED_IMAGES]) if onnx else None
    reference = partial(reference_of, trained_on, fit, detection, params.environments)
    write_export(folder, fit.folder, backbone if header.backbone else None, header, facts, checked, reference)
    return origin


def _read_results() -> pd.DataFrame:
    """The rows of each method's own selection rule. The others describe checkpoints that were not kept."""
    results = read_csv(layout.RESULTS, ("seed", "n", "val_accuracy", "score", "primary", *FIGURES))
    return results[results["primary"] == 1] if "primary" in results else results


def _agreed_merges(options: DataOptions) -> dict[str, tuple[str, ...]]:
    """The test sets' merged labels, but for any that two sets merge differently."""
    merges = [entry for test in options.tests.values() for entry in test.merge.items()]
    return {
        label: classes
        for label, classes in merges
        if all(set(others) == set(classes) for other, others in merges if other == label)
    }
