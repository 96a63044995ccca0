"""The accuracies under DomainBed's protocol in docs/results.md.

    python benchmarks/protocol.py FOLDER --mnist PATH --pacs PATH [--rows NAME...]

Finished fits are kept in FOLDER, so a stopped run goes on. The CPU time printed is this run's alone.
"""

import os
from typing import Any

import torch
from runs import CONSTANT_RATE, ONLY_ERM_COMPARED, Row, arguments, machine, run_entries, run_row, start

from causalshift.files import write_text
from causalshift.reports.tables import documents

SEEDS = [300, 301, 302]
ERM_AND_CAUSAL: dict[str, Any] = {
    **ONLY_ERM_COMPARED,
    **{f"enable.{name}": False for name in ("environments", "invariant")},
}
ONE_DRAW = {"search.draws": 1, "search.rules": ["swad"], "seeds": SEEDS[:1]}
# Short runs, judged on source validation, guided the weights and learning rates. The sizes are set by the CPU budget.
RESNET_18: dict[str, Any] = {
    "data.size": 192,
    "network.latents": 16,
    "data.val_fraction": 0.05,
    "backbone": {"name": "microsoft/resnet-18", "tune": "encoder.stages.2"},
    "train": {"steps": 400, "batch_size": 8, "learning_rate": 1e-4, "head_learning_rate": 2e-3, "checks": 8},
    "search": {"draws": 1, "rules": []},
}
# Small enough for three seeds on a CPU.
RESNET_18_SMALL = RESNET_18 | {
    "data.size": 64,
    "train": RESNET_18["train"] | {"steps": 240, "checks": 4},
}
# ERM with the causal model's edits as plain augmentation, on as many images. No setting was chosen with these seeds.
WITH_STYLE = {"compare.erm_style": {"train": {"style": 0.5}}, "seeds": [1100, 1101, 1102]}
FROZEN_SEARCH = {
    "draws": 3,
    "ranges": {"train.learning_rate": {"log_uniform": [3e-4, 3e-3]}, "network.dropout": {"uniform": [0.1, 0.7]}},
    "rules": ["oracle"],
}
FROZEN = {
    "data.size": 192,
    "data.val_fraction": 0.2,
    "backbone": {"name": "google/siglip-base-patch16-224", "int8": True},
    "train": {"select": "group_mean", "checks": 14, **CONSTANT_RATE},
    "search": FROZEN_SEARCH,
}
ROTATED = {
    "network.dropout": 0.3,
    "data.val_fraction": 0.1,
    "seeds": [303],
    "train": {"steps": 15000, "batch_size": 64, "weight_decay": 0.05, "select": "group_mean", "checks": 20},
}
ROWS = {
    "rotated-mnist": Row("rotated-mnist", ERM_AND_CAUSAL | ONE_DRAW | ROTATED, "mnist"),
    "pacs-frozen": Row("pacs", ERM_AND_CAUSAL | FROZEN, "pacs"),
    "pacs-resnet18": Row("domainbed", ERM_AND_CAUSAL | RESNET_18 | {"train.select": "swad", "seeds": [303]}, "pacs"),
    "pacs-resnet18-small": Row("domainbed", ERM_AND_CAUSAL | RESNET_18_SMALL | WITH_STYLE, "pacs"),
    "pacs-resnet50": Row("domainbed", ERM_AND_CAUSAL | ONE_DRAW, "pacs"),
}
NEEDS_A_GPU, ERM_ALONE = ("pacs-resnet50",), ("rotated-mnist", "pacs-resnet18")


def main() -> None:
    parser = arguments(__doc__, ROWS, [name for name in ROWS if torch.cuda.is_available() or name not in NEEDS_A_GPU])
    for name in ("mnist", "pacs"):
        parser.add_argument(f"--{name}", metavar="PATH", help="a local copy")
    given = start(parser)
    for name in given.rows:
        row, began = ROWS[name], sum(os.times()[:4])
        if not (data := getattr(given, str(row.data))):
            print(f"{name} is left out: it needs --{row.data}.")
            continue
        settings = {"seeds": SEEDS, "run.workers": given.workers, **row.settings}
        if name in ERM_ALONE:
            results = run_entries(given.folder / name, Row(row.preset, settings), data)
            for file, text in documents(results).items():
                write_text(given.folder / name / "reports" / "tables" / file, text)
        else:
            run_row(given.folder / name, Row(row.preset, settings), data)
        tables = (given.folder / name / "reports" / "tables" / "results.md").read_text(encoding="utf-8")
        minutes = (sum(os.times()[:4]) - began) / 60
        print(f"\n# {name}\n\n{tables}\nSeeds {settings['seeds']}; {minutes:.0f} CPU-minutes; {machine()}.", flush=True)


if __name__ == "__main__":
    main()
