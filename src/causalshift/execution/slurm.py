"""Jobs as Slurm job arrays. submitit writes the script and carries the calls and their results.

States come from squeue, because submitit asks only sacct, and waits for ever for a killed job on a cluster that keeps
no accounts. Each call of `run_as_arrays` has a new private folder, whose name is also that of its jobs.
"""

import math
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
from filelock import FileLock, Timeout

from causalshift.config.run import RunOptions
from causalshift.errors import CausalShiftError
from causalshift.execution.attempts import Failure, attempt_on_node
from causalshift.execution.runtime import Runtime
from causalshift.keys import digest, sealed

if TYPE_CHECKING:
    from submitit import Job

COMMANDS = ("sbatch", "srun", "squeue", "scancel", "scontrol")
ENDED = ("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT")
# The queue is read after a tenth of the time waited so far, within these bounds in seconds.
POLL = (0.5, 30)
# How long a network file system may take to show a result, and Slurm to end a cancelled job.
PATIENCE = 90

_INSIDE = "CAUSALSHIFT_SLURM_JOB"
_ONE_THREAD = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# Lies in a run's folder for as long as its jobs may be in the queue.
_QUEUED = "queued"


def inside_job() -> bool:
    """Whether this process is one of the jobs. It must not wait for others that queue behind it."""
    return _INSIDE in os.environ


def requests(run: RunOptions) -> dict[str, str | bool]:
    """One job's sbatch options. The ranks of a fit are processes of one task, each with a CPU and any GPU."""
    slurm = run.slurm
    asked = {
        "partition": slurm.partition,
        "account": slurm.account,
        "time": str(slurm.minutes),
        "mem": slurm.memory_gb and f"{math.ceil(slurm.memory_gb * 1024)}M",
        "cpus-per-task": str(max(slurm.cpus, run.ranks)),
        "gres": run.device_type() == "cuda" and f"gpu:{max(slurm.gpus, run.ranks)}",
        **slurm.options,
    }
    return {name: value if value is True else str(value) for name, value in asked.items() if value}


def check(runtime: Runtime) -> None:
    """Refuse a machine without Slurm, and options that the cluster would not accept. Nothing is submitted."""
    if missing := [name for name in COMMANDS if not shutil.which(name)]:
        raise CausalShiftError(
            f"params.yaml: run.executor is slurm, and {missing[0]} is not on PATH. Run this on a cluster's login node, "
            "or set run.executor to local."
        )
    folder = str(_runs(runtime))
    if "%" in folder or "\\" in folder or not folder.isprintable():
        raise CausalShiftError(
            f"Slurm cannot write logs under {folder!r}: it reads % and \\ as patterns, and needs a path of one line. "
            "Move the project, or set CAUSALSHIFT_WORK to another shared folder."
        )
    words = [f"--{name}" if value is True else f"--{name}={value}" for name, value in requests(runtime.run).items()]
    try:
        _ask("sbatch", "--test-only", "--nodes=1", *words, "--wrap=true")
    except CausalShiftError as error:
        raise CausalShiftError(f"Slurm would not take a job with the options under run.slurm. {error}") from error


def run_as_arrays(
    function: Callable[..., Any],
    jobs: Sequence[tuple[Any, ...]],
    runtime: Runtime,
    show: Callable[[str], object],
) -> Generator[tuple[int, Any], None, None]:
    """Yield each job's number and outcome as it ends. Closing the iterator early cancels the jobs."""
    check(runtime)
    stop_abandoned(runtime)
    size = min(runtime.run.slurm.array_size, _largest_array())
    with _new_run(runtime) as folder:
        # One array at a time, so that `at_once` and the cluster's limit on queued jobs hold for all of them together.
        for start in range(0, len(jobs), size):
            calls = [cloudpickle.dumps((function, job)) for job in jobs[start : start + size]]
            yield from _follow(dict(enumerate(_submit(calls, runtime, folder), start)), runtime, folder, show)
    # NFS remembers that a fit's folder was missing, until the folder above it is read again.
    for kind in runtime.folder.iterdir():
        with suppress(OSError):
            list(kind.iterdir())


