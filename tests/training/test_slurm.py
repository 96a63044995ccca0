"""Job arrays on a real Slurm."""

import multiprocessing
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from tiny_jobs import act, calls, surroundings
from tiny_projects import hashes, refusal, run, set_params, training_steps
from tiny_slurm import MAX_ARRAY_SIZE, ask, queued, running_slurm, wait_until

from causalshift.config.params import Params
from causalshift.config.run import RunOptions
from causalshift.errors import CausalShiftError
from causalshift.execution.jobs import check_executor, run_jobs
from causalshift.execution.runtime import Runtime
from causalshift.stages import layout
from causalshift.stages.runtime import project_runtime, with_hardware
from causalshift.training.precision import has_fast_bfloat16

pytestmark = pytest.mark.xdist_group("tiny")

FUSSY = """
from pathlib import Path
from causalshift import Objective, register_objective

@register_objective("fussy")
class Fussy(Objective):
    def forward(self, step):
        if step.progress > 0.6 and Path("broken").exists():
            raise RuntimeError("not today")
        return step.losses.square().mean()
"""


@pytest.fixture(scope="module")
def cluster():
    with running_slurm() as configuration:
        yield configuration


@pytest.fixture(autouse=True)
def on_the_cluster(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(cluster))
    (tmp_path / "it's a #folder").mkdir()
    monkeypatch.chdir(tmp_path / "it's a #folder")


def on(ranks=1, **slurm):
    return Runtime(layout.work_folder(), RunOptions(executor="slurm", ranks=ranks, slurm=slurm))


def in_runs(pattern):
    return list(layout.work_folder().glob(f"slurm/*/{pattern}"))


def test_a_failed_fit_is_named_only_it_runs_again_and_the_weights_are_the_local_ones(project):
    Path("fussy.py").write_text(FUSSY)
    set_params({"plugins": ["fussy.py"], "compare": {"erm": {"objective": "erm"}, "mine": {"objective": "fussy"}}})
    shutil.rmtree(layout.work_folder())
    run("compare")
    local = hashes("models/compare")
    shutil.rmtree(layout.work_folder())

    set_params({"run.executor": "slurm"})
    Path("broken").touch()
    with training_steps() as steps:
        message = refusal("compare")
        assert message.startswith("Error: RuntimeError: not today\n  Failed: ") and "1 of 2 jobs failed" in message
        assert "fussy.py" in Path(re.search(r"Log: (.*)", message)[1]).read_text()
        assert len(in_runs("*_log.out")) == 2
        Path("broken").unlink()
        run("compare")
    assert len(in_runs("*_log.out")) == 3 and not steps
    assert hashes("models/compare") == local


def test_options_arrive_as_text_and_many_jobs_take_several_arrays(monkeypatch):
    text = """it's "a" $(touch ran) `touch ran`; a\\b # --hold"""
    # As in a submitter that is itself a job, of a user with defaults of their own.
    for name, value in {"SLURM_ARRAY_JOB_ID": "999", "SBATCH_JOB_NAME": "mine", "OMP_NUM_THREADS": "4"}.items():
        monkeypatch.setenv(name, value)
    asked = on(2, partition="tiny", minutes=7, memory_gb=1, at_once=2, options={"comment": text})
    seen = run_jobs(surroundings, [()] * (MAX_ARRAY_SIZE + 1), asked, "looks")
    assert [each.get("SLURM_ARRAY_TASK_ID") for each in seen] == [*map(str, range(MAX_ARRAY_SIZE)), None]
    assert {each["OMP_NUM_THREADS"] for each in seen} == {"1"}
    job = ask("scontrol", "show", "job", seen[0]["SLURM_JOB_ID"])
    for setting in (f"Comment={text}", "TimeLimit=00:07:00", "CPUs/Task=2", "MinMemoryNode=1G", "ArrayTaskThrottle=2"):
        assert setting in job
    assert not Path("ran").exists() and not in_runs("*.pkl")
    assert in_runs("*.sh")[0].parent.stat().st_mode & 0o077 == 0


def test_jobs_that_are_killed_are_named_with_the_cause():
    with pytest.raises(CausalShiftError) as stopped:
        run_jobs(
            act, [("hog",), ("die",), ("refuse",), ("a",)], on(memory_gb=0.25), "acts", ["hog", "die", "refuse", "a"]
        )
    message = str(stopped.value)
    assert re.search(r"more memory than it asked for.*\n  Failed: hog\. Log: ", message)
    assert re.search(r"was killed, perhaps.*\n  Failed: die\. Log: ", message)
    assert "This job refuses.\n  Failed: refuse. Log: " in message and "3 of 4" in message


def test_what_slurm_would_refuse_is_refused_before_training(monkeypatch):
    with pytest.raises(CausalShiftError, match="invalid partition specified: nowhere"):
        check_executor(on(partition="nowhere"))
    monkeypatch.setenv("CAUSALSHIFT_WORK", "100%jobs")
    with pytest.raises(CausalShiftError, match="cannot write logs"):
        check_executor(on())


@pytest.fixture
def submitter():
    """Another process, waiting for one job that runs and one that is queued."""

    def submit():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        run_jobs(act, [("hang",), ("hang-too",)], on(at_once=1), "acts")

    process = multiprocessing.get_context("fork").Process(target=submit)
    process.start()
    try:
        wait_until(calls)
        yield process
    finally:
        process.kill()
        process.join()


def test_ctrl_c_cancels_the_array(submitter):
    os.kill(submitter.pid, signal.SIGINT)
    submitter.join()
    wait_until(lambda: not queued())
    assert calls() == ["hang"]


def test_the_next_run_cancels_a_killed_submitters_jobs_but_not_a_living_ones(submitter):
    check_executor(on())
    assert len(queued()) == 2
    submitter.kill()
    submitter.join()
    check_executor(Runtime(layout.work_folder(), RunOptions(device="cpu")))
    assert not queued() and not in_runs("*.pkl")
    assert not (layout.work_folder() / "acts" / "hang").exists()


def test_a_node_is_asked_once_a_run_whether_it_has_bfloat16():
    params = Params.model_validate({"backbone": {"name": "convnet"}, "run": {"executor": "slurm"}})
    for _ in range(2):
        assert with_hardware(params, project_runtime(params)).fast_bfloat16 == has_fast_bfloat16("cpu")
    assert len(in_runs("*_log.out")) == 1
