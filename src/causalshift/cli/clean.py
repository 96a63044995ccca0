"""`causalshift clean`."""

import argparse
from typing import Any

from causalshift.project.clean import clean


def add(commands: Any) -> None:
    parser = commands.add_parser("clean", help="remove working files that the present results do not use")
    parser.add_argument("--all", action="store_true", help="remove those in use too; tracked outputs stay")
    parser.set_defaults(run=_clean)


def _clean(arguments: argparse.Namespace) -> None:
    print(f"Freed {clean(arguments.all) / 1e6:,.1f} MB. `dvc gc -w` clears old versions from the DVC cache.")
