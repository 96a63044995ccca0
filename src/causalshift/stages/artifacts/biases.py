"""What the bias stage writes. Nothing here imports torch.

biases.json                      the names of the biases, which is all there is when there are none
<held-out>/<bias>/bias.json      what the bias gives away, each model's accuracies, and the `chosen` one
<held-out>/<bias>/<model>.npy    cross-fitted log-probabilities float32 [N, K], a row for each source row
<held-out>/<bias>/cues.parquet   for each source row, the number of the class that the bias points to
<held-out>/<bias>/easy.csv       id, part and label of the rows that the bias gets right
<held-out>/<bias>/challenge.csv  the same of those that it gets wrong
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalshift.bias.named_biases import Captured
from causalshift.data.store.arrays import save_array
from causalshift.data.store.csv_files import write_csv
from causalshift.data.store.prepared import Split
from causalshift.files import read_json, write_json
from causalshift.keys import slug
from causalshift.stages import layout

FORMAT = 1


def write_bias(out: Path, split: Split, rows: pd.DataFrame, captured: Captured) -> None:
    folder = out / split.folder / slug(captured.summary["name"])
    write_json(folder / "bias.json", {"format": FORMAT} | captured.summary)
    rows[["id"]].assign(cue=captured.cues).to_parquet(folder / "cues.parquet", index=False)
    for name, inside in captured.sets.items():
        write_csv(rows.loc[inside, ["id", "part", "label"]], folder / f"{name}.csv", bom=True)
    for model, opinion in captured.opinions.items():
        save_array(folder / f"{slug(model)}.npy", opinion)


def bias_folder(split: Split, name: str) -> Path:
    return layout.BIAS / split.folder / slug(name)


def read_summary(split: Split, name: str) -> dict[str, Any]:
    return read_json(bias_folder(split, name) / "bias.json", FORMAT)


def read_bias(split: Split, name: str) -> Captured:
    folder, summary = bias_folder(split, name), read_summary(split, name)
    opinions = {model: np.load(folder / f"{slug(model)}.npy", mmap_mode="r") for model in summary["models"]}
    return Captured(summary, pd.read_parquet(folder / "cues.parquet")["cue"].to_numpy(), opinions)
