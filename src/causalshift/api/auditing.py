"""`audit`: its arguments, checked and put in the order of X."""

import os
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from causalshift.api.auditee import Auditee
from causalshift.api.calling import MAX_SAMPLE
from causalshift.api.deploying import Deployment
from causalshift.api.given import labelled_examples
from causalshift.api.joining import keyed_or_paired
from causalshift.api.models import PICKLES
from causalshift.api.result import Audit
from causalshift.api.running import Request, audit_data, run
from causalshift.api.searching import Question
from causalshift.config.base import naming_keys
from causalshift.config.data import AUDIT_ONLY, MAX_SIZE, AuditedData
from causalshift.config.data import Task as TaskName
from causalshift.config.shortcuts import EnvironmentOptions, NameOptions, Overrides
from causalshift.data.forms import as_list, native
from causalshift.data.names import code
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.registry import recognise
from causalshift.shipping.folder import HEADER
from causalshift.words import some

SIZE, NAMER = 224, "google/siglip-base-patch16-224"
DEFAULTS = EnvironmentOptions()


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
    task: TaskName | None = None,
    before: Any = None,
    ask: int | None = None,
    deployment: Any = None,
    deployment_predictions: Any = None,
    deployment_labels: Any = None,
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

    Give the model's `predictions` (classes, scores or a table), or the `model`: a function of X, an object with
    `predict`, a torch module, or the path of an ONNX file or an export.
    With neither, a linear model stands in. `classes` lists the
    model's classes in order. `names=False` downloads no image-text model, and `words` adds to its vocabulary.

    A model is also asked about edited copies of its inputs: of `ask` examples, which are 1,000 by default or 300
    images, and none with 0. `before` is an earlier model, or its predictions, to compare it with.

    The `task` is "classification", "regression" or "multilabel". With none the labels are classes, and you are asked
    if they could be numbers.

    A `suspect` column or phrase is tested as metadata is. `keep` and `force` overrule the test, by a finding's name.
    `kind` says whether an array is a "table" or "embeddings". `alpha` is the chance that anything at all passes the
    test of reliance by luck, and `min_gap` the smallest gap in accuracy that matters, in points.

    `deployment` is unlabelled data from where the model is used, in the form of X or as a path. The result then has a
    `forecast`. Give the model's `deployment_predictions` too, unless it can be called. `deployment_labels` may have
    gaps, and only narrow the forecast.
    """
    if not isinstance(size, int) or not 8 <= size <= MAX_SIZE:
        raise CausalShiftError(f"size must be a whole number from 8 to {MAX_SIZE}, not {size!r}.")
    if task not in (None, *get_args(TaskName)):
        raise CausalShiftError(f"task must be one of {some(get_args(TaskName))}, not {task!r}.")
    if model is None and _can_be_called(predictions):
        predictions, model = None, predictions
    namer = names if isinstance(names, str) else NAMER if names else None
    question = question_of(suspect, keep, force, kind, alpha, min_gap, namer, words, ask)
    auditee = Auditee(predictions, model, tuple(map(str, as_list(classes, "classes"))), pixels)
    elsewhere = deployment_of(deployment, deployment_predictions, deployment_labels, auditee)
    backbone = None if backbone is None else str(backbone)
    request = Request(question, auditee, backbone, False, elsewhere, earlier_of(before, auditee))
    if y is None:
        if not isinstance(X, str | os.PathLike) or not os.fspath(X) or metadata is not None:
            raise CausalShiftError("audit needs the labels: audit(X, y). A labelled data set's path may stand alone.")
        options = AuditedData(source=os.fspath(X), size=size, holdout=(), task=task)
        return audit_data(options.model_copy(update={"kind": recognise(options).name}), request)
    inputs = native(X)
    its_kind, examples, labels, paired = labelled_examples(inputs, y, metadata, size, kind, task)

    def in_order_of_x(own: Auditee) -> Auditee:
        return replace(
            own, predictions=keyed_or_paired(own.predictions, examples, paired, own.keyword, partly=True), inputs=X
        )

    earlier = in_order_of_x(request.earlier) if request.earlier else None
    request = replace(request, auditee=in_order_of_x(auditee), earlier=earlier)
    columns = list(map(str, inputs.columns)) if isinstance(inputs, pd.DataFrame) and its_kind.bare_numbers else []
    result = run(its_kind, examples, request, task, columns)
    if result.deployment is not None and isinstance(deployment, pd.DataFrame | pd.Series):
        result.deployment.index = deployment.index[result.deployment.index]
    if task in AUDIT_ONLY:
        return result
    # In the caller's own types, so that `examples["label"] == 1` works.
    own = {code(str(each)): each for each in dict.fromkeys(labels)}
    for frame, name in ((result.examples, "label"), (result.examples, "prediction"), (result.deployment, "prediction")):
        if frame is not None:
            frame[name] = frame[name].map({each: own.get(code(each), each) for each in frame[name].unique()})
    return result


def _can_be_called(given: Any) -> bool:
    return callable(given) or callable(getattr(given, "predict", None))


def earlier_of(before: Any, auditee: Auditee) -> Auditee | None:
    """A path is a model if it is an export's or an ONNX file's, and otherwise a file of predictions."""
    if before is None:
        return None
    if auditee.predictions is None and auditee.model is None:
        raise CausalShiftError("--before, or before=, is compared with a later model. Give that, or its predictions.")
    is_model = _can_be_called(before)
    if isinstance(before, str | os.PathLike):
        path = Path(before).expanduser()
        is_model = path.suffix.lower() in (".onnx", *PICKLES) or (path / HEADER).is_file()
    predictions, model = (None, before) if is_model else (before, None)
    return Auditee(predictions, model, auditee.classes, auditee.pixels, keyword="before")


def deployment_of(data: Any, predictions: Any, labels: Any, auditee: Auditee) -> Deployment | None:
    if data is None:
        if predictions is not None or labels is not None:
            raise CausalShiftError("Deployment predictions and labels need their data: --deployment, or deployment=.")
        return None
    if predictions is not None and auditee.predictions is None and auditee.model is None:
        raise CausalShiftError("Deployment predictions need the same model's predictions for the labelled data too.")
    if labels is not None and predictions is None and auditee.predictions is not None:
        raise CausalShiftError(
            "Deployment labels can only be held against the model's deployment predictions. Give those too."
        )
    return Deployment(data, predictions, labels)


def question_of(
    suspect: Any,
    keep: Any,
    force: Any,
    kind: str | None,
    alpha: float,
    min_gap: float,
    namer: str | None,
    words: Any,
    ask: int | None,
) -> Question:
    if ask is not None and not (isinstance(ask, Integral) and ask is not True and 0 <= int(ask) <= MAX_SAMPLE):
        raise CausalShiftError(
            f"ask is how many examples the model is asked about, from 0 to {MAX_SAMPLE:,}, not {ask!r}."
        )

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
        names(suspect, "suspect"), overrides, options, NameOptions(model=namer, words=names(words, "words")), ask
    )
