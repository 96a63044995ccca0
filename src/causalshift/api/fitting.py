"""An estimator's fit: what the detector found, any deployment data, and a recipe that trains under the mitigation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from causalshift.api.deploying import Site
from causalshift.config.shortcuts import EnvironmentOptions
from causalshift.core.dataset import Dataset
from causalshift.data.unlabelled import MIN_ROWS
from causalshift.deployment.check import Check, check, check_numbers
from causalshift.deployment.merging import with_check
from causalshift.deployment.reference import Reference, some_rows, summarise
from causalshift.deployment.shift import Shift
from causalshift.detect.finding import Detection
from causalshift.detect.probe import LinearProbe
from causalshift.mitigate.linear import LinearModel


class Recipe(Protocol):
    """A way to train for one detection. Predictions are classes' places, or numbers."""

    @property
    def name(self) -> str:
        """The method, as an export calls it."""

    @property
    def model(self) -> Any:
        """Trained on all rows."""

    @property
    def linear(self) -> LinearModel | None:
        """The same model on the detector's features, if it is linear in those."""

    def cross_predicted(self, rows: np.ndarray) -> np.ndarray | None:
        """For some rows, each by a fit that did not see it. None if such fits cannot be made."""

    def predicted_at(self, site: Site) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Repaired:
    """With the `reference` by which its export can be monitored, and the check of any deployment data."""

    recipe: Recipe
    detection: Detection
    reference: Reference | None = None
    checked: Check | None = None


def fit_for(
    data: Dataset,
    detection: Detection,
    site: Site | None,
    recipe_for: Callable[[Detection], Recipe],
    probe: LinearProbe,
) -> Repaired:
    """For anywhere or, given its unlabelled data, for one `site`."""
    options, summary, shift = EnvironmentOptions(seed=probe.seed), None, None
    if site:
        summary = summarise(data, detection, options, probe)
        shift = Shift(summary.reference, site.data)
        detection = with_check(detection, check(shift), shift, summary)
    recipe = recipe_for(detection)
    linear = None if data.numbers else recipe.linear
    if not (site or (linear and len(np.unique(data.groups)) >= MIN_ROWS)):
        return Repaired(recipe, detection)

    summary = summary or summarise(data, detection, options, probe)
    rows = np.arange(len(data)) if data.numbers else some_rows(len(data), data.features.shape[1])
    if (predicted := recipe.cross_predicted(rows)) is None:
        return Repaired(recipe, detection)
    if site and shift and data.numbers:
        return Repaired(
            recipe, detection, None, check_numbers(shift, summary, predicted, recipe.predicted_at(site), None)
        )
    reference = summary.for_model(predicted, rows, np.abs(linear.weight).max(0) > 0 if linear else None)
    checked = check(shift, recipe.predicted_at(site), answers=reference.answers) if site and shift else None
    return Repaired(recipe, detection, reference if linear else None, checked)
