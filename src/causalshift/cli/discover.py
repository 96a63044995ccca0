"""The discover command. Arguments, destinations and inputs are checked before torch is imported."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from causalshift.cli.flags import path_flag
from causalshift.config.data import Hints
from causalshift.discovery.options import L1, MOST_COLUMNS, MOST_RESAMPLES, RESAMPLES, THRESHOLDS
from causalshift.errors import CausalShiftError
from causalshift.files import check_output


def add(subparsers: Any) -> None:
    about = "learn a directed acyclic graph from a table of numbers"
    parser = subparsers.add_parser("discover", help=about, description=f"{about.capitalize()}, with NOTEARS.")
    parser.add_argument(
        "table", metavar="TABLE", type=path_flag, help="a CSV, TSV, Excel or Parquet file: a column a variable"
    )
    parser.set_defaults(run=_discover)

    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="F", type=path_flag, required=True, help="the CSV file to write: source, target, weight")
    add("--picture", metavar="F", type=path_flag, help="draw the graph in this PNG or SVG file")
    add("--known", metavar="F", type=path_flag, help="print the SHD against this list of edges, and the empty graph's")
    resamples = _between(int, 0, MOST_RESAMPLES)
    about = f"add each edge's frequency in N resamples; default: none, or {RESAMPLES} with --scale-free"
    add("--bootstrap", metavar="N", type=resamples, help=about)
    add("--frequencies", metavar="F", type=path_flag, help="write every edge of any resample to this CSV file")
    add("--force", action="store_true", help="write over earlier output")

    add = parser.add_argument_group("model").add_argument
    add("--model", choices=tuple(MOST_COLUMNS), default="linear", help="default: linear")
    about = "for columns in different units: no unit matters, and directions that the data cannot tell are marked"
    add("--scale-free", action="store_true", help=about)
    add(
        "--scale",
        choices=("raw", "standardise"),
        help="raw (default) lets the columns' units decide directions; standardise makes directions unreliable",
    )
    add(
        "--forbid",
        metavar=("SOURCE", "TARGET"),
        nargs=2,
        action="append",
        default=[],
        help="rule an edge out; '*' is every column",
    )
    add("--forbid-file", metavar="F", type=path_flag, help="rule out the edges in this list")
    size = _between(float, 0, math.inf)
    add("--threshold", metavar="W", type=size, help=f"keep edges of a larger weight; default: {_each(THRESHOLDS)}")
    add("--l1", metavar="X", type=_between(float, 0, 1000), help=f"the sparsity penalty; default: {_each(L1)}")
    add(
        "--seed", metavar="N", type=_between(int, 0, 2**32 - 1), default=0, help="of searches and resamples; default: 0"
    )

    add = parser.add_argument_group("reading the table").add_argument
    add("--columns", metavar="NAME", nargs="+", action="extend", default=[], help="use only these columns")
    add("--drop", metavar="NAME", nargs="+", action="extend", default=[], help="leave these columns out")
    add("--skip-incomplete", action="store_true", help="leave out rows that lack a value")
    add("--decimal", choices=("point", "comma"), help="default: told from the cells")
    add("--encoding", metavar="NAME", help="such as cp1251; default: UTF-8, UTF-16 or Windows-1252")


def _each(defaults: dict[str, float]) -> str:
    return ", ".join(f"{value} for {model}" for model, value in defaults.items())


def _between(kind: type[int] | type[float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least:,} and {most:,}")
        return kind(text)

    return number


def _discover(args: argparse.Namespace) -> None:
    if args.scale_free and (args.model != "linear" or args.scale or args.l1 is not None):
        raise CausalShiftError("--scale-free is a linear model of its own. Leave out --model, --scale and --l1.")
    args.bootstrap = RESAMPLES * args.scale_free if args.bootstrap is None else args.bootstrap
    if args.frequencies and not args.bootstrap:
        raise CausalShiftError("--frequencies needs resamples. Add --bootstrap 100, say.")
    if args.picture and args.picture.suffix.lower() not in (".png", ".svg"):
        raise CausalShiftError(f"--picture {args.picture} must end in .png or .svg.")
    try:
        Hints(encoding=args.encoding)
    except ValueError as error:
        raise CausalShiftError(f"--encoding takes one such as utf-8 or cp1252, not {args.encoding!r}.") from error
    _check_outputs(args)

    from causalshift.cli.discovering import run

    run(args)


def _check_outputs(args: argparse.Namespace) -> None:

    inputs = [path for path in (args.table, args.known, args.forbid_file) if path]
    taken: dict[Path, str] = {}
    for flag, path in (("--out", args.out), ("--frequencies", args.frequencies), ("--picture", args.picture)):
        if path is None:
            continue
        if flag != "--picture" and path.suffix.lower() in (".png", ".svg", ".xlsx", ".parquet", ".json", ".tsv", ".gz"):
            raise CausalShiftError(f"{flag} writes CSV, so name it {path.with_suffix('.csv')}.")
        check_output(path, flag, args.force, inputs)
        if taken.setdefault(path.resolve(), flag) != flag:
            raise CausalShiftError(f"{taken[path.resolve()]} and {flag} both name {path}.")
