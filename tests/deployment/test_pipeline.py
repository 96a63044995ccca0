"""`data.deployment` in a project."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from tiny_exports import command
from tiny_projects import make_project, record, refusal, run, run_through, set_params, weights
from tiny_shifts import loans
from tiny_vectors import QUICK

from causalshift.project import init as project


def verdict():
    return json.loads(Path("reports/verdict.json").read_bytes())


def test_a_method_is_trained_for_the_deployment_and_nothing_else_sees_it(monkeypatch):
    (table, labels), (there, truth) = loans(0.92), loans(0.5, 500, 1)
    pd.concat([table.assign(label=labels, split="train"), there.assign(label=truth, split="test")]).to_csv(
        "all.csv", index=False
    )
    there.assign(label=truth).to_csv(file := Path("new.csv").resolve(), index=False)
    project.init(Path("project"), data="all.csv")
    monkeypatch.chdir("project")
    set_params(QUICK | {"train.steps": 120, "enable.cam": False})
    run_through("evaluate")
    before, ship = weights(), verdict()["ship"]
    assert (verdict()["outcome"], verdict()["forecast"]) == ("none", None)

    set_params({"data.deployment": str(file)})
    run()
    said, results, after = verdict(), pd.read_csv("reports/results.csv").set_index("method"), weights()
    assert before.items() < after.items() and said["ship"] == ship
    assert (said["outcome"], said["findings"][0]["name"], said["findings"][0]["reason"]) == (
        "found",
        "branch",
        "deployment",
    )
    assert said["forecast"]["low"] - 0.02 <= results["accuracy"][ship] <= said["forecast"]["high"] + 0.02
    assert results.index[results["saw_deployment"] == 1].tolist() == ["deployment_repair"]
    assert results["accuracy"]["deployment_repair"] > results["accuracy"]["erm"] + 0.1
    assert "deployment_repair" not in Path("reports/tables/results.md").read_text()
    assert "In deployment, with [branch=" in Path("reports/index.html").read_text()
    assert not any("label" in name for name in pd.read_parquet("artifacts/prepared/deployment/rows.parquet"))

    record()
    for method, status in (("erm", 3), ("deployment_repair", 0)):
        assert command("export", f"../{method}", "--method", method) == 0
        assert command("monitor", f"../{method}", file, "--out", "../out", "--fail-on", "found") == status
    assert "one deployment" in Path("../deployment_repair/README.md").read_text()

    there.assign(label=np.random.default_rng(0).permutation(truth)).to_csv(file, index=False)
    run_through("deployment")
    assert weights() == after
    set_params({"enable.deployment": False})
    run_through("evaluate")
    assert weights() == before and verdict()["forecast"] is None
    there.drop(columns="age").to_csv(file, index=False)
    assert "data.deployment" in refusal("validate")


def test_images_under_a_trained_network_are_checked_and_monitored(tmp_path, monkeypatch):
    domains = {"east": (250, 0.9), "west": (100, 0.3)}
    off = {f"enable.{name}": False for name in ("disentangle", "dag", "ablation", "tsne", "cam")}
    monkeypatch.chdir(make_project(tmp_path, off | {"compare": {"erm": {}}}, domains))
    set_params({"data.deployment": str(shutil.copytree("../images/west", tmp_path / "new"))})
    run()
    said, results = verdict(), pd.read_csv("reports/results.csv").set_index("method")
    assert (
        said["findings"][0]["reason"] == "deployment"
        and said["forecast"]["low"] <= results["accuracy"][said["ship"]] + 0.05
    )
    record()
    assert command("export", "../export", "--method", "erm") == 0
    assert command("monitor", "../export", "../new", "--out", "../out", "--no-names") == 0
    assert len(pd.read_csv("../out/deployment.csv")) == 200
