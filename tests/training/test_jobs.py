"""The `run` section, and jobs on this machine."""

import multiprocessing
import os
import re
from pathlib import Path

import pytest
import torch
from tiny_jobs import act, calls

from causalshift.config.base import naming_keys
from causalshift.config.run import RunOptions
from causalshift.errors import CausalShiftError
from causalshift.execution import pool, slurm
from causalshift.execution.jobs import check_executor, run_jobs
from causalshift.execution.runtime import Runtime


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def on(**run):
    return Runtime(Path(".causalshift"), RunOptions(**{"device": "cpu", **run}))


def failure(function, jobs, **run):
    with pytest.raises(CausalShiftError) as stopped:
        run_jobs(function, jobs, on(**run), "acts", [job[0] for job in jobs])
    return str(stopped.value)


def with_gpus(monkeypatch, count):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize("workers", [1, 2])
def test_failed_jobs_are_named_the_others_finish_and_only_the_failed_run_again(workers):
    jobs = [("refuse",), ("crash",), ("a",), ("b",)]
    message = failure(act, jobs, workers=workers)
    assert message.startswith("This job refuses.\n  Failed: refuse\nValueError: a bug\n  Failed: crash. Log: ")
    assert "acts: 2 of 4 jobs failed" in message
    assert 'raise ValueError("a bug")' in Path(re.search(r"Log: (.*)", message)[1]).read_text()
    Path("mended").touch()
    assert run_jobs(act, jobs, on(workers=workers), "acts") == ["REFUSE", "CRASH", "A", "B"]
    assert calls() == ["a", "b", "crash", "crash", "refuse", "refuse"]


def test_a_killed_worker_costs_only_its_own_job():
    message = failure(act, [("die",), ("die",), ("a",), ("b",), ("c",)], workers=2)
    assert message.startswith("A training process was killed, perhaps for want of memory")
    assert message.count("Failed: die") == 2 and "2 of 5" in message
    assert calls() == ["a", "b", "c", "die", "die"]


def test_a_full_disk_stops_every_worker_at_once():
    assert failure(act, [("hang",), ("fill",), ("a",)], workers=2).startswith("the disk is full")
    assert "a" not in calls() and not multiprocessing.active_children()


def test_a_job_without_a_name_goes_by_its_number():
    with pytest.raises(CausalShiftError, match="Failed: acts, job 2"):
        run_jobs(divmod, [(1, 1), (1, 0)], on(workers=1), "acts")


def test_jobs_leave_the_callers_threads_and_random_state_alone():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(2)
    try:
        assert run_jobs(lambda: (torch.manual_seed(7), torch.get_num_threads())[1], [()], on(), "acts") == [1]
        assert torch.get_num_threads() == 2 and torch.equal(torch.get_rng_state(), state)
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize(("ranks", "workers"), [(1, 6), (2, 3), (4, 1), (8, 1)])
def test_each_rank_gets_a_core(monkeypatch, ranks, workers):
    monkeypatch.setattr(pool, "cpu_count", lambda: 6)
    assert pool.worker_count(RunOptions(device="cpu", ranks=ranks)) == workers


@pytest.mark.parametrize(
    ("visible", "run", "shares"),
    [
        (None, {}, ["0", "1", "2", "3"]),
        (None, {"ranks": 2}, ["0,1", "2,3"]),
        (None, {"ranks": 3}, ["0,1,2"]),
        ("7,5,GPU-a,2", {"workers": 5}, ["7", "5", "GPU-a", "2", "7"]),
        (None, {"device": "cpu", "workers": 1}, [None]),
    ],
)
def test_gpus_are_dealt_out_to_the_workers(monkeypatch, visible, run, shares):
    with_gpus(monkeypatch, 4)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    options = RunOptions(**run)
    assert [pool.worker_gpus(options, worker) for worker in range(pool.worker_count(options))] == shares


def test_a_spawned_worker_sees_only_its_gpu(monkeypatch):
    with_gpus(monkeypatch, 2)
    assert run_jobs(os.getenv, [("CUDA_VISIBLE_DEVICES",)] * 2, on(device="auto"), "acts") == ["0", "1"]


@pytest.mark.parametrize("gpus_here", [0, 1])
def test_under_slurm_the_device_follows_the_settings(monkeypatch, gpus_here):
    with_gpus(monkeypatch, gpus_here)
    here = "cuda" if gpus_here else "cpu"
    assert RunOptions(slurm={"gpus": 1}).device_type() == here
    assert RunOptions(executor="slurm").device_type() == "cpu"
    for run in (RunOptions(executor="slurm", slurm={"gpus": 1}), RunOptions(executor="slurm", device="cuda")):
        assert (run.device_type(), run.in_process().device_type()) == ("cuda", here)


def test_slurm_is_asked_for_a_cpu_and_a_gpu_for_each_rank():
    def asked(**run):
        return slurm.requests(RunOptions(executor="slurm", **run))

    assert asked(ranks=2) == {"time": "240", "cpus-per-task": "2"}
    many = asked(ranks=2, slurm={"gpus": 1, "cpus": 8, "memory_gb": 1.5, "options": {"nice": 0, "requeue": False}})
    assert many == {"time": "240", "mem": "1536M", "cpus-per-task": "8", "gres": "gpu:2", "nice": "0"}
    assert asked(device="cuda", slurm={"options": {"gres": "gpu:a100:1"}})["gres"] == "gpu:a100:1"


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ({"partition": "a\ntouch x"}, "run.slurm.partition: this must be one line"),
        ({"options": {"comment": "a\rb"}}, "one line"),
        ({"options": {"qos=a\n": "b"}}, "not the long name"),
        ({"options": {"time": 5}}, "set run.slurm.minutes instead"),
        ({"options": {"out": "x"}}, "out cannot be set"),
        ({"minute": 5}, "Did you mean 'minutes'"),
        ({"gpus": 1}, "device is cpu"),
    ],
)
def test_bad_slurm_options_are_refused_by_name(section, problem):
    with pytest.raises(CausalShiftError, match=problem), naming_keys("run"):
        RunOptions(executor="slurm", device="cpu", slurm=section)


def test_missing_slurm_or_gpus_are_refused_before_training(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CausalShiftError, match="sbatch is not on PATH"):
        check_executor(on(executor="slurm"))
    with_gpus(monkeypatch, 0)
    with pytest.raises(CausalShiftError, match="torch finds no GPU"):
        check_executor(on(device="cuda"))
    with_gpus(monkeypatch, 1)
    with pytest.raises(CausalShiftError, match=r"run\.ranks is 2"):
        check_executor(on(device="auto", ranks=2))


@pytest.mark.parametrize(
    ("state", "log", "cause"),
    [
        ("TIMEOUT", "", "time limit, 240 min"),
        (None, "slurmstepd-a: error: *** JOB 3 ON a CANCELLED AT 10:00:00 DUE TO TIME LIMIT ***", "time limit"),
        ("OUT_OF_MEMORY", "", "more memory"),
        ("NODE_FAIL", None, "NODE_FAIL"),
        ("FAILED", None, "Every node must see"),
        ("FAILED", "first\npython: No such file or directory\n", "log ends: python: No such file"),
    ],
)
def test_why_a_slurm_job_left_no_result(state, log, cause):
    assert cause in slurm.cause_of_end(state, log, on())
