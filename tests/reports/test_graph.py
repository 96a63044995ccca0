import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from tiny_pictures import CLASSES, EDGES, contents, index_of, make_project, run, store, words_in

from causalshift.data.store.prepared import read_splits
from causalshift.files import write_json
from causalshift.networks.decoder import Decoder
from causalshift.reports import graph_diagram, graph_latents, graph_seeds
from causalshift.stages import layout


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pictures():
    return {Path(picture["file"]).stem: picture for picture in index_of("graphs")["pictures"]}


def graphml(name):
    return nx.read_graphml(layout.REPORTS / "graphs" / read_splits(layout.PREPARED)[0].folder / f"{name}.graphml")


def test_it_draws_the_planted_graph_from_source_data_alone_and_repeats_exactly():
    params = make_project(each=30, seeds=[5, 2])
    store(params, "causal", EDGES)
    shutil.rmtree(layout.PREPARED / "test")
    run("graph", params)
    for seed in params.seeds:
        stored = graphml(f"causal-seed-{seed}")
        assert set(stored.edges) == {("z0", "label"), ("label", "z1"), ("z2", "z1")}
        assert [role for _, role in stored.nodes(data="role")] == ["parent", "child", "spouse", "other", "label"]
    shown = pictures()
    assert list(shown) == ["causal-graph", "causal-latents", "seeds", "acyclicity"]
    assert {"parent of the label", "child of the label", "z3"} <= set(words_in("graphs", shown["causal-graph"]))
    assert "(seed 5)" in shown["causal-graph"]["caption"]
    words = set(words_in("graphs", shown["causal-latents"]))
    assert words & {"z0", "z1", "z2", "z3"} == {"z0", "z1"}
    assert words & set(CLASSES)
    assert "4 of 4 latents, 2 of 2 edges at the label and 1 of 1 edges between" in shown["seeds"]["caption"]
    assert not any("mathdefault" in word for word in words_in("graphs", shown["acyclicity"]))
    first = contents("graphs")
    run("graph", params)
    assert contents("graphs") == first


def test_the_environment_is_a_node_and_invariant_has_a_graph_only_after_a_cut():
    params = make_project(seeds=[5, 2], enable={"invariant": True})
    store(params, "causal", EDGES)
    store(params, "invariant", [(-1, 0)])
    folder = layout.MODELS / "invariant" / read_splits(layout.PREPARED)[0].folder
    for seed, cut in ((5, True), (2, False)):
        edges = {"causal": {"z3": 0.41}, "invariant": {}}
        write_json(folder / f"seed-{seed}" / "cut.json", {"format": 1, "cut": cut, "environment_edges": edges})
    run("graph", params)
    assert graphml("causal-seed-2").edges["environment", "z3"]["weight"] == 0.41
    assert list(graphml("invariant-seed-5").edges) == [("label", "z0")]
    assert "environment" in graphml("invariant-seed-5")
    assert not list(layout.REPORTS.rglob("invariant-seed-2.graphml"))
    assert "environment, 41%" in words_in("graphs", pictures()["causal-latents"])
    assert "the environment moves none" in pictures()["invariant-graph"]["caption"]
    assert "too few validation examples" in index_of("graphs")["notes"][0]


def test_without_a_graph_only_a_note_is_left():
    params = make_project(holdout="all")
    store(params, "causal")
    write_json(layout.REPORTS / "graphs" / "stale.graphml", {})
    run("graph", params)
    assert [path.name for path in contents("graphs")] == ["index.json"]
    assert index_of("graphs")["notes"] == ["The causal model has no graph: it was trained without the dag module."]


def test_a_large_graph_keeps_its_strongest_latents_and_the_environments():
    large = nx.DiGraph()
    large.add_nodes_from((f"z{j}" for j in range(128)), role="child")
    large.add_weighted_edges_from(("label", f"z{j}", j / 128) for j in range(128))
    large.add_edge("environment", "z0", weight=0.5)
    assert graph_diagram.shown_latents(large) == [*(f"z{j}" for j in range(127, 92, -1)), "z0"]
    assert "36 of 128 latents and 37 of 129 edges" in graph_diagram.draw(large).axes[0].get_title("left")


def test_an_edge_recurs_through_a_reordering_but_not_reversed_or_on_another_latent():
    rng = np.random.default_rng(0)
    first = rng.normal(size=(200, 4))
    other = np.stack([-3 * first[:, 2] + 1, first[:, 0], first[:, 1], rng.normal(size=200)], 1)
    match = graph_seeds.match_latents(first, other)
    assert match.partner.tolist() == [1, 2, 0, 3]
    np.testing.assert_allclose(match.correlation[:3], 1)
    theirs = nx.DiGraph([("z1", "z0"), ("label", "z2"), ("label", "z3")])
    edges = [("z0", "z2"), ("label", "z1"), ("z2", "z0"), ("label", "z3")]
    assert [graph_seeds.recurs(edge, theirs, match) for edge in edges] == [True, True, False, False]


def test_a_latent_is_shown_by_its_own_ends_and_its_own_traversal():
    latents = torch.tensor([[0.0, 9], [3, 7], [1, 8], [2, 6]])
    lowest, highest = graph_latents.extremes(latents, 5)
    assert (lowest.tolist(), highest.tolist()) == ([[0, 2], [3, 1]], [[3, 1], [2, 0]])
    decoder = Decoder(2, (3, 2, 2), 4)
    decoder.layers = torch.nn.Linear(2, 12)
    decoder.layers.weight.data[:] = torch.tensor([0.3, 0])
    read, ignored = graph_latents.traversals(decoder, latents, [0, 1]).astype(int)
    assert (np.diff(read, axis=0) > 0).all()
    assert (ignored == read[2]).all()
