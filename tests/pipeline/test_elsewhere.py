"""Runs in other places than the usual one: an experiment's copy of the project, and a rank's own GPU."""

import shutil
from pathlib import Path

import torch
from tiny_backbones import save_timm
from tiny_exports import command
from tiny_projects import DOMAINS, ONLY_ERM, make_project, record, run, run_through, set_params, training_steps, weights

import causalshift
from causalshift.execution import ranks

PLUGIN = """
from causalshift import register_objective
from causalshift.objectives.erm import ERM

register_objective("mine")(type("Mine", (ERM,), {}))
"""


def test_an_experiments_copy_finds_what_git_does_not_track_and_shares_the_work_folder(tmp_path, monkeypatch):
    own = {"data.source": "../images", "backbone.name": "net", "plugins": ["mine.py"], "enable.environments": False}
    monkeypatch.chdir(home := make_project(tmp_path, own | {"train.select": "accuracy"}))
    set_params({"compare": {"mine": {"objective": "mine"}}})
    copy = shutil.copytree(home, home / ".dvc/tmp/exps/one", ignore=shutil.ignore_patterns(".git", ".dvc"))
    Path("mine.py").write_text(PLUGIN)
    save_timm(Path("net"))
    stages = "validate", "prepare", "embed", "compare"
    run(*stages)
    monkeypatch.chdir(copy)
    # As dvc.repo.experiments.queue sets them.
    monkeypatch.setenv("DVC_ROOT", str(home))
    monkeypatch.setenv("DVC_EXP_NAME", "trial")
    with training_steps() as steps:
        run(*stages)
    assert not steps and weights() == weights(home / "models")
    assert not Path(".causalshift").exists()


def test_a_held_out_domain_may_be_called_none(tmp_path, monkeypatch):
    domains = {"east": DOMAINS["east"], "none": DOMAINS["west"]}
    monkeypatch.chdir(make_project(tmp_path, {"data.holdout": ["none"]} | ONLY_ERM, domains))
    run_through("evaluate")
    record()
    assert command("export", "../out") == 0
    assert causalshift.load("../out").header.origin.in_words().endswith(", none held out)")
    assert "No domain was held out" not in Path("../out/README.md").read_text()


def test_a_rank_takes_its_own_gpu_before_it_builds_or_resumes_a_fit(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(torch.cuda, "set_device", calls.append)
    monkeypatch.setattr(ranks.os, "environ", {})
    ranks._rank_main(1, lambda: calls.append("work"), 2, 0, None, tmp_path, "cuda")
    assert calls == [1, "work"]
