"""The parts of the check, against values worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from causalshift.core.dataset import Unlabelled
from causalshift.deployment import margins as families
from causalshift.deployment.answers import Answers
from causalshift.deployment.forecast import Forecast, Outlook
from causalshift.deployment.labels import label_ranks, with_labels
from causalshift.deployment.links import Links, Moments
from causalshift.deployment.margins import Margins
from causalshift.deployment.rules import Sample, column_rule


def table(counts):
    """Two classes and one bin, from counts [class, predicted class]."""
    pairs = {"labels": np.array([0, 0, 1, 1]), "cells": np.array([0, 1, 0, 1]), "counts": np.ravel(counts) * 1.0}
    return Margins(classes=2, edges=np.zeros(0), middles=np.ones(1), **pairs)


def test_new_shares_invert_the_confusion_matrix():
    margins = table([[90, 10], [20, 80]])
    fit = margins.fit(np.array([0.25 * 90 + 0.75 * 20, 0.25 * 10 + 0.75 * 80]))
    assert fit.shares[0] == pytest.approx([0.25, 0.75], abs=1e-3)
    assert fit.right[0] == pytest.approx([22.5 / 37.5, 60 / 62.5], abs=1e-3)
    assert margins.accuracy(np.array([0.25, 0.75])) == pytest.approx(0.25 * 0.9 + 0.75 * 0.8)


def test_margins_that_slide_give_the_accuracy_of_the_bell_curve():
    rng, labels = np.random.default_rng(0), np.arange(20_000) % 2

    def logits(mean):
        return np.outer((2 * labels - 1) * rng.normal(mean, 1, len(labels)), [-0.5, 0.5])

    margins = Margins.of(logits(2), labels)
    for mean, accuracy in ((2, 0.977), (1, 0.841)):
        seen = np.bincount(margins.cells_of(logits(mean)))
        right = margins.fit(seen, families.weakened).averaged(seen)[1]
        assert right @ seen / seen.sum() == pytest.approx(accuracy, abs=0.02)


def test_a_model_that_disagrees_with_the_probe_is_judged_by_bayes_rule():
    rates = {"follows": np.array([0.9]), "repeats": np.array([0.5]), "mends": np.array([0.5])}
    answers, right, cells = Answers(accuracy=0.8, rows=9, **rates), np.full(2, 0.8), np.zeros(2, int)
    assert answers.chances(right, cells, np.array([True, False])) == pytest.approx([0.72 / 0.82, 0.1 / 0.18])
    assert answers.chances(right, cells, None) == pytest.approx([0.82, 0.82])


@pytest.mark.parametrize(
    ("tie", "share", "kept"), [(0.9, 0.5, 1), (0.9, 0.8, 1), (0.7, 0.5, 0.5), (0.5, 0.5, 0), (0.1, 0.5, -1)]
)
def test_the_part_of_a_link_that_is_left(tie, share, kept):
    rng = np.random.default_rng(0)

    def drawn(tie, share):
        labels = (rng.random(20_000) < share).astype(int)
        cues = labels ^ (rng.random(len(labels)) > tie)
        return np.outer(labels + 3 * cues + rng.normal(0, 0.5, len(labels)), [-1, 1]), labels, cues

    (logits, labels, cues), (there, _, cues_there) = drawn(0.9, 0.5), drawn(tie, share)
    found = Links(Moments.of(logits, labels, 2, [cues], [2]), there, [cues_there], [None]).kept(0)
    assert found.part == pytest.approx(kept, abs=0.08) and found.error < 0.03


@pytest.mark.parametrize(
    ("cells", "codes", "new", "read"),
    [
        (["1", "2", "8", "9", ""], [0, 0, 1, 1, 2], ["-5", "4.9", "5.1", "", "x"], [0, 0, 1, 2, 2]),
        (["0", "200", "300", "400", "500"], [1, 0, 0, 0, 0], ["0", "250", ""], [1, 0, -1]),
        (["a", "a", "b", "b", "b"], [1, 1, 0, 0, 0], ["b", "a", "c"], [0, 1, -1]),
    ],
)
def test_a_rule_gives_new_cells_the_codes_of_their_like(cells, codes, new, read):
    rule = column_rule("c", pd.Series(cells * 5), np.array(codes * 5))
    rows = np.arange(len(new))
    assert rule(Sample(Unlabelled(rows[:, None], rows, pd.DataFrame({"c": new})), rows, rows)).tolist() == read


@pytest.mark.parametrize("said", [0.7, 0.85])
def test_labels_by_rank_mend_a_wrong_forecast_and_beat_labels_alone(said):
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        true = rng.permutation(np.repeat([0.97, 0.43], 400))
        forecast = Forecast(accuracy=said, low=said - 0.15, high=said + 0.1, validation=0.97)
        outlook = Outlook(forecast, np.where(true > 0.5, 0.97, 2 * said - 0.97), np.zeros(800))
        correct, ranks = (rng.random(800) < true) * 1.0, label_ranks(outlook)
        own = with_labels(outlook, np.zeros(800, int), np.where(ranks <= 50, correct, np.nan))
        found.append((own.accuracy - correct.mean(), own.low <= correct.mean() <= own.high, own.high - own.low))
    bias, covered, width = np.mean(found, 0)
    assert sorted(ranks) == list(range(1, 801)) and (true[ranks <= 50] < 0.5).mean() > 0.55
    assert abs(bias) < 0.025 and covered >= 0.8 and width < 0.85 * 2 * 1.645 * np.sqrt(0.7 * 0.3 / 50)
    whole = with_labels(outlook, np.zeros(800, int), correct)
    assert whole.low == whole.high == pytest.approx(correct.mean())