def stop_abandoned(runtime: Runtime) -> None:
    """Cancel the jobs of this project whose submitter is gone, and wait for their end.

    Some cluster file systems lock only within a node, so a lock would not keep them from a new job for the same fit.
    """
    for marker in _runs(runtime).glob(f"{_project()}-*/{_QUEUED}") if shutil.which("scancel") else ():
        folder = marker.parent
        with suppress(Timeout), FileLock(folder / "lock", timeout=0):
            if count := _unfinished(folder):
                runtime.notify(
                    f"Cancelling Slurm jobs that an earlier run left behind: {count:,}. Their checkpoints are kept."
                )
                _cancel(folder)
            deadline = time.monotonic() + PATIENCE
            while count and _unfinished(folder):
                if time.monotonic() > deadline:
                    raise CausalShiftError(f"The Slurm jobs named {folder.name} are still ending. Try again later.")
                time.sleep(POLL[0])
            _forget(folder)


def cause_of_end(state: str | None, log: str | None, runtime: Runtime) -> str:
    """Why a job left no result, from its last state and its log. Either may be missing."""
    if state == "TIMEOUT" or "DUE TO TIME LIMIT" in (log or ""):
        return (
            f"Slurm stopped the job at its time limit, {runtime.run.slurm.minutes} min. Raise run.slurm.minutes, or "
            "run the command again: a fit goes on from its last checkpoint."
        )
    if state == "OUT_OF_MEMORY" or re.search(r"oom[-_]kill|exceeded (job )?memory limit", log or "", re.IGNORECASE):
        return "Slurm killed the job for using more memory than it asked for. Raise run.slurm.memory_gb."
    if state == "CANCELLED":
        return "The job was cancelled."
    if state in ("BOOT_FAIL", "DEADLINE", "NODE_FAIL", "PREEMPTED"):
        return f"Slurm ended the job as {state}."
    if log is None:
        return f"The job wrote no log. Every node must see the project and {runtime.folder.absolute()}."
    last = log.strip().rpartition("\n")[2]
    if re.search(r"\bKilled\b", last):
        return "The job was killed, perhaps for want of memory. Raise run.slurm.memory_gb."
    return "The job ended without a result." + (f" Its log ends: {last[-300:]}" if last else "")


def _runs(runtime: Runtime) -> Path:
    return runtime.folder.absolute() / "slurm"


def _project() -> str:
    """Projects can share a work folder."""
    return f"causalshift-{digest(str(Path.cwd()))[:8]}"


@contextmanager
def _new_run(runtime: Runtime) -> Iterator[Path]:
    """A folder that is new and closed to other users, so any pickle in it is this run's own."""
    folder = _runs(runtime) / f"{_project()}-{sealed(secrets.token_hex(12))}"
    folder.mkdir(mode=0o700, parents=True)
    with FileLock(folder / "lock"):
        (folder / _QUEUED).touch()
        try:
            yield folder
        except BaseException:
            # By name, since Ctrl-C may come before sbatch has answered. The next run sees to it that they have ended.
            try:
                _cancel(folder)
            except CausalShiftError as error:
                runtime.notify(
                    f"Jobs may be left in the queue; cancel them with `scancel --name={folder.name}`. {error}"
                )
            raise
        _forget(folder)


def _forget(folder: Path) -> None:
    """Keep the scripts and the logs."""
    for file in (*folder.glob("*.pkl*"), folder / _QUEUED):
        file.unlink(missing_ok=True)


def _submit(calls: Sequence[bytes], runtime: Runtime, folder: Path) -> list["Job[Any]"]:
    import submitit
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    variables = (_INSIDE, *_ONE_THREAD)
    setup = cloudpickle.dumps(runtime.setup)
    executor = submitit.SlurmExecutor(folder)
    executor.update_parameters(
        job_name=folder.name,
        array_parallelism=runtime.run.slurm.at_once,
        stderr_to_stdout=True,
        wckey=None,
        # Under srun, submitit would end the job 90 s before its limit, and srun would not pass on its CPUs.
        use_srun=False,
        setup=[f"export {name}=1" for name in variables],
        # submitit quotes the values, but sbatch drops a single backslash even between quotes.
        additional_parameters={
            name: value.replace("\\", "\\\\") if isinstance(value, str) else value
            for name, value in requests(runtime.run).items()
        },
    )
    try:
        with _plain_environment():
            return executor.map_array(attempt_on_node, calls, [setup] * len(calls), [sys.path] * len(calls))
    except (FailedJobError, FailedSubmissionError) as error:
        raise CausalShiftError(
            f"Slurm refused the jobs: {error}\nIf it limits the jobs in your queue, lower run.slurm.array_size."
        ) from error


