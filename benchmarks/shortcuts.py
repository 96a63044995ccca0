"""The accuracies on images in docs/results.md.

    python benchmarks/shortcuts.py FOLDER --mnist PATH --waterbirds PATH --pacs PATH

A row whose data is not given is left out. Finished fits are kept in FOLDER, so a second run is quick.
"""

import contextlib
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from runs import CONSTANT_RATE, ONLY_ERM_COMPARED, Row, arguments, machine, markdown, read_row, run_row, start

from causalshift.config.run import RunOptions
from causalshift.data.builtin.synthetic import OTHER_CUES, generate
from causalshift.data.store.prepared import read_splits, test_rows
from causalshift.networks.cam import grad_cam
from causalshift.networks.model import load_model
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import read_detection
from causalshift.stages.artifacts.examples import load_inputs
from causalshift.stages.artifacts.models import read_method
from causalshift.stats.metrics import spread
from causalshift.training.precision import has_fast_bfloat16

# No setting was chosen with these seeds.
SEEDS = [1100, 1101, 1102]
# Of the rows that were measured before those were drawn.
EARLIER_SEEDS = {"seeds": [100, 101, 102], "environments.seed": 100}
SHORT = {"enable.ablation": False, "compare.erm_cut": {"cut": "auto"}}
ERM_ALONE = {"enable.ablation": False} | ONLY_ERM_COMPARED
OTHER_METHODS = ("cvar", "vrex", "coral", "irm_groupdro", "eiil_mlp", "clusters")
NO_GROUP_LABELS = {"environments.columns": []} | {
    f"compare.{name}.train.groups": ["domain"] for name in ("irm", "groupdro", "dfr")
}
# Where the CPU has bfloat16, it makes these full-batch fits about three times as fast. Losses stay in float32.
PRECISION = "bfloat16" if has_fast_bfloat16(RunOptions().device_type()) else "float32"
PUBLISHED = {
    f"colored-mnist-published-{name}": Row(
        "colored-mnist",
        ERM_ALONE
        | EARLIER_SEEDS
        | {f"compare.{name}_published": {"enabled": True, "train": {"precision": PRECISION}}}
        | {"network.latents": 32, "train.steps": 700},
        "mnist",
    )
    for name in ("erm", "irm", "eiil")
}
REGIMES: dict[str, dict[str, Any]] = {
    "none": {"train": {"select": "last"}},
    "strong-l2": {"train": {"select": "worst_group", "checks": 1}, "search": {"train": {"l2": [0.01, 0.1, 1.0]}}},
    "early-stopping": {"train": {"select": "worst_group", "checks": 70}},
}
REGULARISATION = {
    f"compare.{objective}-{regime}": {
        "objective": objective,
        "network": {"latents": 0, "dropout": 0.0},
        "search": changes.get("search", {}),
        "train": changes["train"]
        | {"groups": ["label", "place"], "batches": "balanced" if objective == "groupdro" else "plain"},
    }
    for objective in ("erm", "importance", "groupdro")
    for regime, changes in REGIMES.items()
}
ROWS = {
    "digits": Row("digits", SHORT),
    "other-methods": Row("digits", ERM_ALONE | {f"compare.{name}.enabled": True for name in OTHER_METHODS}),
    "plain-digits": Row("digits", SHORT | {"data.generator": "plain-digits"}),
    "three-shortcuts": Row("three-shortcuts", SHORT),
    "colored-mnist": Row("colored-mnist", SHORT, "mnist"),
    "waterbirds": Row("waterbirds", SHORT, "waterbirds"),
    "waterbirds-no-labels": Row("waterbirds", SHORT | NO_GROUP_LABELS, "waterbirds"),
    "pacs": Row("pacs", EARLIER_SEEDS, "pacs"),
    **{f"{cue}-digits": Row("digits", ERM_ALONE | {"data.generator": f"{cue}-digits"}) for cue in OTHER_CUES},
    "colored-mnist-eiil-irm": Row(
        "colored-mnist",
        ERM_ALONE | {"compare.eiil_irm.enabled": True, "seeds": [210, 211, 212], "environments.seed": 210},
        "mnist",
    ),
    **PUBLISHED,
    "waterbirds-regularisation": Row(
        "waterbirds", ERM_ALONE | REGULARISATION | EARLIER_SEEDS | {"train": CONSTANT_RATE}, "waterbirds"
    ),
}


