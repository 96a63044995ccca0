import math

import numpy as np
import pytest
from scipy.stats import norm

from causalshift.factors.independent import find_factors, match_factors, within_classes
from causalshift.factors.states import States, fit_states, two_states


def planted(seed=0, agreement=0.9, classes=2, rows=1500):
    """Values [n, 12], labels and the sources [n, 6]: a cue with a state a class, a feature of the class, and noise."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    cues = np.where(rng.random(rows) < agreement, labels, (labels + rng.integers(1, classes, rows)) % classes)
    sources = np.column_stack([6 * cues + rng.normal(size=rows), rng.laplace(size=(rows, 5))])
    sources[:, 1] += 3 * labels
    return sources @ rng.normal(size=(6, 12)), labels, sources


@pytest.mark.parametrize("seed", range(3))
def test_planted_sources_are_found_again_whatever_the_seed_and_no_more(seed):
    values, labels, sources = planted(seed)
    factors = find_factors(values, labels, 8, seed + 10)
    scores = within_classes(factors(values), labels)
    assert factors.stability.tolist() == [1] * 6
    assert match_factors(within_classes(sources, labels), scores)[1].min() > 0.97
    np.testing.assert_allclose(scores.std(0), 1, atol=1e-3)


def test_the_two_factors_of_a_wheel_of_cues_are_the_same_for_every_seed():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 10
    turns = 2 * np.pi / 10 * np.where(rng.random(2000) < 0.96, labels, rng.integers(10, size=2000))
    sources = rng.laplace(size=(2000, 6)) + 100 * np.pad(np.stack([np.cos(turns), np.sin(turns)], 1), [(0, 0), (0, 4)])
    values = sources @ rng.normal(size=(6, 12))
    first, *others = (within_classes(find_factors(values, labels, 6, seed)(values), labels) for seed in range(5))
    assert all(match_factors(first, other)[1].min() > 0.95 for other in others)


def test_gaussian_sources_cannot_be_told_apart_and_stability_says_so():
    rng = np.random.default_rng(0)
    assert find_factors(rng.normal(size=(1500, 16)), rng.integers(2, size=1500), 16).stability.mean() < 0.5


def test_the_names_of_the_classes_and_constant_columns_change_no_score():
    values, labels, _ = planted()
    plain = find_factors(values, labels, 6)(values)
    padded = np.column_stack([values, np.full(len(values), 7.0)])
    other = find_factors(padded, np.array(["z", "a"])[labels], 6)(padded)
    assert match_factors(plain, other)[1].min() > 0.999


@pytest.mark.parametrize(
    ("values", "labels", "count"),
    [
        (np.ones((40, 3)), np.arange(40) % 2, 0),
        (np.eye(2)[np.arange(40) % 2], np.arange(40) % 2, 0),
        (np.random.default_rng(0).normal(size=(5, 9)), np.array([0, 0, 1, 1, 2]), 1),
        (np.random.default_rng(0).normal(size=(60, 1)), np.zeros(60, int), 1),
        (np.random.default_rng(0).normal(size=(45, 90)), np.arange(45) % 3, 4),
    ],
    ids=["constant", "only the class", "five rows", "one class", "wide"],
)
def test_odd_tables_give_as_many_factors_as_they_can_bear(values, labels, count):
    scores = find_factors(values, labels)(values)
    assert scores.shape == (len(values), count) and np.isfinite(scores).all()


def test_factors_pair_up_through_order_sign_and_scale():
    first = np.random.default_rng(0).normal(size=(200, 3))
    partners, sizes = match_factors(first, np.stack([1 - 3 * first[:, 2], first[:, 0]], 1))
    assert partners.tolist() == [1, -1, 0]
    np.testing.assert_allclose(sizes, [1, 0, 1])


def test_states_by_hand():
    states = States(np.array([0.0, 2.0]), 0.5, np.array([[0.9, 0.1], [0.1, 0.9]]), 0)
    scores, labels = np.array([1.0, 1.0, 2.0, 0.0]), np.array([0, 1, 0, 0])
    np.testing.assert_allclose(states.posterior(scores[:1]), [[0.5, 0.5]])
    np.testing.assert_allclose(states.posterior(scores, labels)[:3, 1], [0.1, 0.9, 1 / (1 + 9 * math.exp(-8))])
    np.testing.assert_allclose(states.upper(scores, labels), states.posterior(scores, labels)[:, 1])
    assert states.separation(scores, labels) == 4


@pytest.mark.parametrize("classes", [2, 5])
def test_a_cue_has_its_planted_states_and_a_bell_curve_a_class_gains_nothing(classes):
    _, labels, sources = planted(classes=classes)
    bell_curves = 3.0 * labels + np.random.default_rng(0).normal(size=len(labels))
    states, plain = fit_states(np.stack([sources[:, 0], bell_curves]), labels)
    np.testing.assert_allclose(states.centres, 6 * np.arange(classes), atol=0.2)
    np.testing.assert_allclose(np.diag(states.shares), 0.9, atol=0.03)
    assert states.spread == pytest.approx(1, abs=0.05) and states.gain > 0.2
    assert plain.gain < 0.005


def test_two_states_from_histograms_are_those_from_the_examples(monkeypatch):
    _, labels, sources = planted(classes=2)
    binned = two_states(sources[:, :1].T, labels)[0]
    monkeypatch.setattr("causalshift.factors.states.BINS", len(labels))
    exact = two_states(sources[:, :1].T, labels)[0]
    assert [*binned.centres, binned.spread, binned.gain] == pytest.approx(
        [*exact.centres, exact.spread, exact.gain], abs=2e-3
    )
    density = sum(exact.shares[labels, at] * norm.pdf(sources[:, 0], exact.centres[at], exact.spread) for at in (0, 1))
    own = [sources[labels == label, 0] for label in (0, 1)]
    plain = np.concatenate([norm.logpdf(each, each.mean(), each.std()) for each in own])
    assert exact.gain == pytest.approx(np.log(density).mean() - plain.mean(), abs=2e-3)
