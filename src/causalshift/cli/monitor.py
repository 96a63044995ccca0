"""`causalshift monitor`. The export and the data are checked before torch is imported."""

import argparse
from pathlib import Path
from typing import Any

from causalshift.cli.audit import add_gate, refuse_inside, reported
from causalshift.cli.flags import add_shared, path_flag, reading_of, with_export


def add(subparsers: Any) -> None:
    monitor = with_export(
        subparsers, "monitor", "forecast an export's accuracy on unlabelled data, and say what changed"
    )
    monitor.add_argument("data", metavar="DATA", help="new examples, as `predict` reads them; labels are never read")
    monitor.add_argument("--out", metavar="DIR", type=path_flag, required=True, help="the folder for the page")
    monitor.add_argument("--no-names", action="store_true", help="download no image-text model to name findings")
    add_gate(monitor)
    add_shared(monitor, force=False)
    monitor.set_defaults(run=_monitor, levels=[], labels=None)


def _monitor(args: argparse.Namespace) -> int:
    from causalshift.api.auditing import NAMER
    from causalshift.api.monitoring import monitor
    from causalshift.api.result import check_destination
    from causalshift.data.readers.paths import existing
    from causalshift.shipping.folder import check_monitored, read_header
    from causalshift.shipping.inputs import list_source

    header = read_header(args.folder)
    check_monitored(args.folder)
    check_destination(args.out, with_deployment=True)
    refuse_inside(args.out, args.data)
    listed = list_source(existing(args.data, "the data"), header, reading_of(args), labelled=False)
    namer = None if args.no_names else NAMER
    return reported(monitor(args.folder, listed, Path(args.data).name, args.device, args.skip_unreadable, namer), args)