def _follow(
    waiting: dict[int, "Job[Any]"], runtime: Runtime, folder: Path, show: Callable[[str], object]
) -> Iterator[tuple[int, Any]]:
    began, silent = time.monotonic(), False
    overdue: dict[int, float] = {}
    while waiting:
        time.sleep(min(max((time.monotonic() - began) / 10, POLL[0]), POLL[1]))
        # The queue is read before the folder: a job that had ended by then has written all that it will.
        try:
            queue, silent = _queue(folder), False
        except CausalShiftError as error:
            if not silent:
                runtime.notify(f"Slurm does not answer. Its jobs go on, and so does the wait for them. {error}")
            queue, silent = {}, True
        files = set(folder.iterdir())
        for number, job in list(waiting.items()):
            state, log = queue.get(job.job_id, (None,))[0], job.paths.stdout
            if job.paths.result_pickle in files:
                outcome = _result(job)
            elif silent or state not in (None, "PREEMPTED", *ENDED):
                overdue.pop(number, None)
                continue
            # A result may be on its way, and a preempted job may be queued again.
            elif state in (None, "PREEMPTED", "COMPLETED") and (
                time.monotonic() < overdue.setdefault(number, time.monotonic() + PATIENCE)
            ):
                continue
            else:
                text = log.read_text(encoding="utf-8", errors="replace") if log in files else None
                outcome = Failure(cause_of_end(state, text, runtime))
            del waiting[number]
            yield number, replace(outcome, log=log) if isinstance(outcome, Failure) and log in files else outcome
        show(_summary([queue[job.job_id] for job in waiting.values() if job.job_id in queue]))


def _result(job: "Job[Any]") -> Any:
    """`job.result()` would ask sacct. The file holds ("success", the result) or ("error", a traceback)."""
    status, content = cloudpickle.loads(job.paths.result_pickle.read_bytes())
    return content if status == "success" else Failure(content.strip().rpartition("\n")[2])


def _summary(states: Sequence[tuple[str, str]]) -> str:
    counts = Counter(f"pending ({reason})" if state == "PENDING" else state.lower() for state, reason in states)
    return ", ".join(f"{count} {state}" for state, count in counts.most_common())


def _queue(folder: Path) -> dict[str, tuple[str, str]]:
    """The state of each of a run's jobs, and the reason for it. Slurm forgets a job some minutes after its end."""
    lines = _ask("squeue", *_jobs_of(folder), "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r")
    return {job: (state, reason) for job, state, reason in re.findall(r"^(\S+?)\|(\w+)\|(.*)$", lines, re.MULTILINE)}


def _unfinished(folder: Path) -> int:
    return sum(state not in ("PREEMPTED", *ENDED) for state, _ in _queue(folder).values())


def _cancel(folder: Path) -> None:
    _ask("scancel", *_jobs_of(folder))


def _jobs_of(folder: Path) -> tuple[str, str]:
    return f"--name={folder.name}", f"--user={os.getuid()}"


def _largest_array() -> int:
    limits = re.findall(r"(?:^MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", _ask("scontrol", "show", "config"), re.M)
    return max(min(map(int, limits), default=1001), 1)


def _ask(*words: str) -> str:
    with _plain_environment():
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise CausalShiftError(f"{words[0]} says: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout


@contextmanager
def _plain_environment() -> Iterator[None]:
    """Hide the allocation that this process may run in, and defaults that would override options or filter the queue.

    submitit's `clean_env` would also hide SLURM_CONF, which says where the cluster is.
    """
    slurms = ("SLURM_", "SLURMD_", "SBATCH_", "SQUEUE_", "SCANCEL_", "SUBMITIT_")
    names = [name for name in os.environ if name.startswith(slurms) and not name.startswith("SLURM_CONF")]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)
