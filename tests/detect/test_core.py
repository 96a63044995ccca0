"""The gap test, attributes and links, against values worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2
from sklearn.tree import DecisionTreeClassifier

from causalshift.core.attribute import Attribute
from causalshift.core.dataset import looks_like_table
from causalshift.core.folds import fold_numbers
from causalshift.core.gap import accuracy_gap
from causalshift.core.values import class_borders, values_of
from causalshift.detect.learnable import learnable_within
from causalshift.mitigate.cut import NO_CUT, Cut
from causalshift.mitigate.mitigation import mitigation
from causalshift.stats.association import Link, link_differs, reach, strong_link


def test_a_gap_is_taken_within_classes():
    # Class 0: 6 of 6 against 3 of 6. Class 1: 3 of 6 against 3 of 6. Class 2 has one side, and counts for nothing.
    right = np.array([1] * 9 + [0] * 3 + [1, 0] * 6 + [0] * 6, bool)
    inside, labels = np.tile(np.arange(12) >= 6, 3)[:30], np.repeat([0, 1, 2], [12, 12, 6])
    gap = accuracy_gap(right, inside, labels, np.arange(30))
    pooled, apart = 12 * (3 / 16 + 1 / 4), 18 / 4
    assert (gap.size, gap.error) == pytest.approx((0.25, np.sqrt((pooled + apart) / 2) / 12))


def test_copies_add_no_certainty_and_a_few_patients_show_nothing():
    rng = np.random.default_rng(0)
    right, inside, labels = rng.random(60) < 0.7, np.arange(60) < 20, np.zeros(60, int)
    once = accuracy_gap(right, inside, labels, np.arange(60))
    copied = accuracy_gap(right.repeat(9), inside.repeat(9), labels.repeat(9), np.arange(60).repeat(9))
    assert (copied.size, copied.error) == pytest.approx((once.size, once.error))
    assert not accuracy_gap(right, inside, labels, np.arange(60) // 3).measured


@pytest.mark.parametrize(("accuracy", "rows"), [(0.5, 15), (0.8, 40), (0.95, 15), (0.97, 100)])
def test_with_no_gap_the_error_rate_is_the_stated_one(accuracy, rows):
    rng, inside, every = np.random.default_rng(0), np.arange(400) < rows, np.arange(400)
    chances = [accuracy_gap(rng.random(400) < accuracy, inside, every % 2, every).p for _ in range(1500)]
    assert np.mean(np.array(chances) <= 0.01) <= 0.016


def test_conflicting_rows_are_those_in_the_rare_pairs():
    labels, codes = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [90, 10, 20, 80], axis=1)
    attribute = Attribute(codes, 2)
    assert attribute.typicality(labels)[[0, 90, 100, 120]] == pytest.approx(
        [0.9 / 0.55, 0.1 / 0.45, 0.2 / 0.55, 0.8 / 0.45]
    )
    assert (attribute.conflicting(labels) == (codes != labels)).all()
    assert not Attribute(labels, 2).conflicting(labels).any()


def test_links_by_hand():
    counts = np.array([[70, 30], [190, 10]])
    assert strong_link(counts) == Link(0, 1, 30, 100, 10, 200) and reach(counts) == pytest.approx(0.25)
    assert strong_link(counts, np.array([0])) is strong_link(counts // 10) is strong_link(counts + 20) is None


def test_a_link_differs_only_beyond_the_domains_own_shares():
    alike = np.array([[[40, 10], [10, 40]], [[80, 20], [2, 8]]])
    assert link_differs(alike) == pytest.approx(1)
    reversed_ = np.array([[[30, 20], [20, 30]], [[20, 30], [30, 20]]])
    assert link_differs(reversed_) == pytest.approx(chi2.sf(8 * (30 * np.log(1.2) + 20 * np.log(0.8)), 1))


def test_the_class_within_values_by_hand():
    # Among the rows with value 1, the one of class 0 is ranked above two of the three others.
    labels, codes = np.array([0, 0, 1, 1, 1]), np.array([0, 1, 1, 1, 1])
    scores = np.array([[9, 2, 1, 1.5, 3], [0] * 5]).T
    assert learnable_within(scores, labels, codes, codes != labels) == pytest.approx(2 / 3)


def test_the_mitigation_by_hand():
    labels, codes = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [8, 2, 0, 6], axis=1)
    given = np.array([[9 / 10, 1 / 10], [3 / 10, 7 / 10]])[codes]
    both = mitigation([Attribute(codes, 2)], Cut(False, 1), labels, labels >= 0, 2)
    assert both.weights(labels) == pytest.approx(given[np.arange(16), labels] ** -0.5)
    assert both.offsets == pytest.approx(0.5 * np.log(given))
    assert np.exp(mitigation([], NO_CUT, labels, labels >= 0, 2).given[0]) == pytest.approx([11 / 18, 7 / 18])
    column = mitigation([Attribute(codes, 2, span=(3, 4))], Cut(True, 1), labels, labels >= 0, 2)
    assert (column.removed, column.offsets, column.swapped) == ((3, 4), None, ()) and (
        column.weights(labels) == 1
    ).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.one_of(st.integers(-30, 30), st.none()), min_size=1, max_size=80))
def test_the_words_of_a_value_are_true_of_exactly_its_rows(cells):
    numbers = pd.Series(cells, dtype=float)
    codes, words = values_of("n", numbers)
    for code, said in enumerate(words):
        ends = [float(end) for end in said.removeprefix("n=").removeprefix("n from ").split(" to ") if said != "no n"]
        assert ((numbers.between(ends[0], ends[-1]) if ends else numbers.isna()) == (codes == code)).all()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(0, 9), min_size=1, max_size=50), st.integers(0, 5))
def test_relatives_share_a_fold(groups, seed):
    groups = np.array(groups)
    folds = fold_numbers(groups, groups % 2, groups >= 0, seed, 3)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


@pytest.mark.parametrize("seed", range(5))
def test_class_borders_are_those_of_a_balanced_tree(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 2, 5], 300, p=[0.7, 0.2, 0.1])
    numbers = (labels + rng.normal(0, 3, 300)).argsort().argsort() // 3
    tree = DecisionTreeClassifier(max_leaf_nodes=4, min_samples_leaf=5, class_weight="balanced")
    cuts = tree.fit(numbers[:, None], labels).tree_.threshold
    assert class_borders(1.0 * numbers, labels, 4).tolist() == sorted(cuts[cuts > 0].astype(int))


def test_an_array_is_a_table_if_it_is_narrow_coarse_or_in_many_units():
    rng = np.random.default_rng(0)
    smooth = rng.normal(size=(300, 64))
    coarse, units = np.hstack([smooth[:, :50], smooth[:, 50:] > 0]), smooth * np.geomspace(0.01, 1000, 64)
    assert list(map(looks_like_table, (smooth[:, :31], coarse, units))) == [True] * 3
    assert not looks_like_table(smooth) and not looks_like_table(np.tile(coarse, 10))
