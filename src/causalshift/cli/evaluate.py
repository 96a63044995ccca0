"""`causalshift evaluate`. Arguments and destinations are checked before torch is imported."""

import argparse
import sys
from typing import Any

from causalshift.cli.flags import GATE_FAILED, add_labels, add_shared, check_out, path_flag, reading_of, with_export
from causalshift.errors import CausalShiftError


def add(subparsers: Any) -> None:
    evaluate = with_export(subparsers, "evaluate", "score an export on new labelled data")
    evaluate.add_argument("data", metavar="DATA", help="class folders, domain folders of those, a table, or embeddings")
    evaluate.add_argument("--out", metavar="F", type=path_flag, help="also write every figure to this JSON file")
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
    about = f"exit with {GATE_FAILED} if the worst group's accuracy is lower, such as 0.8"
    evaluate.add_argument("--fail-under", metavar="ACCURACY", type=float, help=about)
    add_labels(evaluate)
    add_shared(evaluate)
    evaluate.set_defaults(run=_evaluate)


def _evaluate(args: argparse.Namespace) -> int:
    from causalshift.cli.site_text import site_text
    from causalshift.files import write_json
    from causalshift.shipping.folder import read_header
    from causalshift.shipping.site import list_site

    if args.fail_under is not None and not 0 <= args.fail_under <= 1:
        raise CausalShiftError(f"--fail-under takes an accuracy from 0 to 1, such as 0.8, not {args.fail_under:g}.")
    if args.out:
        if args.out.suffix.lower() in (".csv", ".tsv", ".xlsx"):
            raise CausalShiftError(f"--out writes JSON, so name it {args.out.with_suffix('.json')}.")
        check_out(args, ())
    header = read_header(args.folder)
    site = list_site(args.data, header, reading_of(args), args.by, args.split, args.rename, args.merge)
    if args.out:
        check_out(args, site.examples.files)

    from causalshift.shipping.classifier import load

    scores = load(args.folder, args.device).score(site, args.skip_unreadable)
    if args.out:
        write_json(args.out, scores)
    print(site_text(scores))
    if args.fail_under is None or scores["worst_group"] >= args.fail_under:
        return 0
    print(f"Failed: the worst group has {scores['worst_group']:.4f}, under {args.fail_under:g}.", file=sys.stderr)
    return GATE_FAILED
