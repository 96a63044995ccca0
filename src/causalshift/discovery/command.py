"""The discover command. Arguments, destinations and inputs are checked before torch is imported."""

import argparse
from pathlib import Path
from typing import Any


def add_discover(subparsers: Any) -> None:
    """The command sets `run`, which takes the parsed arguments."""
    about = "learn a directed acyclic graph from a table of numbers"
    parser = subparsers.add_parser("discover", help=about, description=f"{about.capitalize()}, with NOTEARS.")
    parser.add_argument("table", metavar="TABLE", type=_path, help="a CSV, TSV or Parquet file: a column a variable")
    parser.add_argument("--out", metavar="F", type=_path, required=True, help="the CSV file of edges to write")


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()
