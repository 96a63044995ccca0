"""`discover --scale-free` beside causal-learn's methods, on standardised tables, one thread each, in CPU seconds.

    pip install causal-learn igraph
    python benchmarks/scale_free.py NOTEARS_CHECKOUT [--sachs FOLDER] [--rows NAME...] [--peers NAME...]

The tables are those of discover.py. The peers have their default settings, and no method resamples.
"""

import argparse
import contextlib
import io
import random
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from discover import Row, seconds, shds, simulate, standardised
from runs import machine, markdown
from threadpoolctl import threadpool_limits

from causalshift.discovery.distance import distance
from causalshift.discovery.edges import read_known
from causalshift.discovery.equivalence import open_edges
from causalshift.discovery.learn import learn
from causalshift.discovery.options import Options
from causalshift.discovery.table import read_numbers

# No setting was chosen with these seeds.
SEEDS = range(100, 105)
ROWS = {
    "20": Row("linear", 20, 5, 5),
    "50": Row("linear", 50, 5, 2),
    "50-unequal-noise": Row("linear", 50, 5, 0, unequal_noise=True),
    "mlp-20": Row("mlp", 20, 3, 3),
    "200": Row("linear", 200, 1, 0),
}
PEERS = ("boss", "grasp", "pc")
# Edges, and those of them that are undirected.
Found = tuple[np.ndarray, np.ndarray]


def ours(values: np.ndarray) -> Found:
    edges = learn(values, Options(scale_free=True)).weights != 0
    return edges, open_edges(edges)


def peer(name: str) -> Callable[[np.ndarray], Found]:
    from causallearn.search.ConstraintBased.PC import pc
    from causallearn.search.PermutationBased.BOSS import boss
    from causallearn.search.PermutationBased.GRaSP import grasp

    def solve(values: np.ndarray) -> Found:
        random.seed(0)
        with contextlib.redirect_stdout(io.StringIO()):
            graph = pc(values, show_progress=False).G if name == "pc" else {"boss": boss, "grasp": grasp}[name](values)
        ends = graph.graph  # at [i, j], the edge's mark at i: -1 for a tail and 1 for a head
        undirected = np.triu((ends == ends.T) & (ends != 0))
        return (ends == -1) & (ends.T == 1) | undirected, undirected

    return solve


def measured(solve: Callable[[np.ndarray], Found], tables: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[str]:
    results = []
    for values, truth in tables:
        start = time.process_time()
        edges, undirected = solve(standardised(values))
        results.append({"seconds": time.process_time() - start, "shd": distance(edges, truth, undirected).shd})
    return [shds(results), seconds(results)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path, help="a checkout of xunzheng/notears")
    parser.add_argument("--sachs", type=Path, metavar="FOLDER", help="holds measurements.tsv and graph.txt")
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    given = parser.parse_args()
    sys.path.insert(0, str(given.checkout))
    sets = {name: list(map(partial(simulate, ROWS[name]), SEEDS[: ROWS[name].seeds])) for name in given.rows}
    if given.sachs:
        table = read_numbers(given.sachs / "measurements.tsv")
        sets["Sachs"] = [(table.values, read_known(given.sachs / "graph.txt", table))]
    with threadpool_limits(1):
        for name, tables in sets.items():
            shared = tables[: ROWS[name].peer_seeds] if name in ROWS else tables
            lines = [["discover", *measured(ours, tables)]]
            lines += [[each, *measured(peer(each), shared)] for each in given.peers if shared]
            print(f"\n## {name}\n\n{markdown(['Method', 'SHD', 'CPU-s'], lines)}", flush=True)
    print(f"\n{machine()}")


if __name__ == "__main__":
    main()
