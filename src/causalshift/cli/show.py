"""`causalshift show`."""

import argparse
from typing import Any


def add(commands: Any) -> None:
    show = commands.add_parser("show", help="a short `dvc exp show`: each method's result in each experiment")
    show.add_argument("figure", nargs="?", choices=("worst_group", "accuracy", "score"), default="worst_group")
    show.set_defaults(run=_show)


def _show(arguments: argparse.Namespace) -> None:
    from causalshift.cli.terminal import show, table_text
    from causalshift.project.experiments import experiments

    table, changes = experiments(arguments.figure)
    show(f"{arguments.figure}, in percent\n{table_text(table)}")
    for name, settings in changes.items():
        if settings:
            show(f"{name}: {', '.join(f'{key}={value}' for key, value in settings.items())}")
