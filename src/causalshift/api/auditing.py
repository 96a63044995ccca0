"""`audit`: from data and a model to an `Audit`. All that can be refused is refused before anything is embedded."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from causalshift.api.given import as_list, labelled_examples
from causalshift.api.models import SCALES, ask_stored
from causalshift.api.predictions import as_classes, from_outputs, output_order, read_predictions
from causalshift.api.result import Audit
from causalshift.api.searching import Question, search
from causalshift.api.subject import check_classes, checked_names, keyed, subject_of, user_runtime
from causalshift.config.backbone import BackboneOptions
from causalshift.config.base import naming_keys
from causalshift.config.data import MAX_SIZE, DataOptions
from causalshift.config.shortcuts import EnvironmentOptions, NameOptions, Overrides
from causalshift.data.examples import Examples
from causalshift.data.listing import list_examples
from causalshift.data.names import code, respell, usual_spellings
from causalshift.data.store.arrays import Store
from causalshift.data.store.features import FeatureStore, read_description
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime
from causalshift.inputs.embed import embed
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.kinds.registry import kind_of, recognise
from causalshift.words import counted, some

SIZE, NAMER = 224, "google/siglip-base-patch16-224"
DEFAULTS = EnvironmentOptions()


@dataclass(frozen=True)
class Request:
    """The arguments of `audit` that say what is asked, what the model is, and how the examples are looked at."""

    question: Question
    predictions: Any = None
    model: Any = None
    classes: tuple[str, ...] = ()
    pixels: str = "unit"
    backbone: str | None = None
    skip_unreadable: bool = False


def audit(
    X: Any,
    y: Any = None,
    predictions: Any = None,
    metadata: Any = None,
    *,
    suspect: Iterable[str] = (),
    keep: Iterable[str] = (),
    force: Iterable[str] = (),
    kind: str | None = None,
    alpha: float = DEFAULTS.alpha,
    min_gap: float = DEFAULTS.min_gap,
    model: Any = None,
    classes: Iterable[Any] = (),
    backbone: str | os.PathLike[str] | None = None,
    size: int = SIZE,
    names: bool | str = True,
    words: Iterable[str] = (),
    pixels: str = "unit",
) -> Audit:
    """Say what a model relies on, and which of that is a shortcut.

    X is an array [n, d], a data frame, or a list of image paths, images or texts, with the labels `y`.
    With no `y`, it is the path of a labelled data set. `metadata` has columns that may explain the mistakes.

    Give the model's `predictions` (classes, scores [n, K] or a table), or the `model`: a function of X, an object with
    `predict`, or the path of an ONNX file or an export. With neither, a linear model stands in. `classes` lists the
    model's classes in order. `names=False` downloads no image-text model, and `words` adds to its vocabulary.

    A `suspect` column or phrase is tested as metadata is. `keep` and `force` overrule the test, by a finding's name.
    `kind` says whether an array is a "table" or "embeddings". `alpha` is the chance that anything at all passes the
    test of reliance by luck, and `min_gap` the smallest gap in accuracy that matters, in points.
    """
    if not isinstance(size, int) or not 8 <= size <= MAX_SIZE:
        raise CausalShiftError(f"size must be a whole number from 8 to {MAX_SIZE}, not {size!r}.")
    if model is None and (callable(predictions) or hasattr(predictions, "predict")):
        predictions, model = None, predictions
    namer = names if isinstance(names, str) else NAMER if names else None
    request = Request(
        question_of(suspect, keep, force, kind, alpha, min_gap, namer, words),
        predictions,
        model,
        tuple(map(str, as_list(classes, "classes"))),
        pixels,
        None if backbone is None else str(backbone),
    )
    if y is None:
        if not isinstance(X, str | os.PathLike) or not os.fspath(X) or metadata is not None:
            raise CausalShiftError("audit needs the labels: audit(X, y). A labelled data set's path may stand alone.")
        options = DataOptions(source=os.fspath(X), size=size, holdout=())
        return audit_data(options.model_copy(update={"kind": recognise(options).name}), request)
    result = _audit(*labelled_examples(X, y, metadata, size, kind), request, inputs=X)
    # In the caller's own types, so that `examples["label"] == 1` works.
    own = {code(str(each)): each for each in dict.fromkeys(as_list(y, "y"))}
    for name in ("label", "prediction"):
        values = result.examples[name]
        result.examples[name] = values.map({each: own.get(code(each), each) for each in values.unique()})
    return result


def question_of(
    suspect: Any, keep: Any, force: Any, kind: str | None, alpha: float, min_gap: float, namer: str | None, words: Any
) -> Question:
    def names(given: Any, what: str) -> tuple[str, ...]:
        given = list(given) if isinstance(given, set | frozenset) else given
        return (given,) if isinstance(given, str) else tuple(map(str, as_list(given, what)))

    try:
        with naming_keys():
            overrides = Overrides(keep=names(keep, "keep"), force=names(force, "force"))
            options = EnvironmentOptions.model_validate({"kind": kind, "alpha": alpha, "min_gap": min_gap})
    except CausalShiftError as error:
        raise CausalShiftError(str(error).removeprefix("params.yaml: ")) from error
    return Question(
        names(suspect, "suspect"), overrides, options, NameOptions(model=namer, words=names(words, "words"))
    )


def audit_data(options: DataOptions, request: Request, flags: Iterable[str] = ()) -> Audit:
    """`flags` are those with which `init` would read the same data."""
    kind = kind_of(options)
    examples = list_examples(kind, options)
    command = shlex.join(["causalshift", "init", "project", "--data", options.source, *flags])
    return _audit(kind.fitted(examples, options), examples, request, name=Path(options.source).name, command=command)


def _audit(kind: Kind, listed: Examples, request: Request, inputs: Any = None, **about: Any) -> Audit:
    backbone, runtime = _backbone(kind, request), user_runtime()
    listed.rows["place"] = np.arange(len(listed))
    examples = kind.screened(listed, None)
    if "split" in examples.rows and (tested := examples.rows["split"] == "test").any():
        if tested.all():
            raise CausalShiftError("Every row is marked as test, and audit leaves those out. Remove the split column.")
        examples = examples.only((~tested).tolist())
        examples.notes.append(f"Left out {counted(int(tested.sum()), 'example')} marked as test.")
    labels = respell(examples.rows["label"], usual_spellings(examples.rows["label"]))
    check_classes(labels)
    columns = list(map(str, inputs.columns)) if isinstance(inputs, pd.DataFrame) and kind.bare_numbers else []
    array_kind = checked_names(request.question.suspects, request.question.overrides, kind, examples, columns)
    said = _given_predictions(request, listed, examples, labels, inputs)
    examples = keyed(kind, examples, runtime, request.skip_unreadable)
    places = examples.rows.pop("place").astype(int).to_numpy()
    check_classes(labels := examples.rows["label"])
    if said is not None:
        said = said[places]
    elif request.model is not None:
        outputs, own = ask_stored(
            request.model, kind, examples, request.classes or output_order(labels), request.pixels
        )
        said = _named(pd.Series(outputs).astype(str), labels, request.classes or tuple(own))

    with TemporaryDirectory() as scratch:
        features = partial(_embed, kind, examples, backbone, Path(scratch), runtime) if backbone.pretrained else None
        subject = subject_of(kind, examples, features, request.question.options.kind or array_kind, columns)
        with threadpool_limits(1):  # so that the answer does not depend on the number of cores
            found = search(subject, said, request.question, runtime)
    result = Audit.of(replace(found, notes=[*found.notes, *examples.notes], **about))
    result.examples.index = pd.Index(places)
    return result


def _embed(
    kind: Kind, examples: Examples, backbone: BackboneOptions, scratch: Path, runtime: Runtime, originals: Store
) -> Store:
    if too_long := embed(kind, originals, backbone, scratch, runtime):
        examples.notes.append(f"Only the start of {counted(len(too_long), f'long {kind.single}')} was read.")
    return FeatureStore(scratch, read_description(scratch)["width"])


def _backbone(kind: Kind, request: Request) -> BackboneOptions:
    if request.predictions is not None and request.model is not None:
        raise CausalShiftError("Give the predictions or the model, and not both.")
    if request.pixels not in SCALES:
        raise CausalShiftError(f"pixels must be one of {some(SCALES)}, not {request.pixels!r}.")
    usual = BackboneOptions(name=kind.audited_with)
    try:
        backbone = usual if request.backbone is None else BackboneOptions(name=request.backbone)
    except ValidationError as error:
        raise CausalShiftError("The backbone's name is empty.") from error
    if backbone.pretrained != usual.pretrained:
        needs = f"a pretrained one, such as {usual.name}" if usual.pretrained else "none"
        raise CausalShiftError(f"The backbone is {backbone.name}, and an audit of {kind.name} needs {needs}.")
    return backbone


def _given_predictions(
    request: Request, listed: Examples, examples: Examples, labels: pd.Series, inputs: Any
) -> pd.Series | None:
    """By their places in the listing. A stored model is asked only once the examples are known to be readable."""
    given, model, classes = request.predictions, request.model, request.classes or output_order(labels)
    if model is not None and not (isinstance(model, str | os.PathLike) or hasattr(model, "header")):
        ask = getattr(model, "predict", model)
        if not callable(ask) or inputs is None:
            raise CausalShiftError(
                f"The model is {type(model).__name__}. It must be the path of an ONNX file or an export, or, where X "
                "and y are given, a function of X."
            )
        given = ask(inputs)
        given = given if isinstance(given, pd.DataFrame) else from_outputs(given, classes, "The model")
    if given is None:
        return None
    searched = np.isin(np.arange(len(listed)), examples.rows["place"])
    said = read_predictions(given, listed, searched, classes)
    return _named(said, labels, request.classes).set_axis(np.flatnonzero(searched))


def _named(said: pd.Series, labels: pd.Series, declared: tuple[str, ...]) -> pd.Series:
    """Whole numbers that are no label's name count the `declared` classes from 0."""
    names = output_order(labels)
    known = set(map(code, names))
    if declared and not known & set(map(code, declared)):
        raise CausalShiftError(f"The model's classes, {some(declared)}, match no label. Those are {some(names, 20)}.")
    names += [name for name in declared if code(name) not in known]
    if declared and not any(code(name).isdecimal() for name in names):
        said = said.replace({str(place): name for place, name in enumerate(declared)})
    return as_classes(said, names)
