import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import save_file

from causalshift.errors import CausalShiftError, plain_errors
from causalshift.execution.attempts import attempt

FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
VALUES = np.random.default_rng(0).random(100_000)


def fail(error, cause=None):
    raise error from cause


@pytest.mark.parametrize(
    "write",
    [
        lambda path: np.save(path, VALUES),
        lambda path: torch.save(torch.from_numpy(VALUES), path),
        lambda path: save_file({"values": VALUES}, path),
        lambda path: pd.DataFrame({"values": VALUES}).to_parquet(path),
    ],
)
def test_each_librarys_failed_write_is_one_message(tmp_path, monkeypatch, write):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # a late import would leave its .pyc cut short
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(SystemExit, match=r"^Error: .* disk.*run the command again"), plain_errors():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
        try:
            write(tmp_path / "file")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    "errors",
    [
        (shutil.Error([("a", "b", str(FULL))]),),
        (Exception("No space left on device (os error 28)"),),
        (RuntimeError("The export failed."), FULL),
        (CausalShiftError("Cannot download it. Check the network."), FULL),
    ],
)
def test_a_full_disk_is_found_under_other_exceptions_in_commands_and_jobs(errors):
    with pytest.raises(SystemExit, match="the disk is full"), plain_errors():
        fail(*errors)
    failure = attempt(fail, errors)
    assert failure.of_machine and not failure.trace


def test_a_message_that_quotes_the_users_data_is_kept():
    with pytest.raises(SystemExit, match="has one example"), plain_errors():
        fail(CausalShiftError("The class 'No space left on device' has one example."))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_output_that_is_sent_to_a_full_disk_is_one_message():
    program = "from causalshift.errors import plain_errors\nwith plain_errors(): print('a result')"
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-c", program], stdout=full, stderr=subprocess.PIPE, check=False)
    assert (
        done.returncode == 1 and done.stderr.startswith(b"Error: the disk is full.") and done.stderr.count(b"\n") == 1
    )
