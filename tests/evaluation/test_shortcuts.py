"""From planted images to the verdict."""

import json
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from PIL import Image
from tiny_projects import make_project, run, run_through, set_params

from causalshift.data.store.csv_files import read_csv
from causalshift.data.store.prepared import read_splits
from causalshift.networks.model import load_model, save_model
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import read_detection
from causalshift.stages.artifacts.evaluated import read_results
from causalshift.stages.artifacts.examples import load_source
from causalshift.training.folds import folds

QUICK = {
    "enable.ablation": False,
    "train.steps": 250,
    "train.learning_rate": 0.003,
    "train.batch_size": 32,
    "network.width": 32,
    "network.latents": 8,
}
ERM_ALONE = {f"compare.{name}.enabled": False for name in ("irm", "groupdro", "eiil")}


def evaluate(tmp_path, monkeypatch, settings, domains):
    monkeypatch.chdir(make_project(tmp_path, settings, domains))
    run_through("evaluate")
    return read_results()


def cut_record():
    return json.loads(next(Path("models/invariant").rglob("cut.json")).read_text())


def test_a_planted_shortcut_is_found_and_removed(tmp_path, monkeypatch, capsys):
    domains = {"east": (400, 0.99), "north": (400, 0.985), "west": (50, 0.0)}
    found = evaluate(tmp_path, monkeypatch, QUICK | ERM_ALONE, domains)
    early = f"Note: There is a shortcut. Found: {found.verdict['findings'][0]['name']} ("
    assert early in capsys.readouterr().err.partition("Ship causal")[0]
    accuracy = found.headline.set_index("method")["accuracy"]
    assert accuracy["invariant"] >= max(0.9, accuracy["erm"] + 0.1)
    assert (found.verdict["outcome"], found.verdict["ship"]) == ("found", "causal")

    predictions = read_csv(Path("reports/predictions/west/invariant-seed-0.csv"))
    assert (predictions["label"] == predictions["prediction"]).mean() == pytest.approx(accuracy["invariant"])
    run("graph", "cam", "tsne", "report")
    graph = nx.read_graphml("reports/graphs/west/causal-seed-0.graphml")
    assert "domain" in graph and (graph.nodes["s0"]["role"], graph.nodes["s0"]["name"]) == ("shortcut", "colour")
    assert graph.nodes["s0"]["finding"] == found.verdict["findings"][0]["name"] and "s1" not in graph
    assert accuracy["causal"] == accuracy["invariant"] and any("same fit" in note for note in found.about["notes"])
    drawn = {path.stem for path in Path("reports/figures/shortcut/west").glob("*.svg")}
    assert drawn >= {"trade-off", "directions", f"finding-{found.verdict['findings'][0]['name']}"}

    set_params({"invariant.cut": "off"})
    run("invariant")
    weights = [Path(f"models/{name}/west/seed-0/model.safetensors").read_bytes() for name in ("causal", "invariant")]
    assert weights[0] == weights[1] and cut_record()["cut"]


def test_without_a_shortcut_nothing_is_cut_or_claimed(tmp_path, monkeypatch):
    domains = {"east": (100, 0.5), "north": (100, 0.5), "west": (30, 0.5)}
    found = evaluate(tmp_path, monkeypatch, QUICK | ERM_ALONE | {"environments.columns": ["domain"]}, domains)
    # The trial model makes no mistakes here, so there is nothing to compare.
    assert found.verdict["headline"] == "No shortcut could be tested. No method beat ERM: ship erm."
    weights = [Path(f"models/{name}/west/seed-0/model.safetensors").read_bytes() for name in ("causal", "invariant")]
    assert weights[0] == weights[1]

    set_params({"invariant": {"cut": "on", "strength": 0.25}})
    run("invariant")
    assert (cut_record()["cut"], cut_record()["strength"]) == (True, 0.25)


@pytest.mark.parametrize(
    ("domains", "said"),
    [
        ({"east": (40, 1.0), "west": (5, 0.0)}, "nothing contradicts"),
        ({"east": (3, 0.7), "west": (2, 0.0)}, "too few to look"),
    ],
)
def test_one_environment_and_no_mistakes_give_a_message(tmp_path, monkeypatch, domains, said):
    found = evaluate(tmp_path, monkeypatch, {"enable.ablation": False, "invariant.cut": "on"}, domains)
    assert found.verdict["headline"].startswith("No shortcut could be tested.")
    assert said in found.verdict["answer"]["How sure"]
    assert any("irm is skipped" in note for note in found.about["notes"])
    assert any("nothing was cut" in note for note in found.about["notes"])
    assert np.isfinite(found.headline.select_dtypes("number").drop(columns="in_distribution")).all(axis=None)
    run("graph", "cam", "tsne", "report")
    assert said in Path("reports/index.html").read_text()


