"""Cues that no column names, and metadata, on planted features."""

import numpy as np
import pandas as pd
import pytest

from causalshift.config.shortcuts import CutOptions, EnvironmentOptions, Overrides
from causalshift.core.dataset import Dataset
from causalshift.detect.biases import NamedBias, bias_candidate
from causalshift.detect.recording import smallest_gap
from causalshift.detect.result import detect
from causalshift.detect.thresholds import Thresholds


def planted(ties=(0.93,), seed=0, count=1500, classes=2, signal=2.0, loud=6, named=False):
    """The class in column 0 (or a column each), then two columns for each cue. Returns the data and the cues."""
    rng = np.random.default_rng(seed)
    labels, values = rng.integers(classes, size=count), rng.normal(size=(count, 12)).astype(np.float32)
    values[np.arange(count), labels] += signal
    cues = [(labels + (rng.random(count) > tie) * rng.integers(1, classes, count)) % classes for tie in ties]
    for place, cue in enumerate(cues):
        angles = 2 * np.pi * cue / classes
        values[:, 6 + 2 * place : 8 + 2 * place] += loud * np.stack([np.cos(angles), np.sin(angles)], 1)
    metadata = pd.DataFrame({f"cue{place}": cue.astype(str) for place, cue in enumerate(cues) if named})
    rows = np.arange(count)
    return Dataset(values, labels, tuple(map(str, range(classes))), rows, rows % 5 > 0, metadata=metadata), cues


def search(data, options=None, overrides=None, **more):
    return detect(data, EnvironmentOptions(**options or {}), Overrides(**overrides or {}), **more)[0]


def contradicting(detection, place=0):
    return detection.table[detection.findings[place].key("contradicts")].to_numpy()


def summary(detection):
    return [(each.name, each.outcome, each.reason) for each in detection.findings]


@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (1, 2), (2, 4)])
def test_a_cue_is_found_with_the_examples_that_contradict_it(seed, classes):
    data, (cue,) = planted(seed=seed, classes=classes)
    detection = search(data, {"seed": seed})
    (finding,) = detection.findings
    assert (detection.outcome, finding.reason) == ("found", "separable")
    assert finding.before + 0.2 < min(finding.after, finding.others)
    assert (contradicting(detection) == (cue != data.labels)).mean() > 0.99 and detection.cut(CutOptions()).strength


@pytest.mark.parametrize("seed", range(4))
def test_hard_examples_and_a_cue_at_random_are_no_shortcut(seed):
    detection = search(planted(ties=(0.5,), seed=seed, signal=1.0, named=True)[0])
    assert detection.outcome == "none" and not detection.cut(CutOptions()).strength
    assert {each.name: each.outcome for each in detection.tested}["cue0"] == "no reliance shown"


def test_a_cue_that_is_fainter_than_the_class_is_found():
    data, (cue,) = planted(ties=(0.9,), count=4000, signal=2.2, loud=2.2)
    detection = search(data)
    assert detection.outcome == "found" and (contradicting(detection) == (cue != data.labels)).mean() > 0.95


def test_more_examples_could_miss_less():
    # 50 contradicting examples: an error of 0.5 / √47.5, and 2.33 + 0.84 of those.
    bars, rows = Thresholds(0.01, 0.1), np.arange(4000)
    assert smallest_gap(rows[:1000], bars) == smallest_gap(rows % 1000, bars) == pytest.approx(0.2298, abs=1e-3)
    assert smallest_gap(rows, bars) < 0.14


def test_two_cues_are_both_reported_and_both_get_better():
    data, cues = planted(ties=(0.9, 0.85), count=3000)
    detection = search(data)
    assert [each.outcome for each in detection.findings] == ["found", "found"] and len(detection.attributes()) == 2
    for cue in cues:
        assert max((contradicting(detection, place) == (cue != data.labels)).mean() for place in (0, 1)) > 0.98
    assert all(each.after > each.before and not each.grew for each in detection.findings)


def test_a_shortcut_that_another_repair_strengthens_is_reported():
    data = planted(ties=(0.93, 0.85), count=3000, signal=0.3, named=True)[0]
    second = search(data, overrides={"force": "cue0"}).findings[1]
    assert (second.name, second.outcome, second.grew) == ("cue1", "suspected", True) and second.after < second.before


