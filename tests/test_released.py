"""What earlier releases stored still opens. tests/released holds the first one's files, and a folder for each later."""

import json
import runpy
import shutil
import subprocess
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import torch
from ruamel.yaml import YAML
from safetensors.torch import load_file
from tiny_exports import command
from tiny_projects import hashes, plant, record, run, set_params

import causalshift
from causalshift.causal.modules import load_modules
from causalshift.config.params import load_params
from causalshift.config.shortcuts import CutOptions
from causalshift.networks.model import load_model
from causalshift.project.choice import choose
from causalshift.project.export import _read_results
from causalshift.shortcuts.stored import SplitDetection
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


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    """A finished project with a plugin, its export, and an export of a text model."""
    zipfile.ZipFile(RELEASED / "8ab8aed/files.zip").extractall(tmp_path)
    plant(tmp_path / "images", {"east": (12, 0.9), "north": (12, 0.8), "west": (4, 0)})
    shutil.copy(RELEASED / "8ab8aed/plugin.py", tmp_path / "project")
    subprocess.run(["git", "init", "--quiet", tmp_path / "project"], check=True)
    monkeypatch.chdir(tmp_path / "project")


def test_a_program_on_a_text_export_prints_what_it_did(second_release, monkeypatch, capsys):
    monkeypatch.chdir("..")
    runpy.run_path(RELEASED / "8ab8aed/program.py")
    now, before = json.loads(capsys.readouterr().out), json.loads((RELEASED / "8ab8aed/printed.json").read_bytes())
    pd.testing.assert_frame_equal(pd.DataFrame(now.pop("table")), pd.DataFrame(before.pop("table")), atol=1e-5)
    assert now == before


def test_its_project_is_exported_as_it_stands_but_not_over_an_export_that_lists_no_files(second_release):
    before = hashes("../image-export")
    assert "does not list the export's files" in command("export", "../image-export", "--force")
    assert hashes("../image-export") == before
    assert command("export", "../out", "--method", "power") == 0
    assert hashes("../out/model") == hashes("../image-export/model")
    assert command("export", "../refit", "--method", "doubled", "--refit") == 0


def test_its_stale_results_are_refused_as_far_as_dvc_can_tell(second_release, capsys):
    assert command("export", "../first") == 0
    assert "only the parameters that dvc.yaml lists" in capsys.readouterr().err
    set_params({"train.l2": 0.1})
    assert "out of date" in command("export", "../out")


def test_its_project_and_plugin_run_again_to_the_same_results(second_release):
    before = pd.read_csv("reports/results.csv")
    run(*YAML().load(Path("dvc.yaml"))["stages"])
    after, corrected = pd.read_csv("reports/results.csv"), before["method"].isin(["causal", "invariant"])
    assert not after.pop("saw_deployment").any()
    pd.testing.assert_frame_equal(after[~corrected], before[~corrected], atol=1e-3)
    # The causal model keeps the paper's form, whose losses were corrected since.
    same = ["method", "selection", "n", "val_accuracy", "accuracy"]
    pd.testing.assert_frame_equal(after[same], before[same], atol=1e-3)
    assert load_params().disentangle.prior == "gaussian"
    record()
    assert command("export", "../out") == 0


@pytest.fixture
def third_release(tmp_path, monkeypatch):
    """A finished project on embeddings with a shortcut, its export, an estimator's export and an audit."""
    zipfile.ZipFile(RELEASED / "db3e348/files.zip").extractall(tmp_path)
    subprocess.run(["git", "init", "--quiet", tmp_path / "project"], check=True)
    monkeypatch.chdir(tmp_path)


def test_a_program_that_audits_and_repairs_prints_what_it_did(third_release, capsys):
    runpy.run_path(RELEASED / "db3e348/program.py")
    now, before = json.loads(capsys.readouterr().out), json.loads((RELEASED / "db3e348/printed.json").read_bytes())
    for name in ("export", "table"):
        pd.testing.assert_frame_equal(pd.DataFrame(now.pop(name)), pd.DataFrame(before.pop(name)), atol=2e-4)
    assert now == before


def test_its_findings_open_and_its_project_is_exported_and_runs_again(third_release, monkeypatch):
    monkeypatch.chdir("project")
    stored = json.loads(Path("artifacts/environments/none/seed-0.json").read_bytes())
    opened, (old,) = SplitDetection.load(Path("artifacts/environments/none/seed-0")), stored["shortcuts"]
    (finding,), kept = opened.repaired, ("name", "origin", "outcome", "rows", "before", "after", "others", "gain")
    assert [getattr(finding, key) for key in kept] == [old[key] for key in kept] and finding.gain_error == old["error"]
    assert opened.cut(CutOptions()).strength and len(finding.contradicting_rows(opened.table)) == old["rows"]

    text = Path("params.yaml").read_text()
    set_params({"swad.tolerance": 2.0})
    assert "out of date: 'swad in params.yaml' changed" in command("export", "../out")
    Path("params.yaml").write_text(text)
    before = hashes("../export/model")
    assert command("export", "../export", "--force") == 0 and hashes("../export/model") == before
    run(*YAML().load(Path("dvc.yaml"))["stages"])
    verdict = json.loads(Path("reports/verdict.json").read_bytes())
    assert (verdict["outcome"], verdict["ship"], verdict["findings"][0]["name"]) == ("found", "causal", "scanner")


def test_its_causal_modules_open_with_the_same_factors_and_graph(third_release, monkeypatch):
    monkeypatch.chdir("project")
    folder = Path("models/causal/none/seed-0")
    structure, stored = load_modules(folder, load_model(folder)).structure, load_file(folder / "causal.safetensors")
    inputs = torch.randn(5, len(structure.centre))
    assert torch.equal(structure(inputs), (inputs - stored["structure.centre"]) @ stored["structure.axes"].T)
    opened = structure.state_dict()
    assert all(
        torch.equal(opened[name.removeprefix("structure.")], stored[name])
        for name in stored
        if name.startswith("structure.graph.")
    )
    roles = [structure.to_networkx().nodes[f"z{place}"]["role"] for place in range(int(structure.count))]
    assert [role == "shortcut" for role in roles] == stored["structure.shortcut"][: len(roles)].tolist()
    run("graph")


@pytest.mark.parametrize("columns", [[], ["site"]])
def test_findings_of_the_first_format_open(tmp_path, columns):
    trial = dict.fromkeys(("strength", "score", "gain", "error", "accuracy", "hardest"), 0.5) | {"swap": True}
    old = {"format": 1, "columns": columns, "kinds": 3, "shortcut": True, "tested": True, "thin": False}
    (tmp_path / "old.json").write_text(json.dumps(old | {"trials": [trial], "resembles": None}))
    pd.DataFrame({"cue": [0, 2], "inferred": ["agrees", "contradicts"]}).to_parquet(tmp_path / "old.parquet")
    opened = SplitDetection.load(tmp_path / "old")
    assert (opened.outcome, opened.findings[0].rows, opened.cut(CutOptions()).strength) == ("found", 1, 0.5)
    assert opened.attributes()[0].points_to_class == (not columns)
    opened.save(tmp_path / "new")
    assert SplitDetection.load(tmp_path / "new").model_dump() == opened.model_dump()
