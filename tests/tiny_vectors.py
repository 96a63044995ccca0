"""Planted embeddings, and a project on them."""

from pathlib import Path

import numpy as np
import pandas as pd
from tiny_projects import TINY, set_params

from causalshift.project import init as project

QUICK = {key: value for key, value in TINY.items() if not key.startswith(("data.", "backbone."))} | {
    **{f"enable.{name}": False for name in ("disentangle", "dag", "ablation", "tsne")},
    "environments.references": 1,
    "compare": {"erm": {}},
}


def vectors(count=480, seed=0):
    """float32 [n, 6] and their table. Column 0 is the class, 2 is constant, and 3 to 5 a cue that tests reverse."""
    rng, rows = np.random.default_rng(seed), np.arange(count)
    labels, tested = rows % 2, rows >= count * 5 // 6
    cues = labels ^ (tested | (rows // 2 % 12 == 0))
    values = rng.normal(0, 0.5, (count, 6)).astype(np.float32)
    values[:, 0] += 1.5 * labels
    values[:, 3:] += 6 * cues[:, None]
    values[:, 2] = 7
    names = {"label": np.array(["no", "yes"])[labels], "split": np.where(tested, "test", "train"), "cue": cues}
    return values, pd.DataFrame(names)


def save_vectors(folder="."):
    values, table = vectors()
    np.save(Path(folder, "x.npy"), values)
    table.to_csv(Path(folder, "labels.csv"), index=False)
    return str(Path(folder, "x.npy")), str(Path(folder, "labels.csv"))


def make_vector_project(folder, settings=None):
    made, (data, labels) = Path(folder).resolve() / "project", save_vectors(folder)
    project.init(made, data=data, labels=labels)
    set_params(QUICK | (settings or {}), made)
    return made
