"""`causalshift discover` beside xunzheng/notears and dagma, on the same tables, one thread each, in CPU seconds.

    pip install dagma igraph
    python benchmarks/discover.py NOTEARS_CHECKOUT [--sachs FOLDER] [--rows NAME ...] [--keep FOLDER]

The tables come from the checkout's own simulator. Both peers run with the settings of their own examples.
"""

import argparse
import contextlib
import io
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from runs import machine, markdown
from threadpoolctl import threadpool_limits

from causalshift.discovery.distance import distance
from causalshift.discovery.learn import learn
from causalshift.discovery.options import Options
from causalshift.files import write_json

ROWS, FIRST_SEED = 1000, 100
Solver = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Row:
    """An Erdős–Rényi graph with two edges a node. The peer gets the first `peer_seeds` of the tables."""

    model: str
    nodes: int
    seeds: int
    peer_seeds: int
    standardise: bool = False
    unequal_noise: bool = False


SIMULATED = {
    "linear-50": Row("linear", 50, 5, 5),
    "mlp-10": Row("mlp", 10, 3, 2),
    "mlp-20": Row("mlp", 20, 3, 1),
    "linear-50-standardised": Row("linear", 50, 3, 2, standardise=True),
    "linear-50-unequal-noise": Row("linear", 50, 3, 2, unequal_noise=True),
    "mlp-10-standardised": Row("mlp", 10, 3, 0, standardise=True),
    "mlp-20-standardised": Row("mlp", 20, 2, 0, standardise=True),
    "linear-500": Row("linear", 500, 1, 0),
}


def simulate(row: Row, seed: int) -> tuple[np.ndarray, np.ndarray]:
    from notears import utils

    utils.set_random_seed(seed)
    graph = utils.simulate_dag(row.nodes, 2 * row.nodes, "ER")
    if row.model == "mlp":
        return utils.simulate_nonlinear_sem(graph, ROWS, "mlp"), graph != 0
    noise = np.random.uniform(0.5, 2, row.nodes) if row.unequal_noise else None
    return utils.simulate_linear_sem(utils.simulate_parameter(graph), ROWS, "gauss", noise), graph != 0


def ours(model: str, values: np.ndarray) -> np.ndarray:
    return learn(values, Options(model)).weights


def dagma(values: np.ndarray) -> np.ndarray:
    from dagma.linear import DagmaLinear

    with contextlib.redirect_stderr(io.StringIO()):
        return DagmaLinear("l2").fit(values, lambda1=0.02)


def notears_mlp(values: np.ndarray) -> np.ndarray:
    from notears.nonlinear import NotearsMLP, notears_nonlinear

    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    try:
        return notears_nonlinear(NotearsMLP([values.shape[1], 10, 1]), values, lambda1=0.01, lambda2=0.01)
    finally:
        torch.set_default_dtype(torch.float32)


def measure(solver: Solver, values: np.ndarray, truth: np.ndarray, kept: Path | None = None) -> dict[str, float]:
    if kept and kept.exists():
        return json.loads(kept.read_text())
    start = time.process_time()
    edges = solver(values.copy()) != 0
    result = {"seconds": time.process_time() - start, "shd": distance(edges, truth).shd}
    if kept:
        write_json(kept, result)
    return result


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / values.std(0)


def simulated_line(name: str, row: Row, keep: Path | None) -> list[str]:
    peer = dagma if row.model == "linear" else notears_mlp
    mine, theirs = [], []
    for number in range(row.seeds):
        seed = FIRST_SEED + number
        values, truth = simulate(row, seed)
        values = standardised(values) if row.standardise else values
        mine.append(measure(partial(ours, row.model), values, truth))
        if number < row.peer_seeds:
            theirs.append(measure(peer, values, truth, keep and keep / f"{name}-{seed}.json"))
        print(name, seed, mine[-1], theirs[number:], file=sys.stderr, flush=True)
    ratio = f"{mean(theirs, 'seconds') / mean(mine[: len(theirs)], 'seconds'):.0f}" if theirs else ""
    return [name, seconds(mine), seconds(theirs), ratio, shds(mine), shds(theirs), str(2 * row.nodes)]


def sachs_lines(folder: Path) -> Iterator[list[str]]:
    from causalshift.discovery.edges import read_known
    from causalshift.discovery.table import read_numbers

    table = read_numbers(folder / "measurements.tsv")
    truth = read_known(folder / "graph.txt", table)
    solvers: dict[str, Solver] = {
        "empty graph": lambda _: np.zeros_like(truth),
        "linear": partial(ours, "linear"),
        "mlp": partial(ours, "mlp"),
        "dagma": dagma,
    }
    for name, solver in solvers.items():
        results = [measure(solver, values, truth) for values in (table.values, standardised(table.values))]
        yield [name, *(f"{each['shd']} ({each['seconds']:.1f} s)" for each in results)]


def mean(results: list[dict[str, float]], key: str) -> float:
    return statistics.fmean(each[key] for each in results)


def seconds(results: list[dict[str, float]]) -> str:
    if not results:
        return "not run"
    times = [each["seconds"] for each in results]
    return f"{mean(results, 'seconds'):.2f}" + (f" ({min(times):.2f}–{max(times):.2f})" if len(times) > 1 else "")


def shds(results: list[dict[str, float]]) -> str:
    return f"{mean(results, 'shd'):.1f} ({', '.join(str(each['shd']) for each in results)})" if results else "not run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path, help="a checkout of xunzheng/notears")
    parser.add_argument("--sachs", type=Path, metavar="FOLDER", help="holds measurements.tsv and graph.txt")
    parser.add_argument("--rows", nargs="*", choices=SIMULATED, default=list(SIMULATED), help="default: all")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the peers' measurements there, to resume")
    arguments = parser.parse_args()
    if not (arguments.checkout / "notears" / "nonlinear.py").is_file():
        parser.error(f"{arguments.checkout} is not a checkout of xunzheng/notears")
    sys.path.insert(0, str(arguments.checkout))
    # No clock includes an import, not even those that torch puts off until the first optimiser.
    for module in ("dagma.linear", "notears.nonlinear", "torch._dynamo"):
        __import__(module)

    torch.set_num_threads(1)
    with threadpool_limits(1):
        titles = ["Table", "CPU-s", "Peer's CPU-s", "Times as fast", "SHD", "Peer's SHD", "Empty graph's SHD"]
        print(markdown(titles, [simulated_line(name, SIMULATED[name], arguments.keep) for name in arguments.rows]))
        if arguments.sachs:
            print("\n" + markdown(["Sachs", "SHD, raw", "SHD, standardised"], sachs_lines(arguments.sachs)))
    print(f"\n{machine()}")


if __name__ == "__main__":
    main()
