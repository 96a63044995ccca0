import math

import networkx as nx
import pytest
import torch
from torch import tensor

from causalshift.causal.notears import (
    AugmentedLagrangian,
    NodeMLPs,
    acyclicity,
    as_digraph,
    has_cycle,
    prune_to_dag,
    residual_score,
)


def edges(mask):
    return {tuple(edge) for edge in mask.nonzero().tolist()}


def test_h_and_its_gradient_on_a_two_cycle():
    # exp([[0, 4], [1, 0]]) = [[cosh 2, 2 sinh 2], [sinh(2) / 2, cosh 2]]
    squared = tensor([[0.0, 4.0], [1.0, 0.0]], requires_grad=True)
    h = acyclicity(squared)
    h.backward()
    assert h.dtype == torch.float64
    assert h.item() == pytest.approx(2 * math.cosh(2) - 2)
    expected = tensor([[math.cosh(2), math.sinh(2) / 2], [2 * math.sinh(2), math.cosh(2)]])
    torch.testing.assert_close(squared.grad, expected)


def test_the_gradient_of_h_matches_finite_differences():
    torch.manual_seed(0)
    squared = torch.rand(4, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda value: 3 * acyclicity(value), squared)


@pytest.mark.parametrize("scale", [0.1, 1.0, 1e4])
def test_h_is_zero_on_a_dag_and_positive_once_an_edge_closes_a_cycle(scale):
    torch.manual_seed(0)
    squared = scale * (0.5 + torch.rand(6, 6)).triu(1)
    assert acyclicity(squared).item() == pytest.approx(0, abs=1e-9)
    squared[5, 0] = scale
    assert acyclicity(squared) > 1e-3


def test_500_heavy_nodes_do_not_overflow_at_the_largest_rho():
    torch.manual_seed(0)
    squared = (100 * torch.rand(500, 500)).fill_diagonal_(0).requires_grad_()
    lagrangian = AugmentedLagrangian(1)
    lagrangian.rho.fill_(1e8)
    loss = lagrangian(acyclicity(squared)).float()
    loss.backward()
    assert loss.isfinite() and squared.grad.isfinite().all() and (squared.grad > 0).all()


def test_both_scores():
    residuals = tensor([[1.0, 0.0], [3.0, 2.0]])
    assert residual_score(residuals, "least_squares").item() == pytest.approx(0.5 * (5 + 2))
    assert residual_score(residuals, "log_variance").item() == pytest.approx(0.5 * math.log(5.001 * 2.001))


def test_rho_grows_only_when_h_fails_to_fall_to_a_quarter():
    lagrangian, seen = AugmentedLagrangian(4), []
    for h in (8.0, 2.0, 1.0, 0.5):
        lagrangian.update(tensor(h))
        seen.append((lagrangian.alpha.item(), lagrangian.rho.item()))
    assert seen == [(8, 1), (10, 1), (11, 4), (13, 16)]
    assert lagrangian.trace.tolist() == [8, 2, 1, 0.5]
    assert lagrangian(tensor(0.5)).item() == 13 * 0.5 + 8 * 0.25


def test_the_multipliers_rest_while_the_kept_edges_are_acyclic():
    lagrangian = AugmentedLagrangian(2)
    lagrangian.update(tensor(1.0))
    lagrangian.update(tensor(1.0), cyclic=False)
    assert (lagrangian.alpha, lagrangian.rho, lagrangian.trace.tolist()) == (1, 1, [1, 1])


def test_rho_stops_at_its_limit():
    lagrangian = AugmentedLagrangian(20)
    for _ in range(20):
        lagrangian.update(tensor(1.0))
    assert lagrangian.rho == 1e8


def test_pruning_drops_the_weakest_edge_of_a_cycle():
    mask, skipped = prune_to_dag(tensor([[0, 0.9, 0.05], [0, 0, 0.3], [0.5, 0, 0]]), 0.1)
    assert (edges(mask), skipped) == ({(0, 1), (2, 0)}, 1)


@pytest.mark.parametrize("seed", range(30))
def test_pruning_gives_a_dag_and_skips_only_edges_that_stronger_ones_forbid(seed):
    torch.manual_seed(seed)
    nodes, threshold = 1 + seed % 12, torch.rand(()).item()
    weights = torch.rand(nodes, nodes).round(decimals=1 + seed % 3)
    mask, skipped = prune_to_dag(weights, threshold)
    dropped = edges(weights > threshold) - edges(mask)
    assert nx.is_directed_acyclic_graph(as_digraph(mask))
    assert (weights[mask] > threshold).all()
    assert skipped == len(dropped)
    assert has_cycle(weights, threshold) == (skipped > 0)
    for source, target in dropped:
        assert nx.has_path(as_digraph(mask & (weights >= weights[source, target])), target, source)


def test_pruning_500_nodes_counts_every_edge():
    torch.manual_seed(0)
    weights = torch.rand(500, 500)
    mask, skipped = prune_to_dag(weights, 0.98)
    assert nx.is_directed_acyclic_graph(as_digraph(mask))
    assert skipped > 0 and mask.sum() + skipped == (weights > 0.98).sum()


def test_a_node_reads_only_the_edges_in_its_mask():
    torch.manual_seed(0)
    mlps = NodeMLPs(3, 4)
    mlps.mask[0, 2] = False
    jacobian = torch.autograd.functional.jacobian(mlps, torch.randn(1, 3))[0, :, 0]
    assert edges(jacobian.T != 0) == edges(mlps.squared_weights() > 0) == {(0, 1), (1, 0), (1, 2), (2, 0), (2, 1)}


def test_a_large_output_layer_cannot_make_up_for_small_edges():
    torch.manual_seed(0)
    mlps, values = NodeMLPs(3, 4), torch.randn(5, 3)
    before = mlps(values)
    mlps.output.data *= 1000
    torch.testing.assert_close(mlps(values), before)


@pytest.mark.parametrize("seed", range(2))
def test_a_planted_nonlinear_graph_is_recovered(seed):
    torch.manual_seed(seed)
    # Equal noise variances, under which least squares identifies directions. Columns are not in causal order.
    values = torch.randn(500, 5)
    values[:, 3] += 2.5 * torch.tanh(values[:, 1])
    values[:, 0] += 3 * torch.tanh(values[:, 3])
    values[:, 2] += 2.5 * torch.tanh(values[:, 4]) - 2.5 * torch.tanh(values[:, 1])
    mlps, lagrangian = NodeMLPs(5, 10), AugmentedLagrangian(24)
    optimizer = torch.optim.Adam(mlps.parameters(), 0.02)
    for _ in range(24):
        for _ in range(20):
            squared = mlps.squared_weights()
            loss = residual_score(values - mlps(values), "least_squares") + 0.05 * (squared + 1e-10).sqrt().sum()
            optimizer.zero_grad()
            (loss + lagrangian(acyclicity(squared))).backward()
            optimizer.step()
        squared = mlps.squared_weights()
        lagrangian.update(acyclicity(squared), has_cycle(squared.sqrt(), 0.1))
    mask, skipped = prune_to_dag(mlps.squared_weights().sqrt(), 0.3)
    assert (edges(mask), skipped) == ({(1, 3), (3, 0), (4, 2), (1, 2)}, 0)
