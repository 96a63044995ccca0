"""What the weights depend on, and what they must not."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tiny_projects import CLASSES, hashes, make_project, run, run_through, set_params, training_steps, weights

from causalshift.shortcuts.probes import REFERENCE_STEPS
from causalshift.stages import layout

pytestmark = pytest.mark.xdist_group("tiny")


def test_shuffled_held_out_labels_change_no_weight_environment_choice_or_prediction(
    finished_project, tmp_path, monkeypatch
):
    monkeypatch.chdir(make_project(tmp_path, {"invariant.cut": "on"}))
    west = tmp_path / "images" / "west"
    files = sorted(west.rglob("*.png"))
    for file, label in zip(files, np.random.default_rng(0).permutation([f.parent.name for f in files]), strict=True):
        file.rename(west / label / f"{file.parent.name}-{file.name}")
    run_through("evaluate")

    for folder in (layout.MODELS, layout.ENVIRONMENTS):
        assert hashes(folder) == hashes(finished_project / folder)
    verdicts = [json.loads((each / "reports/verdict.json").read_bytes()) for each in (Path(), finished_project)]
    assert len({(each["ship"], each["best"], each["outcome"], each["answer"]["Found"]) for each in verdicts}) == 1
    for name in hashes("reports/predictions"):
        shuffled = pd.read_csv(Path("reports/predictions", name))
        shuffled.index = shuffled["id"].str.replace(rf"/({'|'.join(CLASSES)})/(\w+)-", r"/\2/", regex=True)
        original = pd.read_csv(finished_project / "reports/predictions" / name, index_col="id").loc[shuffled.index]
        assert (shuffled["label"] != original["label"]).any()
        assert shuffled["prediction"].equals(original["prediction"])
        np.testing.assert_allclose(shuffled["confidence"], original["confidence"], atol=2e-6)


def test_a_new_seed_costs_only_its_own_fits_and_repeats_exactly_with_two_workers(project):
    set_params({"enable.ablation": False})
    run("ablation")
    before = weights()
    set_params({"seeds": [0, 1]})
    with training_steps() as steps:
        run_through("evaluate")
    assert {seed for seed, _ in steps} == {1}
    after = weights()
    assert before.items() < after.items()
    assert all(after[name.replace("seed-0", "seed-1")] != value for name, value in before.items())

    folders = (layout.MODELS, layout.ENVIRONMENTS, layout.REPORTS)
    one_worker = [hashes(folder) for folder in folders]
    shutil.rmtree(layout.work_folder())
    set_params({"run.workers": 2})
    with training_steps() as steps:
        run_through("evaluate")
    assert len(steps) == 2 * (REFERENCE_STEPS + 20), "workers train all but two lone jobs: a reference and a trial"
    assert [hashes(folder) for folder in folders] == one_worker
