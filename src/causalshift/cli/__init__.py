"""The `causalshift` command. Imports wait until Ctrl-C and a full disk are seen to."""

import argparse
import sys
from collections.abc import Sequence

from causalshift.execution.interrupts import interruptible


def main(argv: Sequence[str] | None = None) -> int:
    return interruptible(lambda: _run(list(sys.argv[1:] if argv is None else argv)))


def _run(arguments: list[str]) -> int | None:
    from causalshift.errors import plain_errors

    with plain_errors():
        if arguments[:1] == ["repro"] and arguments[1:] not in (["-h"], ["--help"]):
            from causalshift.project.repro import repro

            return repro(arguments[1:])
        parsed = _parser().parse_args(arguments)
        return parsed.run(parsed)


def _parser() -> argparse.ArgumentParser:
    from importlib.metadata import version

    from causalshift.cli import audit, check, clean, discover, evaluate, export, init, monitor, predict, show

    parser = argparse.ArgumentParser(
        prog="causalshift", description="Find a model's shortcuts, and the method that survives an unseen domain."
    )
    parser.add_argument("--version", action="version", version=f"causalshift {version('causalshift')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    for command in (audit, init, check, export, predict, evaluate, monitor, show, discover, clean):
        command.add(commands)  # each sets `run`, which takes the parsed arguments and may return an exit status
    about = commands.add_parser("repro", help="run `dvc repro` with this environment on PATH")
    about.add_argument("-S", "--set", action="append", metavar="KEY=VALUE", help="change a key of params.yaml first")
    about.add_argument("arguments", nargs="*", metavar="DVC_ARG", help="passed on to `dvc repro`")
    return parser
