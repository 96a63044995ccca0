"""The discover command. Arguments, destinations and inputs are checked before torch is imported."""

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from causalshift.discovery.options import L1, MOST_COLUMNS, MOST_RESAMPLES, THRESHOLDS
from causalshift.errors import CausalShiftError


def add_discover(subparsers: Any) -> None:
    """The command sets `run`, which takes the parsed arguments."""
    about = "learn a directed acyclic graph from a table of numbers"
    parser = subparsers.add_parser("discover", help=about, description=f"{about.capitalize()}, with NOTEARS.")
    parser.add_argument("table", metavar="TABLE", type=_path, help="a CSV, TSV or Parquet file: a column a variable")
    parser.set_defaults(run=_discover)

    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="F", type=_path, required=True, help="the CSV file to write: source, target, weight")
    add("--picture", metavar="F", type=_path, help="draw the graph in this PNG or SVG file")
    add("--known", metavar="F", type=_path, help="print the SHD against this list of edges, and the empty graph's")
    resamples = _between(int, 0, MOST_RESAMPLES)
    add("--bootstrap", metavar="N", type=resamples, default=0, help="add each edge's frequency in N resamples")
    add("--frequencies", metavar="F", type=_path, help="write every edge of any resample to this CSV file")
    add("--force", action="store_true", help="write over earlier output")

    add = parser.add_argument_group("model").add_argument
    add("--model", choices=tuple(MOST_COLUMNS), default="linear", help="default: linear")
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
    add("--forbid-file", metavar="F", type=_path, help="rule out the edges in this list")
    size = _between(float, 0, math.inf)
    add("--threshold", metavar="W", type=size, help=f"keep edges of a larger weight; default: {_each(THRESHOLDS)}")
    add("--l1", metavar="X", type=_between(float, 0, 1000), help=f"the sparsity penalty; default: {_each(L1)}")
    add("--seed", metavar="N", type=_between(int, 0, 2**32 - 1), default=0, help="of the MLP and resamples; default: 0")

    add = parser.add_argument_group("reading the table").add_argument
    add("--columns", metavar="NAME", nargs="+", action="extend", default=[], help="use only these columns")
    add("--drop", metavar="NAME", nargs="+", action="extend", default=[], help="leave these columns out")
    add("--skip-incomplete", action="store_true", help="leave out rows that lack a value")
    add("--decimal", choices=("point", "comma"), help="default: told from the cells")


def _each(defaults: dict[str, float]) -> str:
    return ", ".join(f"{value} for {model}" for model, value in defaults.items())


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _between(kind: type[int] | type[float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least:,} and {most:,}")
        return kind(text)

    return number


def _discover(args: argparse.Namespace) -> None:
    if args.frequencies and not args.bootstrap:
        raise CausalShiftError("--frequencies needs resamples. Add --bootstrap 100, say.")
    if args.picture and args.picture.suffix.lower() not in (".png", ".svg"):
        raise CausalShiftError(f"--picture {args.picture} must end in .png or .svg.")
    _check_outputs(args)

    from causalshift.discovery.run import run

    run(args)


def _check_outputs(args: argparse.Namespace) -> None:
    """--force is for earlier output, so not even it lets a slip of the hand replace an input."""
    from causalshift.files import check_parents

    inputs = [path for path in (args.table, args.known, args.forbid_file) if path and path.exists()]
    taken: dict[Path, str] = {}
    for flag, path in (("--out", args.out), ("--frequencies", args.frequencies), ("--picture", args.picture)):
        if path is None:
            continue
        if flag != "--picture" and path.suffix.lower() in (".png", ".svg", ".xlsx", ".parquet", ".json", ".tsv", ".gz"):
            raise CausalShiftError(f"{flag} writes CSV, so name it {path.with_suffix('.csv')}.")
        check_parents(path)
        if path.exists() and not path.is_file():
            raise CausalShiftError(f"{flag} {path} is a {'folder' if path.is_dir() else 'device'}. Name a file.")
        if path.exists() and any(map(path.samefile, inputs)):
            raise CausalShiftError(f"{flag} {path} is one of the files that this command reads. Name another.")
        if os.path.lexists(path) and not args.force:
            raise CausalShiftError(f"{path} already exists. Name another file, or add --force.")
        if taken.setdefault(path.resolve(), flag) != flag:
            raise CausalShiftError(f"{taken[path.resolve()]} and {flag} both name {path}.")
