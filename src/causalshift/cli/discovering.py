"""What `causalshift discover` does once its arguments are sound: read, learn, write and report."""

import argparse

import numpy as np
from tqdm import tqdm

from causalshift.data.store.csv_files import write_csv
from causalshift.discovery.distance import distance
from causalshift.discovery.edges import edge_table, forbidden_edges, read_known
from causalshift.discovery.options import MOST_COLUMNS, MOST_SPREAD, Options
from causalshift.discovery.table import Numbers, Reading, read_numbers
from causalshift.errors import CausalShiftError, notice
from causalshift.words import counted

# A ratio of standard deviations from which the columns are unlikely to share a unit.
DOUBTFUL_SPREAD = 50


def run(args: argparse.Namespace) -> None:
    reading = Reading(
        args.columns, args.drop, args.decimal, args.skip_incomplete, MOST_COLUMNS[args.model], args.encoding
    )
    table = read_numbers(args.table, reading)
    forbidden = forbidden_edges(args.forbid, args.forbid_file, table)
    known = read_known(args.known, table) if args.known else None
    options = Options(args.model, args.scale == "standardise", args.threshold, args.l1, args.seed)
    if not options.standardise:
        _check_spread(table, chosen=args.scale is not None)
    for note in table.notes:
        notice(note)

    from causalshift.discovery.learn import learn, resampled_edges

    dag = learn(table.values, options, forbidden)
    edges, columns = dag.weights != 0, {"weight": dag.weights}
    if args.bootstrap:
        draws = resampled_edges(table.values, options, forbidden, args.bootstrap)
        columns["frequency"] = sum(tqdm(draws, "Resamples", args.bootstrap, leave=False, disable=None)) / args.bootstrap
    write_csv(edge_table(table.names, edges, **columns), args.out, bom=True)
    how = f"{args.model}, {'standardised' if options.standardise else 'raw scale'}"
    print(
        f"Wrote {counted(int(edges.sum()), 'edge')} to {args.out}, from {len(table.values):,} rows of "
        f"{len(table.names)} columns ({how}). Dropped {counted(dag.dropped, 'edge')} to break cycles."
    )
    frequency = columns.get("frequency")
    if args.frequencies and frequency is not None:
        every = edge_table(table.names, edges | (frequency > 0), frequency=frequency, weight=dag.weights)
        write_csv(every, args.frequencies, bom=True)
        print(f"Wrote the frequencies of {counted(len(every), 'edge')} to {args.frequencies}.")
    if args.picture:
        from causalshift.discovery.picture import draw_graph
        from causalshift.reports.drawing import text

        title = f"{text(args.table.name, 36)} ({how})"
        draw_graph(args.picture, title, table.names, dag.weights, frequency, signed=args.model == "linear")
        print(f"Drew the graph in {args.picture}.")
    if known is not None:
        found, empty = distance(edges, known), distance(np.zeros_like(edges), known)
        print(
            f"SHD against {args.known}: {found.shd} ({found.extra} extra, {found.missing} missing, "
            f"{found.reversed} reversed). The empty graph's is {empty.shd}."
        )
    if edges.any() and options.standardise:
        notice("Standardising removes the differences in variance that NOTEARS takes directions from. Doubt them.")
    elif edges.any() and dag.unequal_noise:
        notice("The columns' residual variances differ, and directions are only sound when they are equal. Doubt them.")


def _check_spread(table: Numbers, chosen: bool) -> None:
    deviation = table.values.std(0)
    ratio = deviation.max() / deviation.min()
    fact = (
        f"{table.names[deviation.argmax()]!r} has {ratio:,.0f} times the standard deviation of "
        f"{table.names[deviation.argmin()]!r}"
    )
    if ratio > MOST_SPREAD:
        raise CausalShiftError(
            f"In {table.source}, {fact}, and the limit is {MOST_SPREAD:,.0f}. Change their units, --drop one, or add "
            "--scale standardise."
        )
    if ratio > DOUBTFUL_SPREAD and not chosen:
        table.notes.append(
            f"{fact}, and edges will tend to point at the columns that vary more. If the units differ, add --scale "
            "standardise; --scale raw silences this note."
        )
