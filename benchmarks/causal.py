"""The causal model with no cut, beside ERM, its ablation and the paper's form: its section of docs/results.md.

    python benchmarks/causal.py FOLDER [--features FOLDER] [--rows NAME...]

`--features` holds NAME.npy and NAME.csv for celeba, waterbirds and hatexplain. No method is told the true cue.
"""

import contextlib
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from planted import CUES
from runs import UP_TO_THE_VERDICT, Row, arguments, machine, markdown, read_row, run_row, start
from sklearn.metrics import roc_auc_score

from causalshift.causal.modules import load_modules
from causalshift.data.store.prepared import META
from causalshift.stages.artifacts.examples import load_held_out, load_studies
from causalshift.stages.artifacts.models import read_method
from causalshift.stats.metrics import spread

# No setting was chosen with these seeds.
SEEDS = [500, 501, 502]
ROWS = ("digits", "plain-digits", *CUES)
SHARED: dict[str, Any] = {
    "seeds": SEEDS,
    "train.select": "accuracy",
    "train.average": 0.0,
    **{f"enable.{name}": False for name in ("invariant", "ablation")},
    "environments.seed": SEEDS[0],
    "environments.other_columns": False,
}
# Under M_CR the classes weigh the same too, so `balanced` shows how much of a gain is only that.
BESIDE = {
    "erm": {},
    "balanced": {"train": {"groups": ["label"], "batches": "balanced", "select": "group_mean"}},
    "without M2": {"modules": ["encoder", "dag", "counterfactual"]},
    "without M_CR": {"modules": ["encoder", "disentangle", "dag"]},
}
PAPER = {
    "disentangle.prior": "gaussian",
    "counterfactual.weight": 0.3,
    **{f"{name}.share": 0.2 for name in ("encoder", "disentangle", "counterfactual")},
    "dag.share": 0.4,
}


def main() -> None:
    parser = arguments(__doc__, ROWS)
    parser.add_argument("--features", type=Path)
    given = start(parser)
    for name in given.rows:
        settings, data = SHARED | {"run.workers": given.workers}, None
        settings |= {f"compare.{each}.enabled": False for each in ("erm", "irm", "groupdro", "eiil", "dfr")}
        if name not in CUES:
            settings["data.generator"] = name
        elif given.features:
            data = str((given.features / f"{name}.npy").resolve())
            settings |= {"data.labels": data.removesuffix("npy") + "csv", "evaluate.groups": ["label", CUES[name]]}
        else:
            print(f"{name} is left out: it needs --features.")
            continue
        beside = {f"compare.{key}": {"enabled": True, **entry} for key, entry in BESIDE.items()}
        for title, changes in ((name, beside), (f"{name}-paper", PAPER)):
            row = Row("embeddings" if data else "digits", settings | changes)
            run_row(given.folder / title, row, data, [*UP_TO_THE_VERDICT, "graph"])
            print(f"\n## {title}\n\n{describe(given.folder / title, CUES.get(name))}", flush=True)
    print(f"\nSeeds {SEEDS}; {machine()}.")


def describe(folder: Path, cue: str | None) -> str:
    figures, seeds = ["val_accuracy", "accuracy", "worst_group"], read_row(folder)[1].query("method != 'chosen'")
    rows = [[str(name), *(spread(own[each]) for each in figures)] for name, own in seeds.groupby("method", sort=False)]
    files = sorted((folder / "reports" / "graphs").rglob("causal-*.graphml"))
    tables = [pd.DataFrame([about for _, about in nx.read_graphml(file).nodes(data=True)]) for file in files]
    tables = [table.dropna(subset="recurs") for table in tables]
    lines = [
        f"Latents that both other seeds have: {[f'{(each.recurs == 1).sum()} of {len(each)}' for each in tables]}.",
        f"Marked as shortcuts: {[list(each['name'][each['role'] == 'shortcut']) for each in tables]}.",
        *([f"The best marked latent's AUC for {cue}, on test rows: {best_areas(folder, cue)}."] if cue else []),
    ]
    return "\n".join([markdown(["method", *figures], rows), "", *lines])


def best_areas(folder: Path, cue: str) -> list[float | None]:
    with contextlib.chdir(folder):
        held, found = load_held_out(load_studies()[0].split), []
        for fit in read_method("causal").fits:
            modules = load_modules(fit.folder, fit.model())
            structure = modules.structure if modules else None
            scores = held.inputs.map(structure)[:, structure.shortcut].numpy().T if structure else []
            areas = np.array([roc_auc_score(held.rows[META + cue], each) for each in scores])
            found.append(round(float(np.maximum(areas, 1 - areas).max()), 3) if len(areas) else None)
    return found


if __name__ == "__main__":
    main()
