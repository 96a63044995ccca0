import shutil
from pathlib import Path
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from tiny_pictures import CLASSES, EDGES, contents, index_of, make_project, run, store, words_in

from causalshift.data.store.prepared import read_splits
from causalshift.files import write_json
from causalshift.inputs.source import Inputs
from causalshift.reports import graph_diagram, graph_latents, graph_seeds
from causalshift.reports.graph_fits import FittedGraph, shown_latents
from causalshift.reports.graph_names import name_latents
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
        assert [role for _, role in stored.nodes(data="role")] == ["class", "class", "class", "other", "label"]
        assert [stored.nodes[f"z{j}"]["relation"] for j in range(4)] == ["parent", "child", "spouse", "none"]
        assert all(stored.nodes[f"z{j}"]["recurs"] == 1 and stored.nodes[f"z{j}"]["name"] for j in range(4))
    shown = pictures()
    assert list(shown) == ["causal-graph", "causal-latents", "seeds", "acyclicity"]
    assert {"class: linked to the label", "z3", "0.46", *CLASSES} <= set(words_in("graphs", shown["causal-graph"]))
    assert "(seed 5)" in shown["causal-graph"]["caption"]
    assert {"z0, class", "z3, other"} <= set(words_in("graphs", shown["causal-latents"]))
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
    assert {"env.", "0.41"} <= set(words_in("graphs", pictures()["causal-graph"]))
    assert "too few source examples" in index_of("graphs")["notes"][0]


def test_without_a_graph_only_a_note_is_left():
    params = make_project(holdout="all")
    store(params, "causal")
    write_json(layout.REPORTS / "graphs" / "stale.graphml", {})
    run("graph", params)
    assert [path.name for path in contents("graphs")] == ["index.json"]
    assert index_of("graphs")["notes"] == ["The causal model has no graph: it was trained without the dag module."]


def test_a_large_graph_shows_its_shortcuts_its_strongest_latents_and_the_domains():
    large = nx.DiGraph()
    large.add_nodes_from((f"z{j}" for j in range(128)), role="class")
    large.add_weighted_edges_from(("label", f"z{j}", j / 128) for j in range(128))
    large.add_edge("domain", "z0", weight=0.5)
    large.nodes["z5"]["role"] = "shortcut"
    assert shown_latents(large, 8) == ["z5", *(f"z{j}" for j in range(127, 121, -1)), "z0"]


def fitted(scores, roles=(), moved=None, prior="independent"):
    graph = nx.DiGraph(prior=prior)
    graph.add_nodes_from((f"z{j}", {"role": role}) for j, role in enumerate(roles or ["other"] * scores.shape[1]))
    return FittedGraph("causal", 0, graph, [], scores, moved)


def test_an_edge_recurs_through_a_reordering_but_not_reversed_or_on_another_latent():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    first = rng.normal(size=(200, 4))
    other = np.stack([-3 * first[:, 2] + 1, first[:, 0], first[:, 1], rng.normal(size=200)], 1)
    for values in (first, other):
        values[:, 3] += 20 * labels  # alike only in separating the classes
    fits = [fitted(first), fitted(other), fitted(first)]
    match = graph_seeds.match_latents(*fits[:2], labels)
    assert match.partner.tolist() == [1, 2, 0, 3]
    theirs = nx.DiGraph([("z1", "z0"), ("label", "z2"), ("label", "z3")])
    edges = [("z0", "z2"), ("label", "z1"), ("z2", "z0"), ("label", "z3")]
    assert [graph_seeds.recurs(edge, theirs, match) for edge in edges] == [True, True, False, False]
    graph_seeds.set_recurrence(fits, labels)
    assert [share for _, share in fits[0].graph.nodes(data="recurs")] == [1, 1, 1, 0.5]


def test_a_latent_is_named_by_a_column_only_if_it_follows_it_within_classes():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    wet = labels ^ (rng.random(400) < 0.1)
    rows = pd.DataFrame({"label": np.array(["hen", "duck"])[labels], "meta.place": np.array(["land", "sea"])[wet]})
    scores = rng.normal(size=(400, 4)) + np.stack([-5 * wet, 5 * labels, 0 * wet, 5 * labels], 1)
    graph = fitted(scores, ["shortcut", "class", "other", "shortcut"])
    name_latents(graph, rows)
    names = ["place: sea vs land", "class hen vs duck", "unnamed", "unnamed"]
    assert [name for _, name in graph.graph.nodes(data="name")] == names


def test_an_end_of_a_latent_shows_each_class_that_reaches_it():
    values, labels = np.array([0, 0.1, 0.2, 0.5, 9, 8]), np.array(list("aaabbc"))
    assert graph_diagram.lowest_rows(values, labels, 3).tolist() == [0, 3, 1]


def test_a_strip_moves_one_latent_of_one_image_or_else_orders_real_ones_of_one_class():
    pixels = np.arange(20, dtype=np.uint8)[:, None, None, None] * np.ones((1, 2, 2, 3), np.uint8)
    store = mock.Mock(take=lambda keys: pixels[keys.astype(int)], item_bytes=0)
    inputs, labels = Inputs(None, store, store).of(range(20)), np.arange(20) % 2
    scores = np.stack([np.arange(20.0) * (1 + labels), np.zeros(20)], 1)
    real = graph_latents.along(fitted(scores), 0, labels, inputs)[:, 0, 0, 0].astype(int)
    assert (real % 2 == 1).all() and (np.diff(real) > 0).all()

    def moved(images, changes):
        assert not changes[:, 1].any() and len(images.unique()) == 1
        return (changes[:, 0, None, None, None] / 100 + 0.5).expand_as(images)

    assert (
        np.diff(graph_latents.along(fitted(scores, moved=moved), 0, labels, inputs)[:, 0, 0, 0].astype(int)) > 0
    ).all()
