"""The `causalshift` command."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import get_args

from causalshift.cli.discover import add_discover
from causalshift.cli.shipping import add_commands
from causalshift.config.base import naming_keys
from causalshift.config.data import DIGITS, PACS, Columns, DataOptions, Kind
from causalshift.errors import CausalShiftError, plain_errors
from causalshift.project import init as project


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        with plain_errors():
            if arguments[:1] == ["repro"] and arguments[1:] not in (["-h"], ["--help"]):
                return project.repro(arguments[1:])
            parsed = _parser().parse_args(arguments)
            return parsed.run(parsed) or 0
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="causalshift", description="Find a model's shortcuts, and the method that survives an unseen domain."
    )
    parser.add_argument("--version", action="version", version=f"causalshift {version('causalshift')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    init = commands.add_parser("init", help="make a DVC project in a folder")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument(
        "--preset", metavar="NAME", help=f"{', '.join(project.PRESETS)} (default: digits; photos or text with --data)"
    )
    init.add_argument("--data", metavar="PATH", help="a folder or table, or a local copy of the preset's data")
    init.add_argument("--test", action="append", default=[], metavar="NAME=PATH", help="a test set (data.tests)")
    init.add_argument(
        "-S", "--set", action="append", default=[], metavar="KEY=VALUE", help="change a key of params.yaml"
    )
    init.set_defaults(run=_init)

    repro = commands.add_parser("repro", help="run `dvc repro` with this environment on PATH")
    repro.add_argument("arguments", nargs="*", metavar="DVC_ARG", help="passed on to `dvc repro`")

    check = commands.add_parser("check", help="show what is in a data set and what is wrong with it")
    check.add_argument("path", metavar="PATH")
    check.add_argument("--root", metavar="DIR", help="the folder that a manifest's paths start from (data.root)")
    check.add_argument("--levels", nargs="+", metavar="NAME", help="what each level of folders is (data.levels)")
    check.add_argument(
        "--column", action="append", default=[], metavar="ROLE=NAME", help="such as label=diagnosis (data.columns)"
    )
    check.add_argument("--holdout", nargs="+", metavar="DOMAIN", help="check this split too (data.holdout)")
    check.add_argument("--test", action="append", default=[], metavar="NAME=PATH", help="a test set (data.tests)")
    check.add_argument("--kind", choices=get_args(Kind), help="default: told from the data's header (data.kind)")
    check.set_defaults(run=_check)

    add_commands(commands)
    add_discover(commands)

    clean = commands.add_parser("clean", help="remove working files that the present results do not use")
    clean.add_argument("--all", action="store_true", help="remove those in use too; tracked outputs stay")
    clean.set_defaults(run=_clean)
    return parser


def _init(arguments: argparse.Namespace) -> None:
    project.init(arguments.folder, arguments.preset, arguments.data, arguments.set, arguments.test)
    print(
        f"Made a project. Read its params.yaml, then:\n  cd {shlex.quote(str(arguments.folder))}\n  causalshift repro"
    )


def _check(arguments: argparse.Namespace) -> int:
    from causalshift.cli.check import run_check
    from causalshift.data.readers.recognition import recognise

    columns = dict(pair.partition("=")[::2] for pair in arguments.column)
    if not all(columns.values()) or not set(columns) <= set(Columns.model_fields):
        raise CausalShiftError(f"--column takes ROLE=NAME, where ROLE is one of {', '.join(Columns.model_fields)}.")
    given = {name: getattr(arguments, name) for name in ("root", "levels", "holdout")}
    given["tests"] = project.named_paths(arguments.test)
    built_in = arguments.path in (DIGITS, PACS)
    given["kind"] = arguments.kind or (
        "images" if built_in else recognise(Path(arguments.path).expanduser(), Columns(**columns))
    )
    with naming_keys("data"):
        options = DataOptions.model_validate({"source": arguments.path, "columns": columns, **given})
    return run_check(options)


def _clean(arguments: argparse.Namespace) -> None:
    print(f"Freed {project.clean(arguments.all) / 1e6:,.1f} MB. `dvc gc -w` clears old versions from the DVC cache.")
