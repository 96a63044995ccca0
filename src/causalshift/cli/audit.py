"""`causalshift audit`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from causalshift.cli.flags import GATE_FAILED, GATE_UNTESTED, add_reading, data_of, path_flag, reading_flags
from causalshift.config.data import AUDIT_ONLY, MAX_SIZE, AuditedData
from causalshift.config.shortcuts import EnvironmentOptions
from causalshift.errors import CausalShiftError

if TYPE_CHECKING:
    from causalshift.api.result import Audit

FAILS = {"found": ("found",), "suspected": ("found", "suspected"), None: ()}
DEFAULTS = EnvironmentOptions()


def add(commands: Any) -> None:
    about = "find and name the shortcuts of a model that you already have"
    audit = commands.add_parser("audit", help=about, description=f"{about.capitalize()}.")
    audit.add_argument("path", metavar="DATA", help="labelled images, texts, embeddings or a table, as `check` reads")
    audit.add_argument("--out", metavar="DIR", type=path_flag, required=True, help="the folder for the page")
    model = audit.add_mutually_exclusive_group()
    model.add_argument("--predictions", metavar="FILE", help="classes or scores, by id, by path or in order")
    model.add_argument("--model", metavar="PATH", help="an ONNX file or an export; default: a linear model stands in")
    about = "an earlier model's predictions, ONNX file or export: shows which findings shrank or grew, and the cost"
    audit.add_argument("--before", metavar="PATH", help=about)
    about = "the examples that a --model is asked about again, with edits (default: 1000, or 300 images; 0 for none)"
    audit.add_argument("--ask", metavar="N", type=int, help=about)
    about = "with --task multilabel, the labels' columns of 0 and 1"
    audit.add_argument("--targets", metavar="COLUMN", nargs="+", default=(), help=about)
    about = "unlabelled data from where the model is used: adds a forecast, and tests each link there"
    audit.add_argument("--deployment", metavar="DATA", help=about)
    audit.add_argument("--deployment-predictions", metavar="FILE", help="the model's, for that data")
    audit.add_argument("--deployment-labels", metavar="FILE", help="for some of its rows, to narrow the forecast")
    audit.add_argument("--classes", metavar="NAME", nargs="+", default=(), help="the model's classes, in its order")
    about = "how an ONNX model wants them: from 0 to 1 (default), from 0 to 255, or normalised as for ImageNet"
    audit.add_argument("--pixels", choices=("unit", "bytes", "imagenet"), default="unit", help=about)
    audit.add_argument("--backbone", metavar="NAME", help="the pretrained encoder in whose features cues are sought")
    audit.add_argument("--size", metavar="N", type=int, default=224, help="the images' side for it (default: 224)")
    audit.add_argument("--no-names", action="store_true", help="download no image-text model to name findings")
    audit.add_argument("--words", metavar="WORD", nargs="+", default=(), help="more words that may name one in images")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    audit.add_argument("--suspect", metavar="COLUMN", help="what the model should not rely on", **several)
    audit.add_argument("--keep-finding", metavar="NAME", help="findings that are fair evidence", **several)
    audit.add_argument("--force-finding", metavar="NAME", help="shortcuts, whatever the evidence", **several)
    about = f"the chance that anything passes the test by luck (default: {DEFAULTS.alpha:g})"
    audit.add_argument("--alpha", metavar="P", type=float, default=DEFAULTS.alpha, help=about)
    about = f"the smallest gap in accuracy that matters (default: {DEFAULTS.min_gap:g})"
    audit.add_argument("--min-gap", metavar="POINTS", type=float, default=DEFAULTS.min_gap, help=about)
    add_gate(audit)
    audit.add_argument("--skip-unreadable", action="store_true", help="go on without unreadable images or lines")
    add_reading(audit)
    audit.set_defaults(run=_audit)


def _audit(args: argparse.Namespace) -> int:
    from causalshift.api.auditee import Auditee
    from causalshift.api.auditing import NAMER, deployment_of, earlier_of, question_of
    from causalshift.api.result import check_destination
    from causalshift.api.running import Request, audit_data
    from causalshift.data.readers.vectors import ARRAYS

    if not 8 <= args.size <= MAX_SIZE:
        raise CausalShiftError(f"--size takes a number from 8 to {MAX_SIZE}, not {args.size}.")
    if args.targets and args.task != "multilabel":
        raise CausalShiftError("--targets names the columns of several labels, and needs --task multilabel.")
    if args.task in AUDIT_ONLY and (args.threshold is not None or args.positive):
        raise CausalShiftError(f"--threshold and --positive make two classes, and the task is {args.task}.")
    check_destination(args.out, args.deployment is not None)
    refuse_inside(args.out, args.path, args.deployment)
    data = Path(args.path)
    array_kind = args.kind if args.kind in ("table", "embeddings") else None
    if array_kind and data.suffix.lower() in ARRAYS:
        args.kind = "embeddings"  # the reader of every array, whatever it holds
    asked = args.suspect, args.keep_finding, args.force_finding, array_kind, args.alpha, args.min_gap
    auditee = Auditee(args.predictions, args.model, tuple(args.classes), args.pixels)
    request = Request(
        question_of(*asked, None if args.no_names else NAMER, args.words, args.ask),
        auditee,
        args.backbone,
        args.skip_unreadable,
        deployment_of(args.deployment, args.deployment_predictions, args.deployment_labels, auditee),
        earlier_of(args.before, auditee),
    )
    options = data_of(args, AuditedData, size=args.size, holdout=(), targets=args.targets)
    return reported(audit_data(options, request, reading_flags(args)), args)


def add_gate(parser: argparse.ArgumentParser) -> None:
    about = f"exit with {GATE_FAILED} on that or worse, and with {GATE_UNTESTED} if nothing could be tested"
    parser.add_argument("--fail-on", choices=("found", "suspected"), help=about)


def refuse_inside(out: Path, *sources: str | None) -> None:
    for source in (Path(each).expanduser() for each in sources if each):
        if source.is_dir() and out.resolve().is_relative_to(source.resolve()):
            raise CausalShiftError(f"--out {out} is inside the data, where its table would be read as labels.")


def reported(result: "Audit", args: argparse.Namespace) -> int:
    """Save and print it, and give the exit status."""
    from causalshift.cli.terminal import show

    show(f"{result}\nPage: {result.save(args.out).resolve()}")
    if args.fail_on and result.outcome == "untestable":
        return GATE_UNTESTED
    return GATE_FAILED if result.outcome in FAILS[args.fail_on] else 0
