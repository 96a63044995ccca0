"""Stages that run in forks of one process."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from tiny_slurm import wait_until

from causalshift.execution.forking import ADDRESS
from causalshift.project import stage_server as module
from causalshift.project.init import template
from causalshift.project.stage_server import as_shipped, stage_server
from causalshift.stages.table import STAGES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

# The real server, with stages that import nothing and do as the file `wanted` says.
SERVER = """
import os, signal, sys, time
from pathlib import Path
from causalshift.project import stage_server

def run(name):
    Path("job.part").write_text(f"{os.getpid()} {os.getppid()} {os.environ['DVC_STAGE']}")
    try:
        Path("job.part").rename("job")
        exec(Path("wanted").read_text())
    except KeyboardInterrupt:
        time.sleep(0.3)
        Path("tidied").touch()
        raise

signal.signal(signal.SIGINT, signal.default_int_handler)  # tests that were started with & inherit its being ignored
stage_server._prepare, stage_server.run_here = lambda name: True, run
stage_server.main()
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copytree(template() / "stages", tmp_path / "project/stages")
    shutil.copy(template() / "dvc.yaml", tmp_path / "project")
    monkeypatch.chdir(tmp_path / "project")


@pytest.fixture
def served(tmp_path, monkeypatch):
    (tmp_path / "light_server.py").write_text(SERVER)
    monkeypatch.setattr(module, "__name__", "light_server")

    @contextmanager
    def served(wanted):
        Path("wanted").write_text(wanted)
        paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
        with stage_server(os.environ | {"PYTHONPATH": paths}) as environment:
            yield environment

    return served


def client(environment, name="dag", **how):
    words = [sys.executable, Path(f"stages/{name}.py").resolve()]
    return subprocess.Popen(words, env={"DVC_STAGE": name} | environment, stderr=subprocess.PIPE, text=True, **how)


def ended(process):
    errors = process.communicate(timeout=60)[1]
    return process.returncode, errors


def job():
    """Its process and the server's, once it has begun."""
    wait_until(Path("job").exists)
    return [int(number) for number in Path("job").read_text().split()[:2]]


def test_each_stage_has_a_fork_of_one_server_which_ends_with_the_run(served):
    seen = []
    with served("assert not hasattr(sys, 'mark'); sys.mark = True") as environment:
        for name in ("dag", "report"):
            assert ended(client(environment, name)) == (0, "")
            seen.append(Path("job").read_text().split())
    (first, server, name), (second, same, other) = seen
    assert (name, other) == ("dag", "report") and first != second and server == same
    assert not Path(f"/proc/{server}").exists() and not Path(environment[ADDRESS]).parent.exists()


def test_a_stage_that_fails_or_is_killed_fails_for_dvc_and_the_next_still_runs(served):
    with served("sys.exit(3)") as environment:
        assert ended(client(environment)) == (3, "")
        Path("wanted").write_text("os.kill(os.getpid(), signal.SIGKILL)")
        assert ended(client(environment)) == (137, "Error: the stage dag was killed, perhaps for want of memory.\n")
        Path("wanted").write_text("")
        assert ended(client(environment)) == (0, "")


def test_ctrl_c_lets_the_stage_tidy_up_before_dvc_goes_on(served):
    with served("time.sleep(60)") as environment:
        process = client(environment)
        theirs = job()
        time.sleep(0.3)
        for each in (process.pid, *theirs):  # as a terminal does
            os.kill(each, signal.SIGINT)
        assert ended(process) == (130, "")
        assert Path("tidied").exists()


def test_killing_the_stage_that_dvc_started_stops_its_work(served):
    with served("time.sleep(30); Path('went-on').touch()") as environment:
        process = client(environment)
        job()
        process.kill()
        ended(process)
    assert not Path("went-on").exists()


@pytest.mark.parametrize("reason", ["another project", "the user's own stage", "an edited script", "no server"])
def test_a_stage_runs_by_itself_where_a_fork_would_be_wrong(served, reason, tmp_path):
    if reason == "an edited script":
        Path("stages/dag.py").write_text(f"import os\n{Path('stages/dag.py').read_text()}")
    with served("") as environment:
        changes = {"the user's own stage": {"DVC_STAGE": "mine"}, "no server": {ADDRESS: str(tmp_path / "gone")}}
        folder = tmp_path if reason == "another project" else None
        code, errors = ended(client(environment | changes.get(reason, {}), cwd=folder))
    assert code == 1 and "params.yaml" in errors
    assert not Path("job").exists()


def test_a_changed_command_is_not_served():
    assert as_shipped() == list(STAGES)
    text = Path("dvc.yaml").read_text().replace("cmd: python stages/dag.py", "cmd: nice python stages/dag.py")
    Path("dvc.yaml").write_text(text.replace("cmd: python stages/cam.py", "cmd: python stages/cam.py\n    wdir: other"))
    assert set(STAGES) - set(as_shipped()) == {"dag", "cam"}
    for damaged in ("stages: [", "", "stages: {dag: 3}"):
        Path("dvc.yaml").write_text(damaged)
        assert as_shipped() == []


def test_a_temporary_folder_too_deep_for_a_socket_costs_only_the_server(tmp_path, monkeypatch):
    (deep := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(deep))
    with stage_server({"A": "b"}) as environment:
        assert environment == {"A": "b"}
