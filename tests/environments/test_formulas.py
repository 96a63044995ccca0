from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from causalshift.config.shortcuts import CutOptions
from causalshift.core.attribute import Attribute
from causalshift.detect.finding import Detection, outcome_of
from causalshift.mitigate.cut import NO_CUT, Cut, Trial, judge_cuts
from causalshift.mitigate.mitigation import log_class_given
from causalshift.shortcuts import diagnosis, eiil
from causalshift.stats.association import explained, within_class_shares
from causalshift.stats.linear import logistic
from causalshift.stats.score import balanced_weights, weighted_gain
from causalshift.training.selection import clearly_behind


def test_every_cell_weighs_the_same():
    labels, environments = np.repeat([[0, 0, 1], [0, 1, 0]], [20, 5, 10], axis=1)
    assert balanced_weights(labels, environments) == pytest.approx(np.repeat([1 / 60, 1 / 15, 1 / 30], [20, 5, 10]))


def test_small_cells_of_an_environment_are_pooled():
    labels, environments = np.repeat([[0, 1, 0, 1], [0, 0, 1, 1]], [10, 10, 1, 3], axis=1)
    assert balanced_weights(labels, environments)[20:] == pytest.approx([1 / 8] * 4)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=60))
def test_an_environment_weighs_as_much_as_its_cells(pairs):
    labels, environments = np.array(pairs).T
    weights, cells = balanced_weights(labels, environments), set(pairs)
    for environment in set(environments):
        share = sum(cell[1] == environment for cell in cells) / len(cells)
        assert weights[environments == environment].sum() == pytest.approx(share)


def test_gain_and_its_error():
    assert weighted_gain(np.array([1.0, 0, 0, 1]), np.ones(4)) == pytest.approx((0.5, 0.25))


def test_class_given_cue():
    labels, cues = np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1])
    assert np.exp(log_class_given(Attribute(cues, 2), labels, labels >= 0, 2)) == pytest.approx(
        np.array([[3, 1], [2, 2]]) / 4
    )
    # Class 0's one contradiction and its imagined one are shared between cues 1 and 2.
    expected = np.array([[3, 0.5, 0.5], [1, 2, 0.5], [1, 0.5, 1]])
    found = np.exp(log_class_given(Attribute(cues, 3, points_to_class=True), labels, labels >= 0, 3))
    assert found == pytest.approx(expected / expected.sum(1, keepdims=True))


def test_trials_are_measured_against_no_cut():
    against, rows = np.arange(100) >= 90, np.arange(100)
    weights = balanced_weights(0 * rows, against.astype(int))
    uncut, cut = judge_cuts({NO_CUT: ~against, Cut(True, 1): rows >= 9}, weights, against, 0.95, rows)
    assert (uncut.score, uncut.gain, uncut.accuracy, uncut.hardest) == pytest.approx((0.5, 0, 0.9, 0))
    assert (cut.score, cut.gain, cut.accuracy, cut.hardest, cut.cost) == pytest.approx((0.95, 0.45, 0.91, 1, 0.04))


def test_copies_of_an_example_add_no_certainty():
    differences = np.array([1.0, 0, 0, 1])
    copied = weighted_gain(differences.repeat(9), np.ones(36), np.arange(4).repeat(9))
    assert copied == pytest.approx(weighted_gain(differences, np.ones(4))) == (0.5, 0.25)


def test_how_much_one_code_settles_of_another():
    labels, first, second = np.array(list(product((0, 1), repeat=3))).T
    both = 2 * first + second
    assert [explained(*each, labels) for each in ((first, both), (both, first), (first, second))] == pytest.approx(
        [1, 0.5, 0]
    )
    assert explained(labels, first, labels) == 0


def test_the_logistic_head_is_scikit_learns_and_takes_offsets():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(3, size=300), rng.random(300)
    values = rng.normal(size=(300, 4)) + labels[:, None]
    peer = LogisticRegression(C=1 / (2 * 0.05 * weights.sum())).fit(values, labels, weights).decision_function(values)
    fits = [logistic(values, labels, weights, np.tile([shift, 0, -shift], (300, 1)), 0.05, 100) for shift in (0, 1)]
    ours = [values @ weight.T + bias for weight, bias in fits]
    assert ours[0] == pytest.approx(peer, abs=0.05)
    assert (ours[0] - ours[1]).mean(0) == pytest.approx([1, 0, -1], abs=0.05)


