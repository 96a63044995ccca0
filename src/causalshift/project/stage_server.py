"""One process that imports torch for all the stages of a `causalshift repro`, and forks for each."""

import importlib
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ruamel.yaml import YAMLError

from causalshift.config.yaml import load_yaml
from causalshift.execution.forking import ADDRESS, serve
from causalshift.execution.interrupts import interruptible, interrupts_held
from causalshift.pipeline import collect_seldom, run_here
from causalshift.project.init import template
from causalshift.stages.table import STAGES
from causalshift.training.process import set_up

# What stages import only when they have work to do. Most of them then do.
LATE_IMPORTS = ("sklearn.decomposition", "sklearn.metrics")


def as_shipped() -> list[str]:
    """The stages whose command and script the user has not changed. A fork would skip such a change."""
    names = []
    with suppress(OSError, YAMLError, LookupError, TypeError, AttributeError):  # DVC will say what is wrong
        entries = load_yaml(Path("dvc.yaml"))["stages"]
        for name in (name for name in STAGES if name in entries):
            script, entry = f"stages/{name}.py", entries[name]
            same_command = entry.get("cmd") == f"python {script}" and "wdir" not in entry
            if same_command and Path(script).read_bytes() == (template() / script).read_bytes():
                names.append(name)
    return names


@contextmanager
def stage_server(environment: dict[str, str]) -> Iterator[dict[str, str]]:
    """The environment in which stages hand their work to the server. Where there can be none, each runs by itself."""
    with ExitStack() as stack:
        if sys.platform == "linux":
            with suppress(OSError):  # such as a temporary folder whose path is too long for a socket
                environment = environment | {ADDRESS: _start(environment, stack)}
        yield environment


def _start(environment: dict[str, str], stack: ExitStack) -> str:
    address = f"{stack.enter_context(tempfile.TemporaryDirectory())}/stages"  # only this user can reach it
    watched, held = socket.socketpair()
    with socket.socket(socket.AF_UNIX) as listener, watched:
        stack.enter_context(held)
        listener.bind(address)
        listener.listen()
        given = listener.fileno(), watched.fileno()
        # With -P, a file in the project cannot stand in for a library.
        command = [sys.executable, "-P", "-m", __name__, *map(str, given), *as_shipped()]
        with interrupts_held():
            stack.enter_context(subprocess.Popen(command, env=environment, pass_fds=given))
            stack.callback(held.close)  # before the server is waited for
    return address


def _prepare(name: str) -> bool:
    """Import what the stage needs. Where forking is unsafe the server ends, and each stage runs by itself."""
    try:
        from causalshift.execution.pool import can_fork

        if not can_fork("cpu"):
            sys.exit()
        importlib.import_module(f"causalshift.stages.{STAGES[name].module}")
        if STAGES[name].trains:
            set_up(plugins=())  # each fork loads its own
            for module in LATE_IMPORTS:
                importlib.import_module(module)
    except OSError:  # torch makes folders as it loads. The stage meets the full disk too, and says so
        sys.exit()
    return True


def main() -> None:
    listener, owner = (socket.socket(fileno=int(number)) for number in sys.argv[1:3])
    collect_seldom()
    if name := serve(listener, owner, lambda name: name in sys.argv[3:] and _prepare(name)):
        # As DVC and Python would have set them for the stage's script.
        os.environ.setdefault("DVC_ROOT", str(Path.cwd()))
        os.environ["DVC_STAGE"] = name
        sys.path.insert(0, str(Path.cwd() / "stages"))
        sys.exit(interruptible(lambda: run_here(name)))


if __name__ == "__main__":
    main()
