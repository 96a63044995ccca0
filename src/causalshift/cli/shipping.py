"""The export, predict and evaluate commands. Arguments and destinations are checked before torch is imported."""

import argparse
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from causalshift.errors import CausalShiftError, notice

if TYPE_CHECKING:
    from causalshift.shipping.inputs import Reading

ROLES = ("path", "text", "pair", "label", "domain", "split", "together")


def add_commands(subparsers: Any) -> None:
    """Each command sets `run`, which takes the parsed arguments and returns an exit status or None."""
    about = "write a trained model as a portable folder"
    export = subparsers.add_parser("export", help=about, description=f"In a project that has been run, {about}.")
    export.add_argument("folder", metavar="DIR", type=_path, help="a new or empty folder")
    export.add_argument("--method", metavar="NAME", help="default: the one that the verdict chose")
    export.add_argument("--holdout", metavar="NAME", help="the held-out domain; default: the best source-only score")
    export.add_argument("--seed", metavar="N", type=int, help="default: the best source-only score")
    export.add_argument("--refit", action="store_true", help="train the method again, on all domains")
    export.add_argument("--onnx", action="store_true", help="also write model.onnx, checked under onnxruntime")
    export.add_argument("--force", action="store_true", help="replace an earlier export in DIR")
    export.set_defaults(run=_export)

    predict = _with_export(subparsers, "predict", "classify images or texts with an export")
    predict.add_argument(
        "inputs", metavar="INPUT", nargs="+", help="image files, folders of images, manifests, or tables of texts"
    )
    predict.add_argument(
        "--out",
        metavar="F",
        type=_path,
        required=True,
        help="the CSV file to write: path or row, prediction, confidence",
    )
    predict.add_argument("--probabilities", action="store_true", help="add a column for each class")
    predict.add_argument("--cam", metavar="FOLDER", type=_path, help="draw a Grad-CAM overlay of each image there")
    _add_shared(predict)
    predict.set_defaults(run=_predict, levels=[])

    evaluate = _with_export(subparsers, "evaluate", "score an export on new labelled data")
    evaluate.add_argument("data", metavar="DATA", help="class folders, domain folders of those, or a table")
    evaluate.add_argument("--out", metavar="F", type=_path, help="also write every figure to this JSON file")
    evaluate.add_argument(
        "--by", metavar="COLUMN", nargs="+", action="extend", default=[], help="also score the groups of these columns"
    )
    evaluate.add_argument("--split", choices=("train", "val", "test"), help="score only the rows marked as this part")
    evaluate.add_argument(
        "--rename", metavar="LABEL=CLASS", action="append", default=[], help="count a label as one of the classes"
    )
    evaluate.add_argument(
        "--merge", metavar="LABEL=CLASS", action="append", default=[], help="one of the classes that a label stands for"
    )
    evaluate.add_argument(
        "--levels", metavar="ROLE", nargs="+", default=[], help="what each level of folders means, such as: label _"
    )
    _add_shared(evaluate)
    evaluate.set_defaults(run=_evaluate)


def _with_export(subparsers: Any, name: str, about: str) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(name, help=about, description=f"{about.capitalize()}.")
    parser.add_argument("folder", metavar="DIR", type=_path, help="a folder that `causalshift export` wrote")
    return parser


def _add_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        metavar="ROLE=NAME",
        type=_column,
        action="append",
        default=[],
        help="a table's name for a column",
    )
    parser.add_argument("--root", metavar="FOLDER", help="where a manifest's paths start; default: its own folder")
    parser.add_argument("--skip-unreadable", action="store_true", help="go on without unreadable images or lines")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--force", action="store_true", help="write over earlier output")


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _column(text: str) -> tuple[str, str]:
    role, _, name = text.partition("=")
    if role not in ROLES or not name:
        raise argparse.ArgumentTypeError(f"write ROLE=NAME, where ROLE is one of {', '.join(ROLES)}")
    return role, name


def _reading(args: argparse.Namespace) -> "Reading":
    from causalshift.config.data import IGNORED_LEVEL
    from causalshift.shipping.inputs import Reading

    levels = tuple(level for given in args.levels for level in given.split(","))
    named = [level.casefold() for level in levels if level != IGNORED_LEVEL]
    if len(set(named)) < len(named):
        raise CausalShiftError("--levels names a level twice.")
    return Reading(dict(args.column), args.root, levels)


