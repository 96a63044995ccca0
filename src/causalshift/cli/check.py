"""`causalshift check`."""

import argparse
from typing import Any

from causalshift.cli.flags import add_reading, add_tests, data_of
from causalshift.project.init import named_paths


def add(commands: Any) -> None:
    check = commands.add_parser("check", help="show what is in a data set and what is wrong with it")
    check.add_argument("path", metavar="PATH")
    add_reading(check)
    check.add_argument("--holdout", nargs="+", metavar="DOMAIN", help="check this split too (data.holdout)")
    add_tests(check)
    check.set_defaults(run=_check)


def _check(arguments: argparse.Namespace) -> int:
    from causalshift.cli.checking import run_check

    return run_check(data_of(arguments, holdout=arguments.holdout, tests=named_paths(arguments.test)))