def main() -> None:
    parser = arguments(__doc__, ROWS)
    for name in ("mnist", "waterbirds", "pacs"):
        parser.add_argument(f"--{name}", metavar="PATH", help="a local copy")
    given = start(parser)
    done = {}
    for name in given.rows:
        row, folder = ROWS[name], given.folder / name
        data = getattr(given, row.data) if row.data else None
        if row.data and not data:
            print(f"{name} is left out: it needs --{row.data}.")
            continue
        shared = {"seeds": SEEDS, "environments.seed": SEEDS[0], "run.workers": given.workers}
        shared["environments.other_columns"] = False  # the sets' own columns say what was planted
        shared["names.model"] = None
        run_row(folder, Row(row.preset, {**shared, **row.settings}), data)
        done[name] = folder
        print(f"\n## {name}\n\n{describe(folder)}", flush=True)
    if "digits" in done:
        print(f"\n## Share of the CAM on the strokes\n\n{cam_on_strokes(done['digits'])}")
    print(f"\n## Other shortcuts\n\n{regained(done, given.workers)}\n\nSeeds {SEEDS}; {machine()}.")


def describe(folder: Path) -> str:
    run, seeds = read_row(folder)
    figures = ["val_accuracy", "score", "accuracy", "worst_group", "train_worst_group"]
    rows = [[str(name), *(spread(own[each]) for each in figures)] for name, own in seeds.groupby("method", sort=False)]
    with contextlib.chdir(folder):
        found = [read_detection(split, run.seeds[0]).outcome == "found" for split in read_splits(layout.PREPARED)]
    picks = ", ".join(each["ship"] for each in run.verdict["splits"])
    text = f"{run.verdict['headline']} A shortcut in {sum(found)} of {len(found)} splits. Each split ships: {picks}."
    if len(found) > 1:
        table = run.headline.groupby(["method", "holdout"], sort=False)["accuracy"].agg(spread).unstack(sort=False)
        text += f"\n\n{markdown(['method', *table.columns], table.fillna('n/a').reset_index().to_numpy())}"
    return f"{markdown(['method', *figures], rows)}\n\n{text}"


def regained(done: dict[str, Path], workers: int) -> str:
    """What ERM loses to a cue is measured against the same cue painted at random."""
    rows = []
    for cue in OTHER_CUES:
        if folder := done.get(f"{cue}-digits"):
            planted = read_row(folder)[1].pivot(index="seed", columns="method", values="accuracy")
            plain = erm_without(cue, folder.with_name(f"plain-{folder.name}"), workers)
            share = (planted["causal"] - planted["erm"]).mean() / (plain.mean() - planted["erm"].mean())
            rows.append([cue, *map(spread, (plain, planted["erm"], planted["causal"])), f"{share:.0%}"])
    return markdown(["cue", "ERM, no shortcut", "ERM", "causal", "regained"], rows)


def erm_without(cue: str, folder: Path, workers: int) -> pd.Series:
    settings = ERM_ALONE | {"data.generator": f"plain-{cue}-digits", "seeds": SEEDS, "run.workers": workers}
    run_row(folder, Row("digits", settings | {"train.select": "accuracy"}), None, ("prepare", "embed", "compare"))
    with contextlib.chdir(folder):
        test = test_rows(layout.PREPARED, read_splits(layout.PREPARED)[0])
        said = [
            load_inputs().of(test["key"]).map(load_model(fit.folder)).argmax(1).numpy()
            for fit in read_method("erm").fits
        ]
    return pd.Series([(each == test["label"].astype(int)).mean() for each in said])


def cam_on_strokes(folder: Path) -> str:
    made = generate("digits", 0, None)
    with contextlib.chdir(folder):
        test = test_rows(layout.PREPARED, read_splits(layout.PREPARED)[0])
        pixels = load_inputs().of(test["key"])[torch.arange(len(test))]
        strokes = torch.from_numpy(made.strokes[pd.Index(made.rows["id"]).get_indexer(test["id"])] > 127)
        rows = [["the strokes' own area", f"{100 * strokes.float().mean():.1f}"]]
        for method in ("erm", "causal"):
            maps = [grad_cam(load_model(fit.folder), None, pixels) for fit in read_method(method).fits]
            shares = [float(((each * strokes).sum((1, 2)) / each.sum((1, 2))).nanmean()) for each in maps]
            rows.append([method, spread(pd.Series(shares))])
    return markdown(["method", "percent"], rows)


if __name__ == "__main__":
    main()
