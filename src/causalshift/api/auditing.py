"""`audit`: from data and a model to an `Audit`. All that can be refused is refused before anything is embedded."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from causalshift.api.given import as_list, labelled_examples
from causalshift.api.models import SCALES, ask_stored
from causalshift.api.predictions import as_classes, from_outputs, output_order, read_predictions
from causalshift.api.result import Audit
from causalshift.api.subject import check_classes, keyed, source_of, user_runtime
from causalshift.config.backbone import BackboneOptions
from causalshift.config.data import MAX_SIZE, DataOptions
from causalshift.config.shortcuts import NameOptions
from causalshift.data.examples import Examples
from causalshift.data.listing import list_examples
from causalshift.data.names import code, respell, usual_spellings
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import one_thread
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.kinds.registry import kind_of, recognise
from causalshift.words import counted, some

SIZE, NAMER = 224, "google/siglip-base-patch16-224"


@dataclass(frozen=True)
class Request:
    """The arguments of `audit` that say what the model is, and how the examples are looked at."""

    predictions: Any = None
    model: Any = None
    classes: tuple[str, ...] = ()
    pixels: str = "unit"
    backbone: str | None = None
    namer: str | None = NAMER
    words: tuple[str, ...] = ()
    skip_unreadable: bool = False


def audit(
    X: Any,
    y: Any = None,
    predictions: Any = None,
    metadata: Any = None,
    *,
    model: Any = None,
    classes: Iterable[Any] = (),
    backbone: str | os.PathLike[str] | None = None,
    size: int = SIZE,
    names: bool | str = True,
    words: Iterable[str] = (),
    pixels: str = "unit",
) -> Audit:
    """Find the shortcuts that a model leans on, and name them.

    X is an array [n, d] of embeddings, a data frame, or a list of image paths, images or texts, with the labels `y`.
    With no `y`, it is the path of a labelled data set. `metadata` has columns that may explain the mistakes.

    Give the model's `predictions` (classes, scores [n, K] or a table), or the `model`: a function of X, an object with
    `predict`, or the path of an ONNX file or an export. With neither, a linear head stands in. `classes` lists the
    model's classes in order. `names=False` downloads no image-text model, and `words` adds to its vocabulary.
    """
    if not isinstance(size, int) or not 8 <= size <= MAX_SIZE:
        raise CausalShiftError(f"size must be a whole number from 8 to {MAX_SIZE}, not {size!r}.")
    if model is None and (callable(predictions) or hasattr(predictions, "predict")):
        predictions, model = None, predictions
    request = Request(
        predictions,
        model,
        tuple(map(str, as_list(classes, "classes"))),
        pixels,
        None if backbone is None else str(backbone),
        names if isinstance(names, str) else NAMER if names else None,
        (words,) if isinstance(words, str) else tuple(map(str, as_list(words, "words"))),
    )
    if y is None:
        if not isinstance(X, str | os.PathLike) or not os.fspath(X) or metadata is not None:
            raise CausalShiftError("audit needs the labels: audit(X, y). A labelled data set's path may stand alone.")
        options = DataOptions(source=os.fspath(X), size=size, holdout=())
        return audit_data(options.model_copy(update={"kind": recognise(options).name}), request)
    result = _audit(*labelled_examples(X, y, metadata, size), request, inputs=X)
    # In the caller's own types, so that `examples["label"] == 1` works.
    own = {code(str(each)): each for each in dict.fromkeys(as_list(y, "y"))}
    for name in ("label", "prediction"):
        values = result.examples[name]
        result.examples[name] = values.map({each: own.get(code(each), each) for each in values.unique()})
    return result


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

    from causalshift.api.searching import search

    with TemporaryDirectory() as scratch:
        source = source_of(kind, examples, "train", backbone, Path(scratch), runtime)
        with one_thread():
            found = search(source, said, NameOptions(model=request.namer, words=request.words), runtime)
    result = Audit.of(replace(found, notes=[*found.notes, *examples.notes], **about))
    result.examples.index = pd.Index(places)
    return result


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
