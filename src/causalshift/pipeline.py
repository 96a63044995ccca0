"""What each stage of dvc.yaml runs. Imports wait until they are needed, since a stage may only hand its work over."""

import atexit
import gc
import importlib
import os
import sys
from functools import cache
from typing import TYPE_CHECKING

from causalshift.execution.interrupts import interruptible

if TYPE_CHECKING:
    from causalshift.config.params import Params
    from causalshift.execution.runtime import Runtime

# Set by `causalshift repro`, which prints the results itself once DVC has had its last word.
SUMMARY_FOLLOWS = "CAUSALSHIFT_SUMMARY_FOLLOWS"


def run_stage(name: str) -> None:
    """Run one stage in the project that is the current folder."""
    if status := interruptible(lambda: _run_anywhere(name)):
        sys.exit(status)


def _run_anywhere(name: str) -> None:
    from causalshift.execution.forking import hand_over

    if not (os.environ.get("DVC_STAGE") == name and hand_over(name)):
        run_here(name)


def run_here(name: str) -> None:
    from causalshift.errors import plain_errors

    collect_seldom()
    with plain_errors():
        _run(name)
        if name == "report" and not os.environ.get(SUMMARY_FOLLOWS):
            print_summary()


def _run(name: str) -> None:
    from filelock import FileLock

    from causalshift.config.params import load_params
    from causalshift.execution.cache import discard_damaged
    from causalshift.execution.memory import keep_freed_memory
    from causalshift.stages import layout
    from causalshift.stages.runtime import project_runtime, with_hardware
    from causalshift.stages.table import STAGES

    stage = STAGES[name]
    keep_freed_memory()
    params = load_params()
    runtime = project_runtime(params)
    layout.FINGERPRINTS.parent.mkdir(exist_ok=True)
    # When only DVC was killed, its stage lives on, and the next run has to wait for it.
    with FileLock(layout.FINGERPRINTS.parent / ".lock"):
        if params.plugins:
            from causalshift.objectives.registry import load_plugins

            load_plugins(params.plugins)
        if stage.trains:
            discard_damaged(runtime.folder)
            runtime = with_hardware(params, runtime)
        if name not in ("validate", "prepare", "bias", "choice"):
            from causalshift.stages.columns import check_columns

            check_columns(params)
            if stage.trains and not layout.ESTIMATED.exists():
                _estimate(params, runtime)
        given = params if name == "validate" else stage.given(params)
        importlib.import_module(f"causalshift.stages.{stage.module}").run(given, runtime, *stage.arguments)


@cache
def collect_seldom() -> None:
    """Python's collector would spend a third of a stage's start, and a second at its end, on what torch imports."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _estimate(params: "Params", runtime: "Runtime") -> None:
    from causalshift.methods.estimate import announce
    from causalshift.stages import layout
    from causalshift.stages.artifacts.examples import load_studies
    from causalshift.stages.options import method_of

    announce([method_of(params, name) for name in params.methods], load_studies(), params.seeds, runtime)
    layout.ESTIMATED.touch()


def print_summary() -> None:
    """The verdict, on one screen, and where the rest is."""
    from causalshift.stages import layout
    from causalshift.words import IN_FULL

    summary = layout.REPORTS / "summary.txt"
    screen = summary.read_text(encoding="utf-8").partition(f"\n{IN_FULL}\n")[0]
    text = f"\n{screen}\nEvery method, the reasons and other commands: {summary}\n"
    text += f"Report: {(layout.REPORTS / 'index.html').resolve()}\n"
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))
    sys.stdout.flush()
