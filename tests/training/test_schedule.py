import pytest
from tiny_projects import Killed, make_project, run, run_through, set_params, training_steps, weights

from causalshift.training.schedule import one_cycle


def test_the_rate_rises_for_three_steps_of_twenty_and_then_falls():
    rates = [one_cycle(step, 20) for step in range(20)]
    assert rates[:4] == pytest.approx([1 / 6, 1 / 2, 5 / 6, 33 / 34]) and rates[-1] == pytest.approx(1 / 34)


def test_the_schedule_changes_a_fit_and_survives_an_interruption(tmp_path, monkeypatch):
    off = {f"compare.{name}.enabled": False for name in ("irm", "groupdro", "eiil")}
    monkeypatch.chdir(make_project(tmp_path, off | {"enable.environments": False, "train.select": "last"}))
    run_through("environments")
    run("compare")
    constant = weights("models/compare")
    set_params({"train.schedule": "one_cycle"})
    run("compare")
    unbroken = weights("models/compare")
    monkeypatch.setenv("CAUSALSHIFT_WORK", str(tmp_path / "other"))
    with training_steps(kill_after=12), pytest.raises(Killed):
        run("compare")
    with training_steps() as steps:
        run("compare")
    assert len(steps) == 10 and weights("models/compare") == unbroken != constant
