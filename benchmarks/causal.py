"""What each module of the causal model gives: its section of docs/results.md.

    python benchmarks/causal.py FOLDER [--features FOLDER] [--rows NAME...]

`--features` holds NAME.npy and NAME.csv for celeba and waterbirds. No method is told the true cue.
"""

from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd
from planted import CUES, project_row, real
from runs import ONLY_ERM_COMPARED, UP_TO_THE_VERDICT, Row, arguments, machine, markdown, read_row, run_row, start

from causalshift.stats.metrics import spread

# No setting was chosen with these seeds. They are those of shortcuts.py and verdict.py, whose fits are shared.
SEEDS = [1100, 1101, 1102]
ROWS = ("digits", "tilt-digits", "celeba", "waterbirds")
SHARED: dict[str, Any] = {
    "seeds": SEEDS,
    "environments.seed": SEEDS[0],
    **ONLY_ERM_COMPARED,
}
PAPER = {
    "disentangle.prior": "gaussian",
    "counterfactual.weight": 0.3,
    **{f"{name}.share": 0.2 for name in ("encoder", "disentangle", "counterfactual")},
    "dag.share": 0.4,
}
# The whole model, with one thing changed.
VARIANTS: dict[str, dict[str, Any]] = {
    "without M1": {"encoder.weight": 0.0},
    "ICA alone": {"disentangle.steps": 0},
    "a shuffled graph": {"dag.shuffle": True},
    "the paper's form": PAPER,
}


def main() -> None:
    parser = arguments(__doc__, ROWS)
    parser.add_argument("--features", type=Path)
    parser.add_argument("--variants", nargs="*", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--no-ablation", action="store_true", help="leave out the rows I to V")
    given = start(parser)
    for name in given.rows:
        if name in CUES and not given.features:
            print(f"{name} is left out: it needs --features.")
            continue
        whole = {"compare.erm_cut": {"cut": "auto"}, "enable.ablation": not given.no_ablation}
        changes = {"": whole} | {
            title: VARIANTS[title] | {"enable.ablation": False, "enable.invariant": False} for title in given.variants
        }
        rows = []
        for number, (title, own) in enumerate(changes.items()):
            folder = given.folder / f"{name}-{number}"
            settings = SHARED | {"run.workers": given.workers} | own
            run_row(folder, *project(folder, name, given.features, settings), [*UP_TO_THE_VERDICT, "graph"])
            rows += described(folder, title)
        titles = ["method", "val_accuracy", "accuracy", "worst_group", "factors in all seeds", "best factor's share"]
        print(f"\n## {name}\n\n{markdown(titles, rows)}", flush=True)
    print(f"\nSeeds {SEEDS}; {machine()}.")


def project(folder: Path, name: str, features: Path, settings: dict[str, Any]) -> tuple[Row, str | None]:
    if name not in CUES:
        return Row("digits", settings | {"data.generator": name, "environments.other_columns": False}), None
    settings = settings | {"data.seed": SEEDS[0], "evaluate.groups": ["label", CUES[name]]}
    return project_row(folder, real(features, name), settings)


def described(folder: Path, variant: str) -> list[list[str]]:
    """Of a variant, only `causal`."""
    rows = []
    for method, own in read_row(folder)[1].query("method != 'chosen'").groupby("method", sort=False):
        figures = [spread(own[each]) for each in ("val_accuracy", "accuracy", "worst_group")]
        if method == "causal":
            rows.append([variant or "causal", *figures, *factors(folder)])
        elif not variant:
            rows.append([str(method), *figures, "", ""])
    return rows


def factors(folder: Path) -> list[str]:
    """How many recur in both other seeds, and the largest part of one's variance that a finding explains."""
    graphs = [nx.read_graphml(file) for file in sorted((folder / "reports" / "graphs").rglob("causal-*.graphml"))]
    recurring = [sum(recurs == 1 for _, recurs in graph.nodes(data="recurs")) for graph in graphs]
    edges = ([weight for node, _, weight in graph.edges(data="weight") if node[0] == "s"] for graph in graphs)
    shares = [max(weights) ** 2 for weights in edges if weights]
    return [f"{min(recurring)} to {max(recurring)}", spread(pd.Series(shares)) if shares else ""]


if __name__ == "__main__":
    main()
