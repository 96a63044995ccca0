import networkx as nx
import numpy as np
import pytest
import torch

from causalshift.discovery import linear, mlp
from causalshift.discovery.constraint import causal_order, cycle_prices, forward_edges
from causalshift.discovery.distance import Distance, distance
from causalshift.discovery.learn import learn, resampled_edges
from causalshift.discovery.mlp import Networks
from causalshift.discovery.options import Options
from causalshift.discovery.ordering import improve_order, move_costs

# x0 → x1 with weight 2 and unit noises.
PAIR = np.array([[1.0, 2.0], [2.0, 5.0]])


def is_dag(weights):
    return nx.is_directed_acyclic_graph(nx.DiGraph(weights != 0))


def test_prices_of_a_two_cycle_and_of_a_lone_edge():
    # exp([[0, 1], [1, 0]]) has sinh 1 off its diagonal.
    assert cycle_prices(torch.tensor([[0.0, 1.0], [1.0, 0.0]]))[0, 1] == pytest.approx(np.sinh(1))
    prices = cycle_prices(torch.tensor([[0.0, 4.0], [0.0, 0.0]]))
    assert (prices[0, 1], prices[1, 0]) == pytest.approx((0, 4))


def test_the_weakest_edge_of_a_cycle_is_dropped_and_counted():
    weights = np.array([[0, 0.5, 0], [0, 0, -2], [1, 0, 0]])
    assert causal_order(weights, 0.3) == ([1, 2, 0], 1)
    assert causal_order(weights, 0.6) == ([1, 2, 0], 0)
    assert np.argwhere(forward_edges([1, 2, 0])).tolist() == [[1, 0], [1, 2], [2, 0]]


def test_500_heavy_nodes_stopped_early_do_not_overflow(monkeypatch):
    monkeypatch.setattr(linear, "ROUNDS", 2)
    covariance = 1e6 * np.ones((500, 500)) + np.eye(500)
    assert np.isfinite(linear.relaxed_weights(covariance, ~np.eye(500, dtype=bool), 0.1)).all()
    assert cycle_prices(torch.full((500, 500), 100.0)).isfinite().all()


def test_a_solver_stopped_early_still_gives_a_dag(monkeypatch, planted, diamond):
    monkeypatch.setattr(linear, "ROUNDS", 1)
    dag = learn(planted(diamond), Options(standardise=True))
    assert is_dag(dag.weights) and dag.dropped > 0


def test_turning_a_pair_costs_what_is_worked_out_by_hand():
    # 1 + 1 in the true order, and 5 + (1 - 4/5) in the other.
    assert move_costs(PAIR) == pytest.approx(np.array([[0, 3.2], [3.2, 0]]))


def test_every_move_costs_what_a_fresh_factorisation_says():
    covariance = np.cov(np.random.default_rng(0).normal(size=(6, 9)))

    def score(order):
        return (np.diag(np.linalg.cholesky(covariance[np.ix_(order, order)])) ** 2).sum()

    for (start, end), cost in np.ndenumerate(move_costs(covariance)):
        order = list(range(6))
        order.insert(end, order.pop(start))
        assert cost == pytest.approx(score(order) - score(range(6)), abs=1e-10)


def test_the_search_turns_a_pair_unless_that_is_forbidden():
    assert improve_order(PAIR, [1, 0], ~np.eye(2, dtype=bool)) == [0, 1]
    assert improve_order(PAIR, [1, 0], np.array([[False, False], [True, False]])) == [1, 0]


def test_regression_drops_a_grandparent_and_an_edge_under_the_threshold():
    chain = np.array([[1.0, 2.0, 1.0], [2.0, 5.0, 2.5], [1.0, 2.5, 2.25]])  # weights 2 and 0.5
    candidates = forward_edges([0, 1, 2])
    assert linear.regress(chain, candidates, 1000, 0.3) == pytest.approx(np.array([[0, 2, 0], [0, 0, 0.5], [0, 0, 0]]))
    assert linear.regress(chain, candidates, 1000, 1.5) == pytest.approx(np.array([[0, 2, 0], [0, 0, 0], [0, 0, 0]]))


def test_a_planted_graph_of_50_nodes_is_found(planted):
    random = np.random.default_rng(1)
    weights = np.triu(random.random((50, 50)) < 0.08, 1) * random.uniform(0.5, 2, (50, 50))
    shuffle = random.permutation(50)
    weights = (weights * random.choice([-1, 1], (50, 50)))[np.ix_(shuffle, shuffle)]
    dag = learn(planted(weights), Options())
    assert distance(dag.weights != 0, weights != 0).shd == 0
    assert dag.weights == pytest.approx(weights, abs=0.15)
    assert not dag.unequal_noise