def test_a_column_is_preferred_to_its_factor_and_otherwise_lends_it_a_name():
    data, (cue,) = planted(named=True)
    (finding,) = search(data).findings
    rare = (data.labels == int(finding.label)) & (cue != data.labels)
    assert (finding.name, finding.reason, finding.rare.examples) == ("cue0", "metadata", rare.sum())
    (finding,) = search(data, {"other_columns": False}).findings
    assert finding.latent and finding.resembles == "cue0"


def test_a_column_that_only_restates_the_class_is_no_finding():
    data = planted(ties=(), signal=1.5, count=3000)[0]
    clearest = (data.labels == 0) & (data.features[:, 0] - data.features[:, 1] > 2.5)
    data.metadata["black_hair"] = clearest.astype(str)
    detection = search(data, {"min_gap": 5})
    assert detection.outcome == "none" and "restate" in detection.relies_on[0].note


def test_a_column_that_marks_hard_examples_in_every_class_is_no_finding():
    data, rng = planted(ties=(), signal=3, count=3000)[0], np.random.default_rng(1)
    blurred = rng.random(3000) < np.where(data.labels, 0.4, 0.2)
    data.features[blurred, :2] = rng.normal(1.5, 1, (blurred.sum(), 2))
    data.metadata["blurred"] = blurred.astype(str)
    assert search(data).outcome == "none"


@pytest.mark.parametrize("classes", [2, 4])
def test_a_column_that_only_marks_the_odd_examples_does_not_hide_their_cue(classes):
    data, (cue,) = planted(classes=classes, count=2500)
    data.metadata["odd"] = (cue != data.labels).astype(str)
    detection = search(data)
    assert detection.findings[0].latent and (contradicting(detection) == (cue != data.labels)).mean() > 0.99


def test_a_named_bias_is_a_candidate_and_weighs_rows_by_how_sure_it_is():
    data, (cue,) = planted(ties=(0.8,))
    bias = NamedBias(cue, np.log(np.where(np.eye(2)[cue], 0.8, 0.2)), {"name": "length"})
    weights = bias_candidate(data, bias).balanced_weights(data.labels)[data.labels == 0]
    assert weights.sum() == pytest.approx(0.5) and weights.max() / weights.min() == pytest.approx(4)
    detection = search(data, overrides={"force": "length"}, biases=[bias])
    assert (
        summary(detection) == [("length", "found", "forced")]
        and (contradicting(detection) == (cue != data.labels)).all()
    )


def test_the_user_keeps_one_and_forces_another():
    data = planted(ties=(0.93, 0.6), named=True)[0]
    kept = search(data, overrides={"keep": "CUE0"})
    assert [(each.name, each.outcome, each.ruling) for each in kept.findings] == [("cue0", "none", "kept")]
    assert kept.outcome == "none" and not kept.cut(CutOptions()).strength
    forced = search(data, overrides={"keep": "cue0", "force": ["cue1", "factor-30"]})
    assert forced.outcome == "found" and [each.name for each in forced.repaired] == ["cue1"]
    assert "is called 'factor-30'" in forced.notes[-1]


def test_where_the_class_cannot_be_learnt_without_it_a_cue_is_only_suspected():
    detection = search(planted(ties=(0.9,), signal=0.0, named=True)[0], suspects=[["cue0"]])
    assert summary(detection) == [("cue0", "suspected", "metadata")]
    assert not detection.repaired and detection.cut(CutOptions()).strength


def test_related_examples_count_as_one():
    data, (cue,) = planted(named=True)
    data.groups[:] = 8 * data.labels + 4 * cue + np.arange(len(cue)) % 4
    data.groups[cue == data.labels] = 100 + np.flatnonzero(cue == data.labels)
    assert search(data).outcome != "found", "eight patients contradict the cue"


def test_what_nothing_contradicts_is_suspected_if_a_column_holds_it_and_otherwise_untestable():
    assert search(planted(ties=(1.0,))[0]).outcome == "untestable"
    detection = search(planted(ties=(1.0,), named=True)[0])
    assert summary(detection) == [("cue0", "suspected", "giveaway")] and not detection.cut_along
    data = planted(ties=(), signal=1.0)[0]
    data.metadata["label_text"] = data.labels.astype(str)
    assert search(data).outcome == "none"


def test_a_class_that_is_unclear_in_some_examples_is_not_its_own_shortcut():
    data, (cue,) = planted(ties=(0.93,), count=3000, loud=6)
    assert search(data).findings[0].outcome == "found"
    data.features[cue != data.labels, 6] *= 0.3
    assert all(each.outcome != "found" for each in search(data).findings if each.origin == "factor")
