"""`causalshift check`."""

import argparse
from typing import Any

from causalshift.cli.flags import add_labels, add_tests
from causalshift.config.base import naming_keys
from causalshift.config.data import Columns, DataOptions
from causalshift.errors import CausalShiftError
from causalshift.project.init import named_paths


def add(commands: Any) -> None:
    check = commands.add_parser("check", help="show what is in a data set and what is wrong with it")
    check.add_argument("path", metavar="PATH")
    check.add_argument("--root", metavar="DIR", help="the folder that a manifest's paths start from (data.root)")
    check.add_argument("--levels", nargs="+", metavar="NAME", help="what each level of folders is (data.levels)")
    check.add_argument(
        "--column", action="append", default=[], metavar="ROLE=NAME", help="such as label=diagnosis (data.columns)"
    )
    check.add_argument("--holdout", nargs="+", metavar="DOMAIN", help="check this split too (data.holdout)")
    add_labels(check)
    add_tests(check)
    check.add_argument(
        "--kind", metavar="KIND", help="images, text or embeddings; default: told from the data (data.kind)"
    )
    check.set_defaults(run=_check)


def _check(arguments: argparse.Namespace) -> int:
    from causalshift.cli.checking import run_check
    from causalshift.inputs.kinds.registry import recognise

    columns = dict(pair.partition("=")[::2] for pair in arguments.column)
    if not all(columns.values()) or not set(columns) <= set(Columns.model_fields):
        raise CausalShiftError(f"--column takes ROLE=NAME, where ROLE is one of {', '.join(Columns.model_fields)}.")
    given = {name: getattr(arguments, name) for name in ("root", "levels", "holdout", "labels")}
    given["tests"] = named_paths(arguments.test)
    with naming_keys("data"):
        options = DataOptions.model_validate({"source": arguments.path, "columns": columns, **given})
    return run_check(options.model_copy(update={"kind": arguments.kind or recognise(options).name}))
