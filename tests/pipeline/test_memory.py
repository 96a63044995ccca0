import platform

import numpy as np
import psutil
import pytest

from causalshift.config.run import RunOptions
from causalshift.execution.jobs import run_jobs
from causalshift.execution.memory import keep_freed_memory
from causalshift.execution.runtime import Runtime

SIZE = 2**27


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is set")
def test_a_worker_keeps_freed_memory_within_a_job_and_not_between_jobs(tmp_path):
    def job():
        before = psutil.Process().memory_info().rss
        np.ones(SIZE, np.uint8)
        return psutil.Process().memory_info().rss - before

    runtime = Runtime(tmp_path, RunOptions(workers=2, device="cpu"), setup=keep_freed_memory)
    # The first job of each worker may find free memory that came with the fork.
    assert min(run_jobs(job, [()] * 4, runtime, "memory")[2:]) > SIZE / 2