def _export(args: argparse.Namespace) -> None:
    from causalshift.project.export import export

    chosen = {"method": args.method, "holdout": args.holdout, "seed": args.seed}
    origin = export(args.folder, **chosen, refit=args.refit, onnx=args.onnx, force=args.force)
    print(f"Exported {origin.in_words()} to {args.folder}. Its model card is {args.folder / 'README.md'}.")


def _predict(args: argparse.Namespace) -> int:
    from causalshift.data.store.csv_files import write_csv
    from causalshift.files import check_parents
    from causalshift.shipping.folder import read_header
    from causalshift.shipping.inputs import list_inputs
    from causalshift.shipping.text_inputs import list_texts
    from causalshift.words import counted

    _check_output(args.out, args.force)
    if args.cam:
        check_parents(args.cam / "overlay.png")
        if args.out.resolve() in (args.cam.resolve(), *args.cam.resolve().parents):
            raise CausalShiftError(f"--out {args.out} cannot be a file and also a folder for --cam.")
        if not args.force and args.cam.is_dir() and any(args.cam.iterdir()):
            raise CausalShiftError(f"{args.cam} is not empty. Name another folder for --cam, or add --force.")
    header = read_header(args.folder)
    if not header.text:
        examples = list_inputs(args.inputs, header, _reading(args))
    elif args.cam:
        raise CausalShiftError("--cam draws on images, and this model reads text. Leave it out.")
    else:
        examples = list_texts([Path(name) for name in args.inputs], header, _reading(args))
    _check_not_read(args.out, examples.files, args.folder)

    from causalshift.shipping.classifier import load
    from causalshift.shipping.overlays import Overlays

    classifier = load(args.folder, args.device)
    overlays = Overlays(classifier, examples.rows["id"].tolist(), args.cam) if args.cam else None
    table, faults = classifier.table(examples, args.probabilities, overlays.draw if overlays else None)
    done = int(table["prediction"].notna().sum())
    if not done:
        raise CausalShiftError(faults.unreadable_text() if faults.unreadable else "Every row has an empty text.")
    if overlays:
        table["cam"] = overlays.files
    write_csv(table.round(6), args.out, bom=True)
    print(
        f"Wrote {counted(done, 'prediction')} to {args.out}" + (f", and overlays to {args.cam}." if args.cam else ".")
    )
    if faults.unreadable:
        message = f"{faults.unreadable_text()}\nTheir rows have no prediction."
        if not args.skip_unreadable:
            print(f"Error: {message} With --skip-unreadable this is not an error.", file=sys.stderr)
            return 1
        notice(message)
    return 0


def _evaluate(args: argparse.Namespace) -> None:
    from causalshift.cli.site_text import site_text
    from causalshift.files import write_json
    from causalshift.shipping.folder import read_header
    from causalshift.shipping.site import list_site, score_site

    if args.out:
        if args.out.suffix.lower() in (".csv", ".tsv", ".xlsx"):
            raise CausalShiftError(f"--out writes JSON, so name it {args.out.with_suffix('.json')}.")
        _check_output(args.out, args.force)
    header = read_header(args.folder)
    site = list_site(args.data, header, _reading(args), args.by, args.split, args.rename, args.merge)
    if args.out:
        _check_not_read(args.out, site.examples.files, args.folder)

    from causalshift.shipping.classifier import load

    scores = score_site(load(args.folder, args.device), site, args.skip_unreadable)
    if args.out:
        write_json(args.out, scores)
    print(site_text(scores))


def _check_output(path: Path, force: bool) -> None:
    from causalshift.files import check_parents

    check_parents(path)
    if path.exists() and not path.is_file():
        raise CausalShiftError(f"--out {path} is a {'folder' if path.is_dir() else 'device'}. Name a file.")
    if os.path.lexists(path) and not force:
        raise CausalShiftError(f"{path} already exists. Name another file, or add --force.")


def _check_not_read(path: Path, inputs: Iterable[Path], export: Path) -> None:
    """--force is for earlier output, so not even it lets a slip of the hand replace a manifest or the model."""
    from causalshift.shipping.folder import own_files

    if path.exists() and any(os.path.isfile(file) and path.samefile(file) for file in (*own_files(export), *inputs)):  # noqa: PTH113
        raise CausalShiftError(f"--out {path} is one of the files that this command reads. Name another.")
