"""What the first release stored still opens. tests/released holds its files, from a tiny project on planted images."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML
from tiny_projects import plant, refusal, run, set_params

import causalshift
from causalshift.project.choice import choose
from causalshift.project.export import _read_results
from causalshift.stages.artifacts.models import read_method

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def old_project(tmp_path, monkeypatch):
    plant(tmp_path / "images")
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "project"))
    Path("dvc.yaml.txt").rename("dvc.yaml")


def test_its_export_predicts_as_it_did(old_project):
    before = pd.read_csv("predictions.csv")
    now = causalshift.load("export").predict([f"../images/{name}" for name in before["id"]])
    assert now["prediction"].tolist() == before["prediction"].tolist()
    assert now["confidence"].tolist() == pytest.approx(before["confidence"].tolist(), abs=1e-5)
    assert before["confidence"].nunique() > 5


def test_its_results_and_models_are_read(old_project):
    for name, folder in (("results.csv", "reports"), ("method.json", "models/causal")):
        Path(folder).mkdir(parents=True)
        shutil.move(name, folder)
    origin = choose(_read_results(), json.loads(Path("verdict.json").read_text()), method="causal")
    fit = read_method(origin.method).find(origin.holdout, origin.seed)
    assert (fit.folder.as_posix(), fit.draw, fit.rules) == ("models/causal/west/seed-0", 0, {})


def test_its_parameters_run_through_its_own_stages(old_project):
    set_params({f"enable.{name}": False for name in ("cam", "tsne", "dag")})
    stages = YAML().load(Path("dvc.yaml"))["stages"]
    run(*stages)
    outputs = [out for stage in stages.values() for out in stage["outs"]]
    assert [out for out in outputs if not Path(out).exists()] == []
    set_params({"bias.names": ["mean_colour"]})
    assert "dvc.yaml" in refusal("validate")
