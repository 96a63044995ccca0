import numpy as np
import pandas as pd
import pytest
from tiny_backbones import save_timm
from tiny_pictures import CLASSES, contents, index_of, make_project, run, store, words_in

from causalshift.reports import cam_rows
from causalshift.reports.subjects import taking_turns


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_models_prediction_is_marked_and_a_second_run_gives_the_same_bytes():
    params = make_project(enable={"invariant": True}, report={"cam_images": 3})
    for name, always in (("erm", "$x$"), ("causal", "猫"), ("invariant", "猫")):
        store(params, name, always=always)
    run("cam", params)
    (picture,) = index_of("cam")["pictures"]
    words = words_in("cam", picture)
    assert picture["holdout"] == "West"
    assert words[:5] == ["input", "erm", "causal", "invariant", "(= causal)"]
    assert words[5:17] == ["$x$", "✓ $x$", "✗ 猫", "✗ 猫", "_a", "✗ $x$", "✗ 猫", "✗ 猫", "猫", "✗ $x$", "✓ 猫", "✓ 猫"]
    first = contents("cam")
    run("cam", params)
    assert contents("cam") == first


@pytest.mark.parametrize("kind", ["mlp", "resnet", "vit"])
def test_other_networks_give_maps_that_vary_over_the_image(tmp_path, monkeypatch, kind):
    if kind != "mlp":
        save_timm(tmp_path / kind, kind)
    name = kind if kind == "mlp" else str(tmp_path / kind)
    params = make_project(size=48, each=3, backbone={"name": name}, compare={"plain": {}}, report={"cam_images": 3})
    store(params, "plain")
    store(params, "causal", weights=1)
    drawn, draw = [], cam_rows.draw
    monkeypatch.setattr(cam_rows, "draw", lambda *arguments: drawn.extend(arguments[-1]) or draw(*arguments))
    run("cam", params)
    assert [row.name for row in drawn] == ["plain", "causal"]
    assert max(row.maps.std((1, 2)).max() for row in drawn) > 0.05
    assert not np.array_equal(drawn[0].maps, drawn[1].maps)
    assert ("Grad-CAM" in index_of("cam")["pictures"][0]["caption"]) == (kind != "mlp")


def test_every_split_is_drawn_without_erm_and_switching_off_leaves_a_note():
    params = make_project(each=3, holdout="all", compare={"erm": {"enabled": False}}, report={"cam_images": 32})
    store(params, "causal")
    run("cam", params)
    index = index_of("cam")
    assert [picture["holdout"] for picture in index["pictures"]] == ["east", "West"]
    assert sum(word in CLASSES for word in words_in("cam", index["pictures"][0])) == 9
    assert "no baseline" in index["notes"][0]
    run("cam", params.model_copy(update={"enable": params.enable.model_copy(update={"cam": False})}))
    assert index_of("cam")["pictures"] == []
    assert "enable.cam" in index_of("cam")["notes"][0]


def test_rare_classes_and_test_sets_get_their_turn():
    rows = pd.DataFrame({"test_set": ["big"] * 96 + ["small"] * 4, "label": ["a"] * 94 + list("bcaadd")})
    chosen = taking_turns(rows, ["test_set", "label"], 6)
    assert chosen["test_set"].value_counts().to_dict() == {"big": 3, "small": 3}
    assert set(chosen["label"]) == set("abcd")
