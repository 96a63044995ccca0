from pathlib import Path

import pytest
from tiny_projects import Killed, hashes, run, run_through, set_params, training_steps

from causalshift.cli import main
from causalshift.files import write_text
from causalshift.stages import layout
from causalshift.stages.artifacts.models import read_method

pytestmark = [pytest.mark.xdist_group("tiny"), pytest.mark.usefixtures("project")]


def test_it_removes_old_fits_and_keeps_those_in_use(capsys):
    old = layout.work_folder() / "fits" / read_method("erm").fits[0].record()["key"]
    set_params({"compare.erm.train.l2": 0.1})
    with training_steps(kill_after=12), pytest.raises(Killed):
        run("compare")
    set_params({"compare.erm.train.l2": 0.2})
    run("compare")
    notes = layout.work_folder() / "fits" / "notes.txt"
    notes.write_text("mine")
    models = hashes(layout.MODELS)
    assert old.is_dir()

    assert main(["clean"]) == 0
    assert capsys.readouterr().out.startswith("Freed ")
    assert not old.exists()
    assert not list(layout.work_folder().rglob("*.checkpoint"))
    assert notes.read_text() == "mine"
    with training_steps() as steps:
        run_through("compare")
    assert not steps
    assert hashes(layout.MODELS) == models


def test_after_all_is_removed_a_stage_goes_on_from_the_tracked_model_before_it():
    models = hashes(layout.MODELS)
    assert main(["clean", "--all"]) == 0
    assert not list(layout.work_folder().glob("*/*"))
    assert hashes(layout.MODELS) == models
    with training_steps() as steps:
        run("counterfactual")
    assert steps == [(0, step) for step in range(5, 20)]
    assert hashes(layout.MODELS) == models


def test_outside_a_project_it_removes_nothing():
    Path("params.yaml").unlink()
    work = hashes(layout.work_folder())
    with pytest.raises(SystemExit, match=r"There is no params\.yaml here"):
        main(["clean", "--all"])
    assert hashes(layout.work_folder()) == work


def test_a_users_files_stay_however_much_they_look_like_ours():
    digits, key = "507f1f77bcf86cd799439011", read_method("erm").fits[0].record()["key"]
    names = [f"scans/{digits}.png", f"fits/{digits}.png", f"fits/{digits}/fit.json", f"logs/{digits}12345678.log"]
    mine = [layout.work_folder() / name for name in (*names, f"notes/{key}", f"fits/{key}.txt", f"fits/old-{key}/a")]
    for file in mine:
        write_text(file, "mine")
    assert main(["clean", "--all"]) == 0
    assert {file for file in layout.work_folder().rglob("*") if file.is_file()} == set(mine)
