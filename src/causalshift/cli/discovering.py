"""What `causalshift discover` does once its arguments are sound: read, learn, write and report."""

import argparse

import numpy as np
from tqdm import tqdm

from causalshift.data.store.csv_files import write_csv
from causalshift.discovery.distance import distance
from causalshift.discovery.edges import edge_table, forbidden_edges, read_known
from causalshift.discovery.equivalence import open_edges
from causalshift.discovery.options import MOST_COLUMNS, MOST_SCALE_FREE, MOST_SPREAD, Options
from causalshift.discovery.table import Numbers, Reading, read_numbers
from causalshift.errors import CausalShiftError, notice
from causalshift.words import counted

# A ratio of standard deviations from which the columns are unlikely to share a unit.
DOUBTFUL_SPREAD = 50


def run(args: argparse.Namespace) -> None:
    most = MOST_SCALE_FREE if args.scale_free else MOST_COLUMNS[args.model]
    reading = Reading(args.columns, args.drop, args.decimal, args.skip_incomplete, most, args.encoding)
    table = read_numbers(args.table, reading)
    forbidden = forbidden_edges(args.forbid, args.forbid_file, table)
    known = read_known(args.known, table) if args.known else None
    options = Options(args.model, args.scale == "standardise", args.threshold, args.l1, args.seed, args.scale_free)
    if not (options.standardise or options.scale_free):
        _check_spread(table, chosen=args.scale is not None)
    for note in table.notes:
        notice(note)

    from causalshift.discovery.learn import learn, resampled_edges

    dag = learn(table.values, options, forbidden)
    edges, columns = dag.weights != 0, {"weight": dag.weights}
    undirected, frequency = open_edges(edges, forbidden) if options.scale_free else None, None
    if args.bootstrap:
        draws = resampled_edges(table.values, options, forbidden, args.bootstrap, edges)
        draws = (each if undirected is None else each | (each.T & (undirected | undirected.T)) for each in draws)
        frequency = sum(tqdm(draws, "Resamples", args.bootstrap, leave=False, disable=None)) / args.bootstrap
    columns |= {} if undirected is None else {"directed": ~undirected}
    columns |= {} if frequency is None else {"share" if options.scale_free else "frequency": frequency}
    write_csv(edge_table(table.names, edges, **columns), args.out, bom=True)
    how = f"{args.model}, {'scale-free' if args.scale_free else 'standardised' if options.standardise else 'raw scale'}"
    remark = f"Dropped {counted(dag.dropped, 'edge')} to break cycles."
    if undirected is not None:
        remark = (
            f"The data cannot tell the direction of {counted(int(undirected.sum()), 'edge')}, marked directed=false."
        )
    print(
        f"Wrote {counted(int(edges.sum()), 'edge')} to {args.out}, from {len(table.values):,} rows of "
        f"{len(table.names)} columns ({how}). {remark}"
    )
    if args.frequencies and frequency is not None:
        every = edge_table(table.names, edges | (frequency > 0), frequency=frequency, weight=dag.weights)
        write_csv(every, args.frequencies, bom=True)
        print(f"Wrote the frequencies of {counted(len(every), 'edge')} to {args.frequencies}.")
    if args.picture:
        from causalshift.discovery.picture import draw_graph
        from causalshift.reports.drawing import text

        title = f"{text(args.table.name, 36)} ({how})"
        draw_graph(args.picture, title, table.names, dag.weights, frequency, args.model == "linear", undirected)
        print(f"Drew the graph in {args.picture}.")
    if known is not None:
        found, empty = distance(edges, known, undirected), distance(np.zeros_like(edges), known)
        print(
            f"SHD against {args.known}: {found.shd} ({found.extra} extra, {found.missing} missing, "
            f"{found.reversed} reversed). The empty graph's is {empty.shd}."
        )
    if edges.any() and options.standardise:
        notice(
            "Standardising removes the differences in variance that NOTEARS takes directions from. Doubt them, or use "
            "--scale-free."
        )
    elif edges.any() and dag.unequal_noise:
        notice(
            "The columns' residual variances differ, and directions are only sound when they are equal. Doubt them, or "
            "use --scale-free."
        )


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
            "--scale-free."
        )
    if ratio > DOUBTFUL_SPREAD and not chosen:
        table.notes.append(
            f"{fact}, and edges will tend to point at the columns that vary more. If the units differ, add "
            "--scale-free; --scale raw silences this note."
        )