def test_one_columns_unit_turns_an_edge_unless_standardised(planted, diamond):
    values = planted(diamond)
    raw = learn(values, Options()).weights
    assert learn(values * 1e-6 + 3, Options()).weights == pytest.approx(raw, abs=1e-6)
    stretched = values * [1, 1, 1, 100, 1]
    turned = learn(stretched, Options())
    assert raw[3, 1] and turned.weights[1, 3] and turned.unequal_noise
    standardised = Options(standardise=True)
    assert learn(stretched, standardised).weights == pytest.approx(learn(values, standardised).weights)


def test_copied_summed_and_constant_columns_give_a_finite_dag(planted, diamond):
    values = planted(diamond)
    weights = learn(np.c_[values, values[:, 0], values[:, 1] + values[:, 4], np.ones(1000)], Options()).weights
    assert np.isfinite(weights).all() and is_dag(weights)
    assert weights[0, 5] + weights[5, 0] == pytest.approx(1, abs=0.01)
    assert not weights[7].any() and not weights[:, 7].any()


def test_a_standardised_pair_keeps_its_edge(planted):
    weights = learn(planted(np.array([[0, 2.0], [0, 0]])), Options(standardise=True)).weights
    assert weights.sum() == pytest.approx(2 / np.sqrt(5), abs=0.02)


def test_exact_ties_are_broken():
    covariance = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]])
    weights = linear.relaxed_weights(covariance, ~np.eye(3, dtype=bool), 0.1)
    assert (weights[0, 1], weights[1, 0]) == pytest.approx((0.7, 0), abs=1e-3)


def test_resamples_follow_the_seed(monkeypatch, planted):
    monkeypatch.setattr(linear, "ROUNDS", 5)
    values = planted(np.zeros((8, 8)), rows=20)
    first, again, other = (np.array(list(resampled_edges(values, Options(seed=s), None, 2))) for s in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_the_written_out_gradients_are_autograds(planted, diamond):
    nets = Networks(planted(diamond, 30), ~np.eye(5, dtype=bool), torch.Generator().manual_seed(0))
    nets.first *= 30
    prices = torch.arange(25.0).view(5, 5) / 25
    ours = nets.gradients(torch.arange(30), 0.1, 0.2, prices)
    leaves = [each.clone().requires_grad_() for each in (nets.first, nets.first_bias, nets.output, nets.output_bias)]
    values = nets.targets * nets.deviation
    first, output = leaves[0] * nets.mask * nets.to_sigmoid, 2 * leaves[2] * nets.deviation[:, None]
    hidden = torch.sigmoid(torch.einsum("nk,kjh->njh", values, first) + 2 * leaves[1])
    fitted = ((hidden - 0.5) * output).sum(2) + leaves[3] * nets.deviation
    loss = 0.5 * (values - fitted).square().mean(0).sum() + 0.1 * first.abs().sum()
    loss += 0.1 * (first.square().sum() + output.square().sum()) + (prices * first.square().sum(2)).sum()
    for mine, theirs in zip(ours, torch.autograd.grad(loss, leaves), strict=True):
        torch.testing.assert_close(mine, theirs, rtol=1e-4, atol=1e-4)


def test_the_mlp_finds_an_edge_without_correlation_and_heeds_a_ban(monkeypatch):
    monkeypatch.setattr(mlp, "STEPS_TO_ORDER", 400)
    monkeypatch.setattr(mlp, "STEPS_TO_SELECT", 400)
    values = np.random.default_rng(0).normal(size=(1000, 5))
    values[:, 0] += 3 * np.abs(values[:, 2])
    values[:, 1] += 1.5 * values[:, 2]
    values[:, 4] += 1.5 * values[:, 3]
    forbidden = np.zeros((5, 5), dtype=bool)
    forbidden[3, 4] = True
    weights = learn(values, Options("mlp"), forbidden).weights
    assert np.argwhere(weights).tolist() == [[2, 0], [2, 1], [4, 3]]
    assert weights[2, 1] == pytest.approx(1.5, abs=0.2)
    assert not learn(values, Options()).weights[2, 0]


def test_shd_counts_a_pair_once():
    def mask(*edges):
        return nx.to_numpy_array(nx.compose(nx.empty_graph(4, nx.DiGraph), nx.DiGraph(list(edges))), dtype=bool)

    known = mask((0, 1), (1, 2), (2, 3), (3, 2))
    assert distance(mask((0, 1), (2, 1), (0, 3)), known) == Distance(extra=1, missing=1, reversed=1)
    assert distance(mask(), known).shd == 3
