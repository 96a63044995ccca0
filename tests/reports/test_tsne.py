import numpy as np
import pandas as pd
import pytest
from tiny_pictures import CLASSES, contents, index_of, make_project, run, store, words_in

from causalshift.config.params import Params
from causalshift.data.store.prepared import read_splits, source_rows, test_rows
from causalshift.reports import tsne_panels
from causalshift.stages import layout


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_dozen_points_repeat_exactly_and_invariant_is_drawn_only_when_it_differs():
    params = make_project(enable={"invariant": True}, report={"tsne_points": 12})
    for name in ("erm", "causal", "invariant"):
        store(params, name)
    run("tsne", params)
    (picture,) = index_of("tsne")["pictures"]
    words = set(words_in("tsne", picture))
    assert {*CLASSES, "east", "West", "erm, by class", "causal, by domain"} <= words
    assert "invariant, by class" not in words
    assert "6 source validation and 6 held-out" in picture["caption"]
    first = contents("tsne")
    run("tsne", params)
    assert contents("tsne") == first
    store(params, "invariant", weights=1)
    run("tsne", params)
    assert "invariant, by class" in words_in("tsne", picture)

    (split,) = read_splits(layout.PREPARED)
    trained = source_rows(layout.PREPARED, split).query("part == 'train'")
    assert not set(
        tsne_panels.chosen_points(source_rows(layout.PREPARED, split), test_rows(layout.PREPARED, split), 600)["key"]
    ) & set(trained["key"])


def test_switched_off_it_reads_nothing_and_leaves_a_note():
    run("tsne", Params.model_validate({"enable": {"tsne": False}}))
    assert index_of("tsne") == {"format": 1, "notes": ["t-SNE is switched off: enable.tsne is false."], "pictures": []}


def test_clusters_stay_together_and_collapsed_features_still_get_places():
    labels = np.arange(45) % 3
    places = tsne_panels.project(10 * np.eye(5)[labels] + np.random.default_rng(0).normal(size=(45, 5)))
    distances = np.linalg.norm(places[:, None] - places, axis=2) + np.diag(np.full(45, np.inf))
    assert (labels[distances.argmin(1)] == labels).all()
    for features in (np.ones((12, 4)), np.ones((12, 4)) * [0, 0, 0, 1] * np.arange(12)[:, None]):
        assert np.isfinite(tsne_panels.project(features)).all()


def test_with_345_classes_and_20_domains_the_colours_and_the_legend_stay_few():
    def rows(domains, **columns):
        cells = [(f"c{label}", f"d{domain}") for label in range(345) for domain in domains]
        return pd.DataFrame(cells, columns=["label", "domain"]).assign(key="", **columns)

    points = tsne_panels.chosen_points(rows(range(19), part="val"), rows([19] * 20), 600)
    assert len(points) == 600
    assert points[points["coloured"]].groupby(["label", "held_out"]).size().min() >= 10
    fig = tsne_panels.draw(points, {"erm": np.zeros((600, 2))})
    classes, domains = ([entry.get_text() for entry in axes.get_legend().get_texts()] for axes in fig.axes)
    assert classes[:10] == [f"c{label}" for label in range(10)]
    assert classes[10].endswith("other classes")
    assert domains[9:11] == ["d19", "10 other domains"]
