"""`causalshift predict`. Arguments and destinations are checked before torch is imported."""

import argparse
import sys
from pathlib import Path
from typing import Any

from causalshift.cli.flags import add_shared, check_out, path_flag, reading_of, with_export
from causalshift.errors import CausalShiftError, notice


def add(subparsers: Any) -> None:
    predict = with_export(subparsers, "predict", "classify new examples with an export")
    predict.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="image files, folders of images, manifests, tables of texts, or embeddings",
    )
    about = "the CSV file to write: path or row, prediction, confidence"
    predict.add_argument("--out", metavar="F", type=path_flag, required=True, help=about)
    predict.add_argument("--probabilities", action="store_true", help="add a column for each class")
    predict.add_argument("--cam", metavar="FOLDER", type=path_flag, help="draw a Grad-CAM overlay of each image there")
    add_shared(predict)
    predict.set_defaults(run=_predict, levels=[], labels=None)


def _predict(args: argparse.Namespace) -> int:
    from causalshift.data.store.csv_files import write_csv
    from causalshift.files import check_parents
    from causalshift.shipping.folder import read_header
    from causalshift.shipping.inputs import list_inputs
    from causalshift.words import counted

    check_out(args, ())
    if args.cam:
        check_parents(args.cam / "overlay.png")
        if args.out.resolve() in (args.cam.resolve(), *args.cam.resolve().parents):
            raise CausalShiftError(f"--out {args.out} cannot be a file and also a folder for --cam.")
        if not args.force and args.cam.is_dir() and any(args.cam.iterdir()):
            raise CausalShiftError(f"{args.cam} is not empty. Name another folder for --cam, or add --force.")
    header = read_header(args.folder)
    if args.cam and not header.kind.pictured:
        raise CausalShiftError(f"--cam draws on images, and this model reads {header.kind.name}. Leave it out.")
    # A model of text would take a string for a text.
    paths = list(map(Path, args.inputs)) if header.kind.reads_text else args.inputs
    examples = list_inputs(paths, header, reading_of(args))
    check_out(args, examples.files)

    from causalshift.shipping.classifier import load
    from causalshift.shipping.overlays import Overlays

    classifier = load(args.folder, args.device)
    overlays = Overlays(classifier, examples, args.cam) if args.cam else None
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
