"""Planted embeddings, and a project on them."""

from pathlib import Path

import numpy as np
import pandas as pd
from tiny_projects import TINY, set_params

from causalshift.project import init as project

# The narrowest array that is taken for embeddings.
WIDTH = 32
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


def tied(tie=0.92, count=1200, seed=0):
    """Vectors whose columns 0 and 1 show the class, and 2 and 3 a loud cue. Returns them, the labels and the cues."""
    rng = np.random.default_rng(seed)
    labels, values = rng.integers(2, size=count), rng.normal(size=(count, WIDTH)).astype(np.float32)
    cues = labels ^ (rng.random(count) > tie)
    values[:, :2] += 1.8 * labels[:, None]
    values[:, 2:4] += 7 * cues[:, None]
    return values, labels, cues


def records(count=900, seed=0):
    """A table whose `site` goes with the label, but for the test rows. `dose` has gaps."""
    rng, tested = np.random.default_rng(seed), np.arange(count) >= count * 5 // 6
    labels = rng.integers(2, size=count)
    sites = labels ^ (rng.random(count) < np.where(tested, 0.5, 0.08))
    dose = np.where(rng.random(count) < 0.05, np.nan, (1000 + 25 * labels + rng.normal(0, 10, count)).round(2))
    columns = {"ID": np.arange(count), "dose": dose, "site": np.array(["North", "South"])[sites]}
    columns |= {"noise": rng.normal(size=count).round(3), "label": np.array(["well", "ill"])[labels]}
    return pd.DataFrame(columns | {"split": np.where(tested, "test", "train")})
