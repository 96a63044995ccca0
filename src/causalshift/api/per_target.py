"""An audit is a search for each target: the classes, a number, or each of several labels. They share the features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from causalshift.api.auditee import Auditee
from causalshift.api.calling import IMAGE_SAMPLE, SAMPLE, Caller, askable
from causalshift.api.models import reads_examples
from causalshift.api.searching import Elsewhere, Judged, Question, places_of, search
from causalshift.api.subject import Subject
from causalshift.api.tasks import Multilabel, Said, Task
from causalshift.data.examples import Examples, unlabelled
from causalshift.data.forms import in_form_of, native
from causalshift.evaluation.audited import Audited
from causalshift.execution.runtime import Runtime


@dataclass(frozen=True, eq=False)
class Targets:
    """The `subject` of some `examples`, which were at these `places` in the data, as each target's search reads it."""

    subject: Subject
    examples: Examples
    places: np.ndarray
    task: Task

    def subjects(self) -> list[Subject]:
        rows = self.subject.rows
        searched = self.task.searched(self.subject.data, rows["label"].to_numpy())
        return [
            replace(self.subject, data=data, rows=rows.assign(label=np.array(data.classes, object)[data.labels]))
            for data in searched
        ]

    def judged(self, subjects: Sequence[Subject], auditee: Auditee, said: Said, most: int | None) -> list[Judged]:
        """A model that can be called may be asked about at most so many examples."""
        kind, kept = self.subject.kind, said.labels.index.get_indexer(self.places)
        predictions, confidence = said.predictions[kept], said.answers.of(kept).confidence
        judged = [Judged(each, confidence) for each in self.task.split(predictions)]
        if auditee.model is None or most == 0:
            return judged

        def as_places(cells: np.ndarray) -> np.ndarray:
            own = zip(subjects, self.task.split(cells), strict=True)
            return np.column_stack([places_of(subject.data, each) for subject, each in own])

        # Several labels have no one set of classes to draw evenly from.
        drawn = self.subject.data if isinstance(self.task, Multilabel) else subjects[0].data
        rows = drawn.sample(most or (IMAGE_SAMPLE if kind.pictured else SAMPLE))
        items = list(self.examples.items())
        if reads_examples(auditee.model, kind):
            inputs = self._as_inputs([items[row] for row in rows])
            places = np.searchsorted(rows, np.arange(len(items)))

            def answer(own: Any, count: int) -> np.ndarray:
                return as_places(auditee.on_examples(said, kind, self._as_examples(own)))
        else:
            inputs, places = native(auditee.inputs), self.places

            def answer(own: Any, count: int) -> np.ndarray:
                return as_places(auditee.on_inputs(said, kind, in_form_of(auditee.inputs, own), count))

        caller = Caller(answer, inputs, places, kind.name, items if kind.pictured else (), auditee.warnings)
        asked = askable(caller, [each.data for each in subjects], as_places(predictions), rows)
        return [replace(each, askable=own) for each, own in zip(judged, asked, strict=True)] if asked else judged

    def _as_inputs(self, items: list[Any]) -> Any:
        """Examples in a form that can be edited: vectors and a table's rows as a data frame."""
        columns = list(self.subject.data.spans) or None
        if self.subject.kind.bare_numbers:
            return pd.DataFrame(np.stack(items), columns=columns)
        return pd.DataFrame(items, columns=columns) if columns else items

    def _as_examples(self, inputs: Any) -> Examples:
        if self.subject.kind.bare_numbers:
            inputs = inputs.to_numpy()
        items = list(inputs.itertuples(index=False, name=None) if isinstance(inputs, pd.DataFrame) else inputs)
        examples = unlabelled([f"row {number + 1}" for number in range(len(items))], lambda: iter(items))
        return replace(examples, fields=self.examples.fields)

    def searched(
        self,
        models: Sequence[tuple[Auditee, Said | None]],
        question: Question,
        runtime: Runtime,
        elsewhere: Elsewhere | None,
    ) -> list[Audited]:
        """Of a model, and of any earlier one. `elsewhere` has their answers as text, and labels [n, targets]."""
        subjects = self.subjects()
        count = len(subjects)
        # The chance of a false alarm is shared among the labels.
        question = replace(
            question, options=question.options.model_copy(update={"alpha": question.options.alpha / count})
        )
        judged = [self.judged(subjects, auditee, said, question.ask) for auditee, said in models if said]
        there = None if not elsewhere or elsewhere.predictions is None else self.task.split(elsewhere.predictions)
        found = []
        for place, subject in enumerate(tqdm(subjects, "search", unit="label", delay=2, disable=count == 1)):
            own = elsewhere
            if elsewhere:
                labels = None if elsewhere.labels is None else elsewhere.labels[:, place]
                own = replace(elsewhere, predictions=there[place] if there else None, labels=labels)
            model, earlier = [*(each[place] for each in judged), None, None][:2]
            found.append(search(subject, model, question, runtime, own, earlier))
        if isinstance(self.task, Multilabel):
            return [replace(each, target=name) for each, name in zip(found, self.task.names, strict=True)]
        return found