@pytest.mark.parametrize(
    ("options", "shortcut", "cap", "expected"),
    [
        ({}, True, None, Cut(True, 0.5)),
        ({}, False, None, NO_CUT),
        ({"cut": "off"}, True, None, NO_CUT),
        ({"cut": "on"}, False, None, Cut(True, 0.5)),
        ({"strength": 0.8}, True, None, Cut(True, 0.8)),
        ({}, True, 3, Cut(False, 1, weights_only=True)),
        ({}, True, 1, NO_CUT),
    ],
)
def test_the_user_can_force_the_cut_and_cap_its_cost(options, shortcut, cap, expected):
    trials = [
        Trial(False, 0, 0.9, 0, 0, 0, 0),
        Trial(True, 0.5, 0.8, 0, 0, 0, 0, 0.05),
        Trial(False, 1, 0.7, 0, 0, 0, 0, 0.03, True),
    ]
    detection = Detection(cut_along=["cue"] * shortcut, testable=True, trials=trials, overrides={"max_cost": cap})
    assert detection.cut(CutOptions(**options)) == expected


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ("found none", "found"),
        ("found none none", "suspected"),
        ("suspected none none", "none"),
        ("suspected untestable", "suspected"),
        ("untestable none", "none"),
        ("untestable untestable", "untestable"),
    ],
)
def test_the_outcome_over_splits(outcomes, expected):
    assert outcome_of([SimpleNamespace(outcome=each) for each in outcomes.split()]) == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_split_by_sign_maximises_the_penalty(seed):
    gradients = torch.randn(8, generator=torch.Generator().manual_seed(seed))

    def penalty(split):
        return float((gradients @ split) ** 2 + (gradients @ (1 - split)) ** 2)

    best = max(penalty(torch.tensor(split)) for split in product([0.0, 1.0], repeat=8))
    assert penalty(eiil.split_in_two(gradients).float()) == pytest.approx(best)


def test_soft_penalty():
    assignment = torch.tensor([[1.0, 0], [1, 0], [0, 1]])
    assert float(eiil.soft_penalty(assignment, torch.tensor([1.0, 3, -3]))) == pytest.approx(17 / 3, rel=1e-5)


def test_the_mlp_finds_a_planted_split():
    torch.manual_seed(0)
    side, labels = torch.arange(300) % 2, torch.randint(3, (300,))
    features = torch.randn(300, 4) + 6 * side[:, None]
    assert adjusted_rand_score(side, eiil.split_by_mlp(features, labels, 2.0 * side - 1, 1e-3)) > 0.7


def test_explained_risk():
    # Between: 16 on 1 degree of freedom. Within: 4 on 2.
    share, p = diagnosis.explained_risk(np.array([0.0, 2, 4, 6]), np.zeros(4), np.array([0, 0, 1, 1]))
    assert (share, p) == pytest.approx((14 / 22, 0.105573), rel=1e-4)
    assert diagnosis.explained_risk(np.ones(4), np.zeros(4), np.zeros(4)) == (0, 1)


@pytest.mark.parametrize(
    ("share", "p", "finest", "grain"),
    [
        (0, 0.5, 0.8, "too fine, or no shift"),
        (0.1, 0, 0.8, "too coarse"),
        (0.5, 0, 0.8, "sound"),
        (0.1, 0, None, "sound"),
    ],
)
def test_grain(share, p, finest, grain):
    assert diagnosis.grain(share, p, finest) == grain


def test_meaningless_splits_are_named():
    confidence = np.linspace(0, 1, 100)
    assert "one environment" in diagnosis.split_warning(np.zeros(100), confidence)
    assert "only 3" in diagnosis.split_warning(np.arange(100) < 3, confidence)
    assert "bands" in diagnosis.split_warning(confidence > 0.5, confidence)
    assert diagnosis.split_warning(np.arange(100) % 2, confidence) is None


def test_a_latent_that_follows_only_the_class_has_no_environment_edge():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    cues = np.where(rng.random(600) < 0.7, labels, rng.integers(3, size=600))
    values = np.stack([labels, cues], 1) + 0.05 * rng.normal(size=(600, 2))
    assert within_class_shares(values, labels, cues, np.ones(600)) == pytest.approx([0, 1], abs=0.03)


@pytest.mark.parametrize(("lost", "behind"), [(0, False), (2, False), (4, True)])
def test_a_later_checkpoint_gives_way_only_to_one_that_is_clearly_ahead(lost, behind):
    # Losing k of 100 rows is √k / √(1 - k / 100) standard errors.
    assert clearly_behind(np.arange(100) >= lost, np.ones(100, bool), np.ones(100)) is behind
