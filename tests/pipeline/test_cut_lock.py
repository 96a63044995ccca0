"""DVC's own files, cut short as Ctrl-C, a kill or a full disk leaves them. The stages are shell commands."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from dvc.repo import Repo
from dvc.utils.serialize import dumps_yaml, load_yaml

from causalshift.project.dvc_files import AS_FOUND, IN_USE, LAST_WHOLE, LOCK, mend_dvc_files

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a shell and process groups")

STAGES = {name: {"cmd": f"echo {name} | tee -a ran > {name}", "outs": [name]} for name in ("a", "b", "mine")}
STAGES["b"] |= {"deps": ["a"], "params": ["seeds"]}
STAGES["mine"] |= {"deps": ["b"]}
REPRO = """
import signal, sys
from causalshift.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main(["repro", *sys.argv[1:]]))
"""


@pytest.fixture
def whole(tmp_path, monkeypatch):
    """The bytes of dvc.lock, in a project that has been run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    Path("params.yaml").write_text("seeds: [0]\ndata: {source: digits}\n")
    Path("dvc.yaml").write_text(dumps_yaml({"stages": STAGES}))
    with Repo.init(no_scm=True) as repo:
        repo.reproduce()
    return LOCK.read_bytes()


def repro(*words):
    command = [sys.executable, "-c", REPRO, *words]
    return subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=120, check=False)


def test_wherever_it_is_cut_every_stage_comes_back(whole):
    mend_dvc_files()
    expected = load_yaml(LOCK)
    for end in range(0, len(whole) - 1, 23):
        LOCK.write_bytes(whole[:end])
        mend_dvc_files(after_failure=whole[:end].endswith(b"\n"))
        assert load_yaml(LOCK) == expected and AS_FOUND.read_bytes() == whole[:end]


def test_stages_that_finished_since_the_copy_keep_their_new_entries(whole):
    mend_dvc_files()
    newer = whole.replace(b"echo a", b"echo A")
    LOCK.write_bytes(newer[:-30])
    mend_dvc_files()
    assert LOCK.read_bytes() == newer


def test_a_sound_lock_a_merge_conflict_and_a_later_format_are_left_alone(whole):
    mend_dvc_files()
    conflict = whole + b"<<<<<<< HEAD\n    size: 1\n=======\n    size: 2\n>>>>>>> other\n"
    for text in (whole + b"# Mine.\n", whole[: whole.index(b"  mine:")], conflict, whole.replace(b"2.0", b"9.0")):
        LOCK.write_bytes(text)
        mend_dvc_files()
        assert LOCK.read_bytes() == text


def test_repro_goes_on_with_no_copy_to_mend_from_and_runs_nothing_again(whole):
    LOCK.write_bytes(whole[: whole.index(b"params.yaml") + 3])
    IN_USE.write_text("")
    done = repro("dvc.yaml")
    assert done.returncode == 0 and "dvc.lock was cut short" in done.stderr, done.stderr
    assert Path("ran").read_text().split() == list(STAGES)
    assert LOCK.read_bytes() == LAST_WHOLE.read_bytes() == whole


def test_ctrl_c_waits_for_dvc_and_leaves_a_whole_lock(whole):
    last = {"cmd": "printf 'schema' > dvc.lock; kill -INT 0"}
    Path("dvc.yaml").write_text(dumps_yaml({"stages": STAGES | {"last": last}}))
    done = repro("last")
    assert done.returncode == 128 + signal.SIGINT and "Traceback" not in done.stderr, done.stderr
    assert LOCK.read_bytes() == whole
