import math

import networkx as nx
import pytest
import torch
from torch import tensor

from causalshift.causal.graph import LatentGraph
from causalshift.config.causal import DagOptions

# z0 is a parent of the label, z1 a child, z2 a spouse, z3 and z4 later descendants, z5 a grandparent, z6 alone.
FAMILY = [(0, "y"), ("y", 1), (2, 1), (1, 3), (3, 4), (5, 0)]


def test_the_labels_family(build_graph):
    graph = build_graph(7, FAMILY)
    assert graph.blanket.nonzero().flatten().tolist() == [0, 1, 2]
    assert graph.descendants.nonzero().flatten().tolist() == [1, 3, 4]
    drawn = graph.to_networkx()
    others = dict.fromkeys(["z3", "z4", "z5", "z6"], "none")
    assert dict(drawn.nodes(data="relation")) == {"z0": "parent", "z1": "child", "z2": "spouse", "label": None} | others
    assert set(drawn.edges) == {tuple("label" if end == "y" else f"z{end}" for end in edge) for edge in FAMILY}
    assert {weight for *_, weight in drawn.edges(data="weight")} == {1.0}


def test_a_cycle_through_the_label_is_broken_and_counted(build_graph):
    drawn = build_graph(2, [("y", 0), (0, 1), (1, "y")]).to_networkx()
    assert nx.is_directed_acyclic_graph(drawn)
    assert (len(drawn.edges), drawn.graph["skipped_edges"]) == (2, 1)


def test_a_label_with_no_edges_has_an_empty_blanket(build_graph):
    assert not build_graph(2, [(0, 1)]).blanket.any()


def test_an_intervention_runs_down_the_graph_and_keeps_the_noise(build_graph):
    graph = build_graph(7, FAMILY)
    latents = tensor([[0.1, -1.0, 0.3, 0.5, 0.2, 0.6, 0.7]])
    z3 = 0.5 + math.tanh(1) - math.tanh(-1)
    z4 = 0.2 + math.tanh(z3) - math.tanh(0.5)
    changed = graph.intervene(latents, tensor([0]), tensor([1]))
    torch.testing.assert_close(changed, tensor([[0.1, 1.0, 0.3, z3, z4, 0.6, 0.7]]))


@pytest.mark.parametrize("seed", range(10))
def test_an_intervention_on_any_graph_is_undone_by_its_reverse(seed):
    torch.manual_seed(seed)
    graph = LatentGraph(8, 4, DagOptions(threshold=0.6))
    graph.mechanisms.first.data.normal_(std=0.3)
    graph.from_label.data.normal_()
    graph.freeze()
    latents, (labels, new_labels) = torch.randn(16, 8), torch.randint(4, (2, 16))
    changed = graph.intervene(latents, labels, new_labels)
    assert not torch.allclose(changed, latents)
    torch.testing.assert_close(graph.intervene(changed, new_labels, labels), latents)


def test_what_all_classes_share_is_no_edge():
    graph = LatentGraph(1, 3, DagOptions())
    graph.from_label.data = tensor([[4.0], [5.0], [6.0]])
    graph.to_label.data = tensor([[7.0, 7.0, 7.0]])
    torch.testing.assert_close(graph.squared_weights(), tensor([[0, 0], [2 / 3, 0]]))


@pytest.mark.parametrize("joint", [False, True])
def test_the_loss_of_a_frozen_graph(build_graph, joint):
    graph = build_graph(1, [("y", 0)], score="least_squares", joint=joint)
    latents = tensor([[-3.0], [2.0]], requires_grad=True)
    loss = graph(latents, tensor([0, 1]))
    loss.backward()
    # Residuals -2 and 1, a label with no parents, one edge, and a variance of 6.25.
    assert loss.item() == pytest.approx(1.25 + math.log(2) + 0.05 - joint * 0.5 * math.log(6.251), abs=1e-4)
    assert (latents.grad is not None) == joint


def test_the_search_adds_the_augmented_lagrangian():
    graph = LatentGraph(1, 2, DagOptions())
    graph.from_label.data, graph.to_label.data = tensor([[-1.0], [1.0]]), tensor([[-1.0, 1.0]])
    graph.lagrangian.alpha.fill_(2)
    batch, h = (tensor([[-3.0], [2.0]]), tensor([0, 1])), 2 * math.cosh(1) - 2
    searching = graph(*batch)
    graph.frozen.fill_(True)
    assert (searching - graph(*batch)).item() == pytest.approx(2 * h + h**2 / 2, abs=1e-5)


def test_dual_updates_follow_progress_and_end_in_a_frozen_graph():
    graph, seen = LatentGraph(3, 2, DagOptions(dual_updates=8)), []
    for progress in (0.0, 0.25, 0.25, 0.79, 0.8, 1.0):
        graph.advance(progress)
        seen.append((int(graph.lagrangian.done), bool(graph.frozen)))
    assert seen == [(0, False), (2, False), (2, False), (7, False), (8, True), (8, True)]


@pytest.mark.parametrize("score", ["log_variance", "least_squares"])
def test_the_search_finds_planted_links_and_a_long_one_does_not_wear_them_away(score):
    torch.manual_seed(0)
    labels, latents = torch.arange(3000) % 3, torch.randn(3000, 8)
    latents[:, 1] += 3 * (labels == 0)
    latents[:, 3] += 3 * (labels == 1)
    latents[:, 6] += 1.5 * torch.tanh(1.5 * latents[:, 4])
    latents = (latents - latents.mean(0)) / latents.std(0)
    graph = LatentGraph(8, 3, DagOptions(score=score, threshold=0.2))
    optimizer = torch.optim.Adam(graph.parameters(), graph.options.learning_rate)
    for step in range(600):
        rows = torch.randint(3000, (64,))
        optimizer.zero_grad()
        graph(latents[rows], labels[rows]).backward()
        optimizer.step()
        graph.advance((step + 1) / 700)
    links = {tuple(sorted(edge)) for edge in graph.mask.nonzero().tolist()}
    assert links == {(1, 8), (3, 8), (4, 6)}
    assert graph.blanket.nonzero().flatten().tolist() == [1, 3]
    assert graph.skipped == 0 and graph.lagrangian.rho < 1e6
