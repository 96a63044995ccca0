"""Flags that several commands share."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from causalshift.config.base import naming_keys
from causalshift.config.data import AUDIT_ONLY, ONLY_CLASSES, Columns, DataOptions, Hints, Task
from causalshift.errors import CausalShiftError
from causalshift.files import check_output

if TYPE_CHECKING:
    from causalshift.shipping.inputs import Reading

# The exit status of a model that fails a gate, and of a gate that could not test. Bad input gives 1, a wrong flag 2.
GATE_FAILED, GATE_UNTESTED = 3, 4


def with_export(subparsers: Any, name: str, about: str) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(name, help=about, description=f"{about.capitalize()}.")
    parser.add_argument("folder", metavar="DIR", type=path_flag, help="a folder that `causalshift export` wrote")
    return parser


def add_shared(parser: argparse.ArgumentParser, force: bool = True) -> None:
    about = "a table's name for a column"
    parser.add_argument("--column", metavar="ROLE=NAME", type=_column, action="append", default=[], help=about)
    parser.add_argument("--root", metavar="FOLDER", help="where a manifest's paths start; default: its own folder")
    add_hints(parser)
    parser.add_argument("--skip-unreadable", action="store_true", help="go on without unreadable images or lines")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    if force:
        parser.add_argument("--force", action="store_true", help="write over earlier output")


def path_flag(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _column(text: str) -> tuple[str, str]:
    role, _, name = text.partition("=")
    if role not in Columns.model_fields or not name:
        raise argparse.ArgumentTypeError(f"write ROLE=NAME, where ROLE is one of {', '.join(Columns.model_fields)}")
    return role, name


def reading_of(args: argparse.Namespace) -> "Reading":
    from causalshift.config.data import IGNORED_LEVEL
    from causalshift.shipping.inputs import Reading

    levels = tuple(level for given in args.levels for level in given.split(","))
    named = [level.casefold() for level in levels if level != IGNORED_LEVEL]
    if len(set(named)) < len(named):
        raise CausalShiftError("--levels names a level twice.")
    with naming_keys("data"):
        hints = Hints.model_validate({key: getattr(args, key) for key in Hints.model_fields}).hints
    return Reading(dict(args.column), args.root, levels, args.labels, hints)


def add_hints(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--encoding", metavar="NAME", help="of a text file, such as cp1251; default: UTF-8, UTF-16 or Windows-1252")
    add("--name-pattern", metavar="PATTERN", help="for labels in images' names, such as '{label}_{#}'")
    add("--path-pattern", metavar="PATTERN", help="for paths built from columns, such as '{patient}/{slide}.png'")
    add("--threshold", metavar="SCORE", type=float, help="for labels that are scores: class 1 from this value up")
    add("--positive", metavar="LABEL", help="for several labels in a cell: the one to tell from the rest")


def add_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", metavar="TABLE", help="the table that labels a folder of images, or the table or .npy of embeddings"
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    """For commands that read any data set, with no project or export to say how."""
    parser.add_argument("--root", metavar="DIR", help="the folder that a manifest's paths start from (data.root)")
    parser.add_argument("--levels", nargs="+", metavar="NAME", help="what each level of folders is (data.levels)")
    parser.add_argument(
        "--column", action="append", default=[], metavar="ROLE=NAME", help="such as label=diagnosis (data.columns)"
    )
    parser.add_argument("--unused", nargs="+", metavar="NAME", help="a table's columns that are no input (data.unused)")
    parser.add_argument("--kind", help="images, text, embeddings or table; default: told from the data (data.kind)")
    about = "what the labels are; only an audit takes numbers or several labels (default: classes, or a question)"
    parser.add_argument("--task", choices=get_args(Task), help=about)
    add_labels(parser)
    add_hints(parser)


def reading_keys(args: argparse.Namespace) -> dict[str, Any]:
    """The keys under `data` that the flags of `add_reading` set."""
    columns = dict(pair.partition("=")[::2] for pair in args.column)
    if not all(columns.values()) or not set(columns) <= set(Columns.model_fields):
        raise CausalShiftError(f"--column takes ROLE=NAME, where ROLE is one of {', '.join(Columns.model_fields)}.")
    if args.task in AUDIT_ONLY and "targets" not in args:
        raise CausalShiftError(ONLY_CLASSES)
    names = ("kind", "task", "root", "levels", "labels", "unused", *Hints.model_fields)
    given = {name: getattr(args, name) for name in names}
    return {key: value for key, value in (given | {"columns": columns or None}).items() if value is not None}


def reading_flags(args: argparse.Namespace) -> list[str]:
    """Those flags again, for another command."""
    keys, words = reading_keys(args), []
    for role, name in keys.pop("columns", {}).items():
        words += ["--column", f"{role}={name}"]
    for key, value in keys.items():
        words += [f"--{key.replace('_', '-')}", *(value if isinstance(value, list) else [str(value)])]
    return words


def data_of(args: argparse.Namespace, model: type[DataOptions] = DataOptions, **more: Any) -> DataOptions:
    """From `path` and the flags of `add_reading`."""
    from causalshift.inputs.kinds.registry import recognise

    with naming_keys("data"):
        options = model.model_validate({"source": args.path, **reading_keys(args), **more})
    return options.model_copy(update={"kind": args.kind or recognise(options).name})


def add_tests(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--test", action="append", default=[], metavar="NAME=PATH", help="a test set (data.tests)")


def check_out(args: argparse.Namespace, inputs: Iterable[Path]) -> None:
    """Neither the inputs nor the export itself may be written over."""
    from causalshift.shipping.folder import HEADER, files_in

    own = [args.folder / name for name in (HEADER, *files_in(args.folder))]
    check_output(args.out, "--out", args.force, [*own, *inputs])
