"""`causalshift export`."""

import argparse
from typing import Any

from causalshift.cli.flags import path_flag


def add(subparsers: Any) -> None:
    about = "write a trained model as a portable folder"
    export = subparsers.add_parser("export", help=about, description=f"In a project that has been run, {about}.")
    export.add_argument("folder", metavar="DIR", type=path_flag, help="a new or empty folder")
    export.add_argument("--method", metavar="NAME", help="default: the one that the verdict chose")
    export.add_argument("--holdout", metavar="NAME", help="the held-out domain; default: the best source-only score")
    export.add_argument("--seed", metavar="N", type=int, help="default: the best source-only score")
    export.add_argument("--refit", action="store_true", help="train the method again, on all domains")
    export.add_argument("--onnx", action="store_true", help="also write model.onnx, checked under onnxruntime")
    export.add_argument("--force", action="store_true", help="replace an earlier export in DIR")
    export.set_defaults(run=_export)


def _export(args: argparse.Namespace) -> None:
    from causalshift.project.export import export

    chosen = {"method": args.method, "holdout": args.holdout, "seed": args.seed}
    origin = export(args.folder, **chosen, refit=args.refit, onnx=args.onnx, force=args.force)
    print(f"Exported {origin.in_words()} to {args.folder}. Its model card is {args.folder / 'README.md'}.")
