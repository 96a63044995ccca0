"""One audit, from listed examples to an `Audit`. All that can be refused is refused before anything is embedded."""

import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from causalshift.api.auditee import Auditee
from causalshift.api.classification import Classification
from causalshift.api.deploying import Deployment, readable, site_of
from causalshift.api.indexes import Pairing
from causalshift.api.joining import keyed_or_paired
from causalshift.api.kept_fits import KeptLogistic
from causalshift.api.partial_labels import read_labels, read_targets
from causalshift.api.per_target import Targets
from causalshift.api.result import Audit
from causalshift.api.searching import Elsewhere, Question
from causalshift.api.subject import checked_names, keyed, subject_of, user_runtime
from causalshift.api.tasks import Multilabel, Regression, Said, Task
from causalshift.config.backbone import BackboneOptions
from causalshift.config.data import AUDIT_ONLY, DataOptions
from causalshift.config.data import Task as TaskName
from causalshift.data.examples import WARNING, Examples, target_names
from causalshift.data.listing import list_examples
from causalshift.data.names import in_order, usual_spellings
from causalshift.data.store.arrays import Store
from causalshift.data.unlabelled import require_rows
from causalshift.errors import CausalShiftError
from causalshift.evaluation.audited import Reading
from causalshift.execution.runtime import Runtime
from causalshift.inputs.embed import frozen_features
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.kinds.registry import kind_of
from causalshift.words import counted

HOW_TO_LABEL = {
    True: "Fill in their label in a copy of deployment.csv, and give that as --deployment-labels.",
    False: "They are in `result.deployment`. Give their labels as `deployment_labels`, with gaps for the other rows.",
}


@dataclass(frozen=True)
class Request:
    """The arguments of `audit` that say what is asked, what the model is, and how the examples are looked at."""

    question: Question
    auditee: Auditee
    backbone: str | None = None
    skip_unreadable: bool = False
    deployment: Deployment | None = None
    earlier: Auditee | None = None


def audit_data(options: DataOptions, request: Request, flags: Iterable[str] = ()) -> Audit:
    """`flags` are those with which `init` would read the same data."""
    kind = kind_of(options)
    examples = list_examples(kind, options)
    command = shlex.join(["causalshift", "init", "project", "--data", options.source, *flags])
    if deployment := request.deployment:
        request = replace(request, deployment=replace(deployment, like=options))
        if isinstance(deployment.data, str | os.PathLike):
            command += " " + shlex.join(["--deployment", os.fspath(deployment.data)])
    return run(
        kind.fitted(examples, options), examples, request, options.task, name=Path(options.source).name, command=command
    )


def run(
    kind: Kind,
    listed: Examples,
    request: Request,
    task_name: TaskName | None,
    columns: Sequence[str] = (),
    **about: Any,
) -> Audit:
    """`columns` are the names of an array's."""
    backbone, runtime, question = _backbone(kind, request), user_runtime(), request.question
    listed.rows["place"] = np.arange(len(listed))
    examples = kind.screened(listed, ["-1"] if target_names(listed.rows) else None)
    task = _task(task_name, examples.rows)
    task.check(examples.rows["label"])
    models: list[tuple[Auditee, Said | None]] = []
    for auditee in filter(None, (request.auditee, request.earlier)):
        auditee = replace(auditee, task=replace(task, order=auditee.classes))
        kind, examples, said = auditee.chosen(kind, listed, examples)
        models.append((auditee, said))
    array_kind = checked_names(question.suspects, question.overrides, kind, examples, columns)
    deployed = request.deployment.listed(kind, examples, columns) if request.deployment else None
    examples = keyed(kind, examples, runtime, request.skip_unreadable)
    task.check(examples.rows["label"])
    models = [(auditee, said or auditee.asked(kind, examples)) for auditee, said in models]
    places = examples.rows.pop("place").astype(int).to_numpy()
    request, said = replace(request, auditee=models[0][0]), models[0][1]
    known = _known_there(kind, examples, deployed, said, request, runtime) if deployed else None

    with TemporaryDirectory() as scratch:

        def embedder(own: Examples, name: str) -> Callable[[Store], Store] | None:
            return partial(_embed, kind, own, backbone, Path(scratch, name), runtime) if backbone.pretrained else None

        subject = subject_of(
            kind, examples, embedder(examples, "labelled"), question.options.kind or array_kind, columns
        )
        if backbone.pretrained:
            subject = replace(subject, data=replace(subject.data, logistic=KeptLogistic(runtime)))
        elsewhere = None
        if known:
            there, predictions, labels = known
            site = site_of(subject.kind, there, embedder(there, "deployment"), list(subject.data.spans))
            elsewhere = Elsewhere(site, predictions, labels, HOW_TO_LABEL["command" in about])
            examples.notes += [note if note.startswith(WARNING) else f"Deployment data: {note}" for note in there.notes]
        with threadpool_limits(1):  # so that the answer does not depend on the number of cores
            found = Targets(subject, examples, places, task).searched(models, question, runtime, elsewhere)
    reading = Reading.of(examples, said.how if said else None)
    warnings = [note.removeprefix(WARNING) for note in examples.notes if note.startswith(WARNING)]
    warnings += [warning for auditee, _ in models for warning in auditee.warnings]
    found = [replace(each, reading=reading, warnings=warnings + each.warnings, **about) for each in found]
    return Audit.of(found, places, len(listed))


