"""The check of deployment data, for one split of a project."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from causalshift.config.shortcuts import NameOptions
from causalshift.data.unlabelled import require_rows
from causalshift.deployment.check import Check, check
from causalshift.deployment.merging import with_check
from causalshift.deployment.naming import with_parted_words
from causalshift.deployment.reference import Summary, summarise
from causalshift.deployment.shift import Shift
from causalshift.execution.runtime import Runtime, one_thread
from causalshift.inputs.dataset import unlabelled_of
from causalshift.inputs.source import Inputs
from causalshift.methods.study import Study
from causalshift.shortcuts.options import Detecting
from causalshift.shortcuts.stored import SplitDetection
from causalshift.training.fit import Fit
from causalshift.training.fitted import Fitted
from causalshift.training.views import source_dataset, view_rows


@dataclass(frozen=True, eq=False)
class Deploying:
    """`rows` are the deployment's, with no labels. The findings are those of the `seed`'s detection."""

    study: Study
    rows: pd.DataFrame
    search: Detecting
    names: NameOptions
    seed: int
    runtime: Runtime

    @cached_property
    def _fit(self) -> Fit:
        return Fit(self.search.plan, self.study.source(), self.search.environments.seed, self.runtime)

    @cached_property
    def _inputs(self) -> Inputs:
        return self._fit.source.inputs.of(self.rows["key"])

    @cached_property
    def _summary(self) -> Summary:
        options = self.search.environments
        data = source_dataset(self._fit, options.kind)
        require_rows(len(np.unique(data.groups[data.trains])), f"The training data (held out: {self.study.split.name})")
        with one_thread():
            return summarise(data, self.study.detection(self.seed), options)

    @cached_property
    def _shift(self) -> Shift:
        inputs, columns = self._inputs, list(self._summary.data.spans)
        data = unlabelled_of(self.rows, inputs.kind, inputs.originals, view_rows(self._fit, inputs), columns)
        return Shift(self._summary.reference, data)

    @cached_property
    def _of_probe(self) -> Check:
        with one_thread():
            found = check(self._shift)
        describers = self._inputs.kind.describers(self._inputs.originals, self.names, self.runtime)
        return with_parted_words(found, self.rows, describers, self.runtime.notify)

    def of_model(self, fit: Fitted) -> Check:
        """With the forecast for one trained model."""
        device, said = self.runtime.device, fit.validation()["predictions"].astype(int)
        predicted = self._inputs.map(fit.model(device), device=device).argmax(1).numpy()
        answers = self._summary.for_model(said, self._fit.source.val.numpy()).answers
        with one_thread():
            found = check(self._shift, predicted, answers=answers)
        return replace(
            found, findings=self._of_probe.findings if found.findings else [], examples=self._of_probe.examples
        )

    def adjusted(self, detection: SplitDetection) -> SplitDetection:
        """With the deployment's findings, and the cut that suits it."""
        found = with_check(detection, self._of_probe, self._shift, self._summary)
        # The score was fixed for the source's own findings, and says nothing of a cut along others.
        others = set(found.cut_along) - {each.name for each in detection.repaired}
        return found.model_copy(update={"few_counterexamples": found.few_counterexamples or bool(others)})
