"""What the verdict ships on real features, with no label for the cue: its section of docs/results.md.

    python benchmarks/verdict.py FOLDER --features FOLDER [--rows NAME...]

`--features` holds NAME.npy and NAME.csv for celeba, waterbirds and hatexplain.
"""

import contextlib
from pathlib import Path

import pandas as pd
from planted import CUES, PAIRS, pair, project_row, real, two_cues
from runs import arguments, machine, markdown, read_row, run_row, start

from causalshift.data.store.csv_files import read_csv
from causalshift.evaluation.results import Results
from causalshift.stages import layout
from causalshift.stages.artifacts.evaluated import predictions_file
from causalshift.stages.artifacts.examples import load_held_out, load_studies
from causalshift.stats.metrics import spread

# No setting was chosen with these seeds. The first also draws the planted rows, the split and the search.
SEEDS = [1100, 1101, 1102]
PAIRED = {f"{label}-by-{cue}": (label, cue) for label, cue in PAIRS}
ROWS = (*CUES, *PAIRED, "two-cues")


def main() -> None:
    parser = arguments(__doc__, ROWS)
    parser.add_argument("--features", type=Path, required=True)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    given = start(parser)
    seed = given.seeds[0]
    for name in given.rows:
        if name in CUES:
            planted, cues = real(given.features, name), [CUES[name]]
        elif name in PAIRED:
            planted, cues = pair(given.features, *PAIRED[name], seed), ["cue"]
        else:
            planted, cues = two_cues(given.features, seed), ["cue", "mark"]
        settings = {"seeds": given.seeds, "data.seed": seed, "environments.seed": seed, "run.workers": given.workers}
        settings |= {"enable.ablation": False, "evaluate.groups": ["label", *cues]}
        run_row(folder := given.folder / name, *project_row(folder, planted, settings))
        run, seeds = read_row(folder)
        figures = ["val_accuracy", "score", "accuracy", "worst_group"]
        rows = [
            [str(method), *(spread(own[each]) for each in figures)]
            for method, own in seeds.groupby("method", sort=False)
        ]
        found = [(each["name"], each["outcome"], each["resembles"]) for each in run.verdict["findings"]]
        print(f"\n## {name}\n\n{markdown(['method', *figures], rows)}\n\n{run.verdict['headline']} {found}", flush=True)
        if len(cues) > 1:
            print(f"\n{by_cue(folder, run, cues)}")
    print(f"\nSeeds {given.seeds}; {machine()}.")


def by_cue(folder: Path, run: Results, cues: list[str]) -> str:
    """The worst group of class and one cue, for each cue."""
    with contextlib.chdir(folder):
        split, rows = load_studies()[0].split, []
        test = load_held_out(split).rows
        for method in dict.fromkeys(["erm", "balanced", run.verdict["ship"]]):
            files = (layout.REPORTS / "predictions" / predictions_file(split, method, seed) for seed in run.seeds)
            right = [read_csv(file)["prediction"] == test["label"] for file in files]
            worst = [
                [each.groupby([test["label"], test[f"meta.{cue}"]]).mean().min() for each in right] for cue in cues
            ]
            rows.append([method, *(spread(pd.Series(each)) for each in worst)])
    return markdown(["method", *cues], rows)


if __name__ == "__main__":
    main()
