"""What the deployment stage writes. Nothing here imports torch.

<held-out>/seed-<n>.json, .parquet   the split's detection, with the deployment's findings and the cut for it
<held-out>/checks.json               for each method that may ship: its forecast, and what the check found
<held-out>/rows-<n>.parquet          the same methods in turn: each deployment row's prediction and rank for labelling
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from causalshift.data.store.prepared import Split
from causalshift.deployment.check import Check, Deployed
from causalshift.deployment.forecast import Forecast
from causalshift.detect.finding import Finding
from causalshift.files import read_json, write_json
from causalshift.shortcuts.stored import SplitDetection
from causalshift.stages import layout

FORMAT = 1
# Of each side of a finding.
EXAMPLES = 16


def write_checked(folder: Path, checks: Mapping[str, Check], adjusted: Mapping[int, SplitDetection]) -> None:
    for seed, detection in adjusted.items():
        detection.save(folder / f"seed-{seed}")
    records = {}
    for number, method in enumerate(sorted(checks)):
        check = checks[method]
        check.table.to_parquet(folder / f"rows-{number}.parquet", index=False)
        records[method] = {
            "rows": f"rows-{number}.parquet",
            "deployed": check.deployed.model_dump(mode="json", by_alias=True),
            "forecast": check.forecast.model_dump(mode="json"),
            "findings": [each.model_dump(mode="json", by_alias=True) for each in check.findings],
            "examples": {name: [rows[:EXAMPLES].tolist() for rows in sides] for name, sides in check.examples.items()},
        }
    write_json(folder / "checks.json", {"format": FORMAT, "methods": records})


def read_adjusted(split: Split, seed: int) -> SplitDetection:
    return SplitDetection.load(layout.DEPLOYMENT / split.folder / f"seed-{seed}")


def read_check(split: Split, method: str) -> Check:
    folder = layout.DEPLOYMENT / split.folder
    stored = read_json(folder / "checks.json", FORMAT)["methods"][method]
    return Check(
        Deployed.model_validate(stored["deployed"]),
        Forecast.model_validate(stored["forecast"]),
        list(map(Finding.model_validate, stored["findings"])),
        pd.read_parquet(folder / stored["rows"]),
        {name: [np.array(rows, int) for rows in sides] for name, sides in stored["examples"].items()},
    )
