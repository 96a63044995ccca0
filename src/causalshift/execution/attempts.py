"""One job's outcome, and the message for those that failed. A Slurm job starts here, so this imports no torch."""

import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from causalshift.errors import CausalShiftError, machine_fault

MOST_NAMED = 20


@dataclass(frozen=True)
class Failure:
    """What a job gives in place of a result.

    `trace` is the traceback of an exception that was not meant for users. `of_machine` marks a cause, such as a full
    disk, that would stop any other job there.
    """

    cause: str
    trace: str | None = None
    log: Path | None = None
    of_machine: bool = False


def attempt(function: Callable[..., Any], job: tuple[Any, ...]) -> Any:
    """The job's result, or a Failure. SystemExit passes: it is what Lightning makes of Ctrl-C and SIGTERM."""
    try:
        return function(*job)
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Failure:
    if message := machine_fault(error):
        return Failure(message, of_machine=True)
    if isinstance(error, CausalShiftError):
        return Failure(str(error))
    return Failure(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def attempt_on_node(call: bytes, setup: bytes, import_path: Sequence[str]) -> Any:
    """What a Slurm job runs. All comes pickled, since it may need the import path, and the call the plugins."""
    # submitit ignores SIGTERM, and a cancelled job would train on until Slurm's SIGKILL.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.path[:] = import_path
    outcome = attempt(_unpack_and_call, (call, setup))
    if isinstance(outcome, Failure):
        print(outcome.trace or outcome.cause, file=sys.stderr, flush=True)
    return outcome


def _unpack_and_call(call: bytes, setup: bytes) -> Any:
    if prepare := cloudpickle.loads(setup):
        prepare()
    function, job = cloudpickle.loads(call)
    return function(*job)


def describe_failures(failed: Sequence[tuple[str, Failure]], total: int, title: str) -> str:
    """Each cause once, with the names and logs of the jobs that it stopped."""
    by_cause: dict[str, list[str]] = {}
    for name, failure in failed[:MOST_NAMED]:
        by_cause.setdefault(failure.cause, []).append(
            f"  Failed: {name}" + (f". Log: {failure.log}" if failure.log else "")
        )
    lines = [line for cause, names in by_cause.items() for line in (cause, *names)]
    if len(failed) > MOST_NAMED:
        lines.append(f"The other {len(failed) - MOST_NAMED:,} are named above.")
    if total > 1:
        lines.append(
            f"{title}: {len(failed):,} of {total:,} jobs failed. Finished fits are kept, and the next run trains only "
            "the rest."
        )
    return "\n".join(lines)
