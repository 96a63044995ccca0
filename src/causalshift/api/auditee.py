"""The model under audit: which rows it is measured on, and its class for each."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from causalshift.api.answers import Answers
from causalshift.api.classification import Classification
from causalshift.api.feeding import SCALES
from causalshift.api.models import ask_on_examples, ask_on_inputs, opened_model, own_classes, reads_examples
from causalshift.api.predictions import measured_rows, read_predictions
from causalshift.api.tasks import Said, Task
from causalshift.data.examples import Examples, unlabelled
from causalshift.data.readers.columns import column_key
from causalshift.data.readers.records import PREDICTION_KEYS
from causalshift.data.store.prepared import META
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.base import Kind
from causalshift.words import counted, some


@dataclass(frozen=True)
class Auditee:
    """With neither `predictions` nor a `model`, a linear one stands in. A function is called with the `inputs`.

    The `task` is set once the data is listed, and takes the order of the user's `classes`.
    Messages call predictions in memory by their `keyword`. Asking the model may add `warnings`.
    """

    predictions: Any = None
    model: Any = None
    classes: tuple[str, ...] = ()
    pixels: str = "unit"
    inputs: Any = None
    task: Task = field(default_factory=lambda: Classification(()))
    keyword: str = "predictions"
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.predictions is not None and self.model is not None:
            raise CausalShiftError("Give the predictions or the model, and not both.")
        if self.pixels not in SCALES:
            raise CausalShiftError(f"pixels must be one of {some(SCALES)}, not {self.pixels!r}.")

    @property
    def who(self) -> str:
        given = self.predictions if self.model is None else self.model
        if isinstance(given, str | os.PathLike):
            return os.fspath(given)
        if self.model is None:
            return self.keyword
        return "The earlier model" if self.keyword == "before" else "The model"

    @cached_property
    def _opened(self) -> Any:
        model = opened_model(self.model)
        if hasattr(model, "header") and not isinstance(self.task, Classification):
            raise CausalShiftError(f"{self.who} is an export, which gives one class an example. Leave out the task.")
        return model

    def _read(self, given: Any, listed: Examples, kind: Kind, who: str) -> tuple[Answers, list[str]]:
        return read_predictions(given, listed, self.task, kind.reads_text, who)

    def chosen(self, kind: Kind, listed: Examples, examples: Examples) -> tuple[Kind, Examples, Said | None]:
        """Of the usable `examples`, those to audit, with no column of predictions, and all that is known of the
        answers before an example is decoded. Each has its `place` among those `listed`.
        """
        answers, columns = None, list[str]()
        if self.predictions is not None:
            answers, columns = self._read(self.predictions, listed, kind, self.who)
        elif self.model is not None and not reads_examples(self.model, kind):
            answers = self._read(ask_on_inputs(self.model, self.inputs, self.who), listed, kind, self.who)[0]
        others = [name.removeprefix(META) for name in examples.rows if name.startswith(META)]
        if columns := [name for name in others if name in columns or column_key(name) in PREDICTION_KEYS]:
            kind, examples = kind.without(examples, columns)
        if answers is None and self.model is None:
            if columns:
                examples.notes.append(
                    f"To audit the predictions in {columns[0]!r}, give the table as the predictions too."
                )
            return kind, _without_test_rows(examples), None
        chosen, words = measured_rows(answers, examples.rows, self.who)
        examples = examples.only(chosen.tolist())
        examples.notes += filter(None, [words])
        if answers is None:
            return kind, examples, None
        answers = answers.of(examples.rows["place"].to_numpy())
        return kind, examples, self._said(answers, examples, own_classes(self.model))

    def asked(self, kind: Kind, examples: Examples) -> Said | None:
        """A model that reads examples is asked only once they are known to be readable."""
        if self.model is None:
            return None
        check = partial(self.task.check_width, who=self.who)
        outputs, own = ask_on_examples(self._opened, kind, examples, self.pixels, check)
        answers = self.task.of_array(outputs, self.who)
        _require_all(answers, examples, self.who)
        return self._said(answers, examples, own)

    def _said(self, answers: Answers, examples: Examples, own: list[str]) -> Said:
        labels = examples.rows["label"].set_axis(examples.rows["place"].astype(int).to_numpy())
        return self.task.said(answers, labels, own, self.who)

    def elsewhere(
        self, said: Said, kind: Kind, listed: Examples, examples: Examples, given: Any, inputs: Any
    ) -> np.ndarray | None:
        """Its classes for unlabelled `examples`, from the predictions `given` or else from the model, if there is one.

        They are read beside those that it `said` of labelled data, which settle the order of its classes.
        """
        who = os.fspath(given) if isinstance(given, str | os.PathLike) else "deployment_predictions"
        places = examples.rows["place"].astype(int).to_numpy()
        if given is None and self.model is None:
            return None
        if given is None and reads_examples(self.model, kind):
            return self.on_examples(said, kind, examples)
        if given is None and inputs is None:
            raise CausalShiftError(
                "The model is a function of X, so it cannot read a path. Give the deployment data in the form of X, or "
                "give deployment_predictions."
            )
        given, who = (ask_on_inputs(self.model, inputs, self.who), self.who) if given is None else (given, who)
        answers = self._read(given, replace(listed, rows=listed.rows.assign(label="")), kind, who)[0]
        return self._beside(said, answers.of(places), examples, who)

    def on_examples(self, said: Said, kind: Kind, examples: Examples) -> np.ndarray:
        """From a model that reads examples."""
        outputs = ask_on_examples(self._opened, kind, examples, self.pixels, lambda *_: None)[0]
        return self._beside(said, self.task.of_array(outputs, self.who), examples, self.who)

    def on_inputs(self, said: Said, kind: Kind, inputs: Any, count: int) -> np.ndarray:
        """From a function of X, for so many inputs in its form."""
        listed = unlabelled([f"row {number + 1}" for number in range(count)], lambda: iter([()] * count))
        listed.rows["label"] = ""
        answers = self._read(ask_on_inputs(self.model, inputs, self.who), listed, kind, self.who)[0]
        return self._beside(said, answers, listed, self.who)

    def _beside(self, said: Said, answers: Answers, examples: Examples, who: str) -> np.ndarray:
        _require_all(answers, examples, who)
        return self.task.beside(said, answers, who)


def _require_all(answers: Answers, examples: Examples, who: str) -> None:
    measured_rows(answers, examples.rows[["id"]].assign(place=range(len(examples))), who)


def _without_test_rows(examples: Examples) -> Examples:
    """They stay unseen by whatever the audit leads its user to train."""
    if "split" not in examples.rows or not (tested := examples.rows["split"] == "test").any():
        return examples
    if tested.all():
        raise CausalShiftError(
            "Every row is marked as test, and with no model those are left out. Give a model or its predictions, or "
            "remove the split column."
        )
    notes = [*examples.notes, f"Left out {counted(int(tested.sum()), 'example')} marked as test."]
    return replace(examples.only((~tested).tolist()), notes=notes)