def _task(name: TaskName | None, rows: pd.DataFrame) -> Task:
    if name not in AUDIT_ONLY:
        return Classification(tuple(usual_spellings(rows["label"]).values()))
    if not (names := tuple(target_names(rows))):
        raise CausalShiftError(f"The task is {name}, so the labels must be in a table. Give one with --labels.")
    return Regression(names) if name == "regression" else Multilabel(names)


def _known_there(
    kind: Kind, labelled: Examples, listed: Examples, said: Said | None, request: Request, runtime: Runtime
) -> tuple[Examples, np.ndarray | None, np.ndarray | None]:
    """The deployment's readable examples, with the model's answers and the labels [n, targets] where there are any."""
    deployment, predictions, labels, task = request.deployment, None, None, request.auditee.task
    assert deployment is not None
    require_rows(labelled.rows.get("unit", labelled.rows["key"]).nunique(), "The labelled data")
    if deployment.labels is not None and not isinstance(task, Classification):
        labels = read_targets(deployment.labels, deployment.data, listed, task, kind.reads_text)
    elif deployment.labels is not None:
        classes, name = in_order(labelled.rows["label"].unique()), labelled.roles.get("label", "label")
        labels = read_labels(deployment.labels, deployment.data, listed, classes, name, kind.reads_text)[:, None]
    examples = readable(kind, listed, labelled, runtime, request.skip_unreadable)
    if said:
        paired = Pairing(deployment.data, len(listed))
        given = keyed_or_paired(deployment.predictions, listed, paired, "deployment_predictions")
        inputs = None if isinstance(deployment.data, str | os.PathLike) else deployment.data
        predictions = request.auditee.elsewhere(said, kind, listed, examples, given, inputs)
    return examples, predictions, None if labels is None else labels[examples.rows["place"].astype(int)]


def _embed(
    kind: Kind, examples: Examples, backbone: BackboneOptions, scratch: Path, runtime: Runtime, originals: Store
) -> Store:
    scratch.mkdir()
    features, too_long = frozen_features(kind, originals, backbone, scratch, runtime)
    if too_long:
        examples.notes.append(f"Only the start of {counted(len(too_long), f'long {kind.single}')} was read.")
    return features


def _backbone(kind: Kind, request: Request) -> BackboneOptions:
    usual = BackboneOptions(name=kind.audited_with)
    try:
        backbone = usual if request.backbone is None else BackboneOptions(name=request.backbone)
    except ValidationError as error:
        raise CausalShiftError("The backbone's name is empty.") from error
    if backbone.pretrained != usual.pretrained:
        needs = f"a pretrained one, such as {usual.name}" if usual.pretrained else "none"
        raise CausalShiftError(f"The backbone is {backbone.name}, and an audit of {kind.name} needs {needs}.")
    return backbone
