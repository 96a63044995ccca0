"""From a project that has been run to a folder that needs nothing else."""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from causalshift.config.data import DataOptions
from causalshift.config.names import ORACLE
from causalshift.config.params import Params, load_params
from causalshift.data.store.csv_files import read_csv
from causalshift.data.store.features import BACKBONE_FOLDER, read_features
from causalshift.data.store.pixels import PixelStore
from causalshift.data.store.prepared import Split, read_splits, source_rows
from causalshift.data.store.texts import TextStore, holds_text
from causalshift.errors import CausalShiftError, notice
from causalshift.files import read_json, write_json
from causalshift.project.choice import choose, verdict_choice
from causalshift.project.freshness import RESULTS, VERDICT, check_project
from causalshift.shipping.card import FIGURES, Facts, model_card
from causalshift.shipping.folder import (
    BACKBONE,
    CARD,
    MODEL,
    ONNX,
    Header,
    Origin,
    Preprocessing,
    TextInputs,
    check_destination,
    write_header,
    writing,
)
from causalshift.stages import layout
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
    check_project(folder)
    params, results, verdict = load_params(), _read_results(), read_json(VERDICT, VERDICT_FORMAT)
    text = holds_text(layout.PREPARED)
    if onnx and text:
        raise CausalShiftError("--onnx is for models of images: a graph cannot hold the tokenizer. Export without it.")
    origin = choose(results, verdict, method=method, holdout=holdout, seed=seed, refit=refit)
    split = next(each for each in read_splits(layout.PREPARED) if each.name == origin.holdout)
    if refit and not split.holdout:
        notice("No domain is held out, so the model has seen them all and --refit has nothing to add.")
        origin = origin.model_copy(update={"refit": False})
    elif split.holdout and not refit:
        notice(f"This model was trained without {split.name}. --refit trains the same method on all domains.")
    if ORACLE in origin.selection:
        notice(f"The settings of {origin.method} were chosen on test data, so its figures are optimistic.")

    from causalshift.networks.model import load_model, save_model
    from causalshift.shipping.classifier import load
    from causalshift.shipping.onnx_graph import require_onnx, write_onnx

    if onnx:
        require_onnx()
    fit, rows = _fit_and_rows(params, origin, split)
    tuned, model = load_model(fit).split()
    frozen = read_features(layout.FEATURES)
    stored = fit / BACKBONE_FOLDER if tuned is not None else frozen.backbone_folder if frozen else None
    with writing(folder) as scratch:
        (scratch / MODEL).mkdir()
        save_model(model, scratch / MODEL)
        name = _copy_backbone(stored, scratch / BACKBONE, params.backbone.name) if stored else None
        header = Header(
            causalshift=version("causalshift"),
            classes=model.spec.classes,
            preprocessing=None
            if text
            else Preprocessing(size=PixelStore(layout.PREPARED).size, resize=params.data.resize),
            text=_text_inputs(scratch / BACKBONE) if text else None,
            backbone=name,
            origin=origin,
            columns=params.data.columns.model_dump(exclude_none=True),
            names=params.data.names,
            merge=_agreed_merges(params.data),
        )
        write_header(scratch, header)
        # Loading the copy proves that it is complete, before it replaces anything.
        classifier, difference = load(scratch, "cpu"), None
        if onnx:
            keys = rows["key"][rows["part"] == "val"]
            difference = write_onnx(classifier, PixelStore(layout.PREPARED).take(keys[:CHECKED_IMAGES]), scratch / ONNX)
        source = params.data.generator_name or Path(params.data.source).resolve().name
        shipped = verdict_choice(verdict, origin.holdout if holdout else None)
        facts = Facts(
            source, model.spec.trunk, rows, results, shipped, difference, tuned is not None, params.data.tests
        )
        (scratch / CARD).write_text(model_card(header, facts), encoding="utf-8", newline="\n")
    return origin


def _read_results() -> pd.DataFrame:
    """The rows of each method's own selection rule. The others describe checkpoints that were not kept."""
    results = read_csv(RESULTS, ("seed", "n", "val_accuracy", "score", "primary", *FIGURES))
    return results[results["primary"] == 1] if "primary" in results else results


def _agreed_merges(options: DataOptions) -> dict[str, tuple[str, ...]]:
    """The test sets' merged labels, but for any that two sets merge differently."""
    merges = [entry for test in options.tests.values() for entry in test.merge.items()]
    return {
        label: classes
        for label, classes in merges
        if all(set(others) == set(classes) for other, others in merges if other == label)
    }


def _text_inputs(backbone: Path) -> TextInputs:
    from causalshift.networks.backbone import load_backbone

    return TextInputs(fields=TextStore(layout.PREPARED).fields, max_tokens=load_backbone(backbone).max_tokens)


def _fit_and_rows(params: Params, origin: Origin, split: Split) -> tuple[Path, pd.DataFrame]:
    """The fit's folder, and the rows that it was trained and validated on."""
    if origin.refit:
        from causalshift.project.refit import all_domains, refit

        return refit(params, origin.method, split, origin.seed), all_domains(split).rows
    fit = read_method(origin.method).find(origin.holdout, origin.seed)
    if fit is None:
        raise CausalShiftError(f"{layout.MODELS} has no fit of {origin.in_words()}. Run `causalshift repro`.")
    return fit.folder, source_rows(layout.PREPARED, split)


def _copy_backbone(source: Path, target: Path, name: str) -> str:
    """Copy the very network that the head was trained on, and return its name without this machine's folders."""
    # Contents alone: DVC may have made these files read-only, or links into its cache.
    for file in source.rglob("*"):
        if file.is_file():
            (target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / file.relative_to(source))
    path = Path(name).expanduser()
    name = path.name if path.is_absolute() or path.exists() else name
    write_json(target / "backbone.json", json.loads((target / "backbone.json").read_bytes()) | {"name": name})
    return name
