"""`detect`: from a data set and a probe to a `Detection`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causalshift.config.shortcuts import EnvironmentOptions, Overrides
from causalshift.core.dataset import Dataset
from causalshift.detect.asking import Askable
from causalshift.detect.biases import NamedBias
from causalshift.detect.candidate import Candidate
from causalshift.detect.candidates import named_candidates
from causalshift.detect.detector import Detector
from causalshift.detect.finding import Detection, Finding
from causalshift.detect.groundwork import Groundwork
from causalshift.detect.probe import LinearProbe, Probe
from causalshift.detect.recording import Recorder, cue_columns
from causalshift.detect.reliance import is_tied
from causalshift.detect.thresholds import MIN_SAMPLES

TOO_FEW = f"There are fewer than {MIN_SAMPLES} unrelated training examples, too few to look for a shortcut."


def has_enough(groups: np.ndarray, trains: np.ndarray) -> bool:
    return len(np.unique(groups[trains])) >= MIN_SAMPLES


def detect(
    data: Dataset,
    options: EnvironmentOptions,
    overrides: Overrides,
    *,
    suspects: Sequence[Sequence[str]] = (),
    biases: Sequence[NamedBias] = (),
    predicted: np.ndarray | None = None,
    probe: Probe | None = None,
    model: Askable | None = None,
) -> tuple[Detection, Detector]:
    """For data that `has_enough`. By default the probe is linear. The detector has the candidates themselves."""
    named = named_candidates(data, suspects, (*overrides.keep, *overrides.force), biases, options.other_columns)
    return detect_on(
        Groundwork(data, probe or LinearProbe(data, options.seed), options, named), overrides, predicted, model
    )


def detect_on(
    ground: Groundwork, overrides: Overrides, predicted: np.ndarray | None, model: Askable | None
) -> tuple[Detection, Detector]:
    """A further model is searched on the `ground` of the first one's detector."""
    detector = Detector(ground, overrides, predicted, model)
    detector.run()
    return Recorder(detector).detection(), detector


def without_model(data: Dataset, bias: Candidate, options: EnvironmentOptions, overrides: Overrides) -> Detection:
    """With no search there is no model to test, and a named bias is a finding if it goes with the class."""
    attribute, ruling = bias.attribute, overrides.on(bias.name)
    if not (is_tied(attribute, data.labels, options.alpha) or ruling == "forced"):
        return Detection(overrides=overrides)
    conflicting = attribute.conflicting(data.labels)
    finding = Finding(
        name=bias.name,
        origin=bias.origin,
        about=bias.about,
        values=list(bias.values),
        contradicting=int(conflicting.sum()),
        outcome="none" if ruling == "kept" else "found",
        reason="forced" if ruling == "forced" else "metadata",
        ruling=ruling,
        followed=False,
    )
    table = pd.DataFrame(cue_columns(finding, bias, conflicting, data.labels))
    return Detection(table=table, findings=[finding], cut_along=[bias.name] * (ruling != "kept"), overrides=overrides)
