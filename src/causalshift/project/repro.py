"""Run DVC in a project."""

import argparse
import os
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from causalshift.config.params import load_params
from causalshift.errors import notice
from causalshift.execution.interrupts import INTERRUPTED, interrupts_held, on_interrupt
from causalshift.files import write_text
from causalshift.pipeline import SUMMARY_FOLLOWS, print_summary
from causalshift.project.dvc_files import mend_dvc_files
from causalshift.project.settings import change_params
from causalshift.project.stage_server import stage_server


def repro(arguments: Sequence[str]) -> int:
    """`dvc repro`, with this environment's `python` first on PATH. Each -S KEY=VALUE is written to params.yaml."""
    load_params()
    if sys.platform == "win32":
        notice("Windows is not supported: locks, interrupted runs and long paths are untested there. Use WSL.")
    parser = argparse.ArgumentParser(prog="causalshift repro", add_help=False, allow_abbrev=False)
    parser.add_argument("-S", "--set", action="append", default=[], metavar="KEY=VALUE")
    own, arguments = parser.parse_known_args(arguments)
    if own.set:
        change_params(own.set)
    first = [str(Path(sys.executable).parent), sysconfig.get_path("scripts")]
    environment = os.environ | {"PATH": os.pathsep.join([*first, os.environ.get("PATH", os.defpath)])}
    in_git = any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents))
    if not in_git and not Path(".dvc/config.local").exists():
        notice("This folder is not a git repository, so DVC runs without one. `dvc exp` and `metrics diff` need git.")
        write_text(Path(".dvc/config.local"), "[core]\n    no_scm = true\n")
    whole = set(arguments) <= {"-f", "--force", "-q", "--quiet", "--no-run-cache", "--pull"}
    with stage_server(environment | ({SUMMARY_FOLLOWS: "1"} if whole else {})) as environment:
        mend_dvc_files()
        status = _run_dvc(["repro", *arguments], environment)
    if whole and status == 0:
        print_summary()
    return status


def _run_dvc(arguments: Sequence[str], environment: dict[str, str]) -> int:
    """Ctrl-C reaches DVC and its stage too. They are waited for, and what they leave is mended."""
    presses: list[int] = []
    command = [sys.executable, "-m", "causalshift.project.dvc_command", *arguments]
    with on_interrupt(lambda number, _frame: presses.append(number)):
        with interrupts_held():
            started = subprocess.Popen(command, env=environment)
        with started as run:
            status = run.wait()
        mend_dvc_files(after_failure=status != 0)
    return INTERRUPTED if presses else status