def test_a_group_of_three_and_a_class_missing_from_an_environment(tmp_path, monkeypatch):
    domains = {"east": (30, 0.8), "north": (30, 0.8), "south": (3, 0.7), "west": (5, 0.0)}
    settings = {"enable.ablation": False, "environments.columns": ["domain"], "invariant.cut": "on"}
    monkeypatch.chdir(make_project(tmp_path, settings, domains))
    for file in [*tmp_path.glob("images/south/down/*"), *tmp_path.glob("images/west/down/*")]:
        file.unlink()
    run()
    found = read_results()
    assert cut_record()["cut"]
    assert np.isfinite(found.headline.select_dtypes("number").drop(columns=["auroc", "in_distribution"])).all(axis=None)
    assert set(found.groups.query("part == 'test' and by == 'class'")["group"]) == {"across"}
    assert ">nan" not in Path("reports/index.html").read_text().lower()


def test_a_model_that_says_one_class_gets_a_warning(tmp_path, monkeypatch):
    evaluate(tmp_path, monkeypatch, {"enable.ablation": False} | ERM_ALONE, {"east": (5, 0.8), "west": (5, 0.0)})
    folder = Path("models/compare/erm/west/seed-0")
    model = load_model(folder)
    model.head.weight.data.zero_()
    save_model(model, folder)
    run("evaluate")
    assert "erm: It predicts one class for everything in west." in Path("reports/summary.txt").read_text()


def test_unbalanced_classes_are_not_a_shortcut(tmp_path, monkeypatch):
    monkeypatch.chdir(make_project(tmp_path, {"environments.columns": ["domain"], "train.steps": 100}))
    rng = np.random.default_rng(0)
    for planted in (file for domain in ("east", "north") for file in (tmp_path / "images" / domain).rglob("*.png")):
        planted.unlink()
    for domain, number in product(("east", "north"), range(1000)):
        rare = number % 10 == 0
        pixels = rng.normal(120 + 3 * rare, 30, (12, 12, 3)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(tmp_path / "images" / domain / ("down" if rare else "across") / f"{number}.png")
    run_through("environments")
    assert read_detection(read_splits(layout.PREPARED)[0], 0).outcome == "none"


def test_all_seeds_share_one_score_and_thin_validation_is_named(tmp_path, monkeypatch):
    settings = QUICK | ERM_ALONE | {"seeds": [0, 1], "data.val_fraction": 0.05, "train.steps": 150}
    found = evaluate(tmp_path, monkeypatch, settings, {"east": (200, 0.96), "north": (200, 0.96), "west": (5, 0.0)})
    first, second = (read_detection(read_splits(layout.PREPARED)[0], seed).table for seed in (0, 1))
    assert first[["cue", "weight"]].equals(second[["cue", "weight"]])
    assert "too few for the balanced score" in found.verdict["sentences"][0]
    assert found.verdict["ship"] == "causal"
    assert set(found.headline.query("method == 'causal'")["selection"]) == {"last"}


def test_related_examples_share_a_fold(tmp_path, monkeypatch):
    monkeypatch.chdir(make_project(tmp_path))
    files = sorted(tmp_path.glob("images/*/*/*.png"))
    lines = [f"{file},{file.parent.name},{file.parts[-3]},{file.parts[-3]}{int(file.stem) // 3}" for file in files]
    (tmp_path / "list.csv").write_text("\n".join(["path,label,domain,patient", *lines]))
    set_params({"data.source": str(tmp_path / "list.csv"), "data.columns.together": "patient"})
    run("prepare", "embed")
    source = load_source(read_splits(layout.PREPARED)[0])
    patients = source.rows["domain"] + source.rows["id"].map(lambda path: str(int(Path(path).stem) // 3))
    for fold in folds(source, 0):
        assert len(fold.train)
        assert not set(patients[fold.train.numpy()]) & set(patients[fold.val.numpy()])
