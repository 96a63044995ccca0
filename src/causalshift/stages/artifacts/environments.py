"""What the environments stage writes. Nothing here imports torch.

<held-out>/seed-<n>.parquet   a row for each source row: its id, cue, environment and weight in the score, and
                              its group under each way of inferring environments
<held-out>/seed-<n>.json      the trials of each cut, whether they show a shortcut, and the diagnosis
<held-out>/split.json         how far the seeds agree, and warnings
"""

from typing import Any

import pandas as pd

from causalshift.data.store.prepared import Split
from causalshift.files import read_json
from causalshift.stages import layout

FORMAT = 1
AGREES, CONTRADICTS = "agrees", "contradicts"


def read_environments(split: Split, seed: int) -> pd.DataFrame:
    return pd.read_parquet(layout.ENVIRONMENTS / split.folder / f"seed-{seed}.parquet")


def read_finding(split: Split, seed: int) -> dict[str, Any]:
    return read_json(layout.ENVIRONMENTS / split.folder / f"seed-{seed}.json", FORMAT)


def read_agreement(split: Split) -> dict[str, Any]:
    return read_json(layout.ENVIRONMENTS / split.folder / "split.json", FORMAT)
