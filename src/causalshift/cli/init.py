"""`causalshift init`."""

import argparse
import json
import shlex
from pathlib import Path
from typing import Any

from causalshift.cli.flags import add_reading, add_tests, reading_keys
from causalshift.project import init as project


def add(commands: Any) -> None:
    init = commands.add_parser("init", help="make a DVC project in a folder")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument(
        "--preset",
        metavar="NAME",
        help=f"{', '.join(project.PRESETS)} (default: digits; with --data, the one for its kind)",
    )
    init.add_argument("--data", metavar="PATH", help="a folder, table or array, or a local copy of the preset's data")
    add_reading(init)
    add_tests(init)
    init.add_argument(
        "--deployment", metavar="PATH", help="unlabelled data from where the model is used (data.deployment)"
    )
    init.add_argument(
        "-S", "--set", action="append", default=[], metavar="KEY=VALUE", help="change a key of params.yaml"
    )
    init.set_defaults(run=_init)


def _init(arguments: argparse.Namespace) -> None:
    keys = reading_keys(arguments)
    labels = keys.pop("labels", None)
    keys |= {"root": project.absolute(keys["root"], "--root")} if "root" in keys else {}
    keys |= {"deployment": project.absolute(arguments.deployment, "--deployment")} if arguments.deployment else {}
    # JSON is YAML, and keeps any name a string.
    settings = [f"data.{key}={json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]
    project.init(arguments.folder, arguments.preset, arguments.data, settings + arguments.set, arguments.test, labels)
    print(
        f"Made a project. Read its params.yaml, then:\n  cd {shlex.quote(str(arguments.folder))}\n  causalshift repro"
    )
