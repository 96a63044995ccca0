"""What the environments stage writes. Nothing here imports torch.

<held-out>/seed-<n>.parquet   a row for each source row: its id, cue, environment and weight in the score, and
                              its group under each way of inferring environments that is in use
<held-out>/seed-<n>.json      the trials of each cut, whether they show a shortcut, and the diagnosis
<held-out>/split.json         how far the seeds agree, and warnings
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from causalshift.data.store.prepared import Split
from causalshift.files import read_json, write_json
from causalshift.shortcuts.stored import FORMAT, SplitDetection
from causalshift.stages import layout


def write_detections(folder: Path, detections: Mapping[int, SplitDetection], between_seeds: dict[str, Any]) -> None:
    for seed, detection in detections.items():
        detection.save(folder / f"seed-{seed}")
    write_json(folder / "split.json", {"format": FORMAT} | between_seeds)


def read_detection(split: Split, seed: int) -> SplitDetection:
    return SplitDetection.load(layout.ENVIRONMENTS / split.folder / f"seed-{seed}")


def read_between_seeds(split: Split) -> dict[str, Any]:
    return read_json(layout.ENVIRONMENTS / split.folder / "split.json", FORMAT)
