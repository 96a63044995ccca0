"""`audit` and `RobustClassifier` on real data: their section of docs/results.md.

    python benchmarks/audit.py FOLDER --features FOLDER [--rows NAME...]

`--features` holds NAME.npy and NAME.csv for celeba, waterbirds and hatexplain. Their tables name the files under
--celeba and --waterbirds, and the rows of the table --hatexplain. `ranking` compares cleanlab, if that is installed.
"""

import argparse
import importlib.util
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from planted import CUES, real
from runs import Rows, arguments, print_tables, start
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from causalshift import RobustClassifier, audit
from causalshift.api import running
from causalshift.stats.metrics import spread

# No setting was chosen with these seeds. Each draws nine tenths of the training rows for `ranking`.
SEEDS, FIRST = (800, 801, 802), 25
RARE = {"celeba": ("blond", "male"), "waterbirds": ("waterbird", "land")}


def training(features: Path, name: str) -> tuple[np.ndarray, pd.DataFrame]:
    values, table = real(features, name)
    return values[trains := (table["split"] != "test").to_numpy()], table[trains].reset_index(drop=True)


def ranking(given: argparse.Namespace) -> Rows:
    yield ["Data", "AUC", "audit", "Low confidence", "cleanlab: label quality", "cleanlab: underperforming group"]
    for name, (label, cue) in RARE.items():
        (every, whole), aucs, hits = training(given.features, name), [], []
        for seed in SEEDS:
            table = whole.sample(frac=0.9, random_state=seed)
            values, (codes, classes) = every[table.index], pd.factorize(table["label"], sort=True)
            model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300))
            chances = cross_val_predict(model, values, codes, method="predict_proba")
            result = audit(values, table["label"], classes[chances.argmax(1)])
            first, rare = result.findings[0]["name"], (table[CUES[name]] == cue).to_numpy()
            aucs.append(abs(roc_auc_score(rare, result.examples[first]) - 0.5) + 0.5)
            orders = [
                -result.examples[f"{first}.contradicts"].to_numpy(),
                chances.max(1),
                *_cleanlab(values, codes, chances),
            ]
            own = (table["label"] == label).to_numpy()
            hits.append([rare[own][np.argsort(order[own], kind="stable")[:FIRST]].sum() for order in orders])
        counts = [", ".join(map(str, each)) for each in np.transpose(hits)]
        yield [name, ", ".join(f"{each:.3f}" for each in aucs), *counts, *["not run"] * (4 - len(counts))]


def _cleanlab(values: np.ndarray, labels: np.ndarray, chances: np.ndarray) -> list[np.ndarray]:
    if not importlib.util.find_spec("cleanlab"):
        return []
    from cleanlab import Datalab

    lab, kinds = Datalab({"label": labels}, label_name="label", verbosity=0), ("label", "underperforming_group")
    lab.find_issues(features=values, pred_probs=chances, issue_types={kind: {} for kind in kinds})
    return [lab.get_issues(kind)[f"{kind}_score"].to_numpy() for kind in kinds]


def names(given: argparse.Namespace) -> Rows:
    """Images are read at the sizes of the stored features. The work folder must not hold their embeddings yet."""
    yield ["Data", "Finding", "Outcome", "One end", "The other", "CPU-s embedding", "the whole audit", "a second one"]
    for name, size in (("celeba", 98), ("waterbirds", 112), ("hatexplain", 224)):
        if source := getattr(given, name):
            table, times = training(given.features, name)[1].head(given.most), list[str]()
            if "row" in table:
                inputs = pd.read_csv(source)["comment"][table["row"].astype(int)].tolist()
            else:
                inputs = [source / file for file in table["file"]]
            with mock.patch.object(running, "embed", _timed(running.embed, times)):
                _timed(audit, times)(inputs, table["label"], size=size)
            result = _timed(audit, times)(inputs, table["label"], size=size)
            result.save(given.folder / name)
            for each in result.findings:
                ends = (", ".join(each[end]["words"]) for end in ("usual", "rare"))
                yield [name, each["name"], each["outcome"], *ends, *times]


def _timed(function: Callable[..., Any], times: list[str]) -> Callable[..., Any]:
    def timed(*arguments: Any, **keywords: Any) -> Any:
        began = time.process_time()
        result = function(*arguments, **keywords)
        times.append(f"{time.process_time() - began:.0f}")
        return result

    return timed


def estimator(given: argparse.Namespace) -> Rows:
    yield ["Data", "Worst group", "CPU-s, the longest"]
    for name, cue in CUES.items():
        (values, table), (trained, known), worst, times = (
            real(given.features, name),
            training(given.features, name),
            [],
            [],
        )
        test = table[table["split"] == "test"]
        for seed in SEEDS:
            began = time.process_time()
            model = RobustClassifier(random_state=seed).fit(trained, known["label"])
            times.append(time.process_time() - began)
            right = model.predict(values[test.index]) == test["label"]
            worst.append(right.groupby([test["label"], test[cue]]).mean().min())
        yield [name, spread(pd.Series(worst)), f"{max(times):.0f}"]


def scale(given: argparse.Namespace) -> Rows:
    """The whole command, imports included, on CelebA's training features: as they are, then redrawn with noise."""
    yield ["Embeddings", "CPU-s", "Peak memory, GB"]
    (values, table), rng = training(given.features, "celeba"), np.random.default_rng(SEEDS[0])
    given.folder.mkdir(parents=True, exist_ok=True)
    vectors, labels, before = given.folder / "scale.npy", given.folder / "scale.csv", 0.0
    for count in (len(values), 100_000, 1_000_000):
        rows = np.arange(count) % len(values)
        stored = np.lib.format.open_memmap(vectors, "w+", np.float32, (count, values.shape[1]))
        for at in range(0, count, len(values)):
            part = stored[at : at + len(values)]
            part[:] = values[: len(part)] + bool(at) * 0.1 * rng.standard_normal(part.shape, np.float32)
        del stored, part
        table[["label"]].iloc[rows].to_csv(labels, index=False)
        words = ["audit", vectors, "--labels", labels, "--out", given.folder / "scale"]
        subprocess.run([sys.executable, "-m", "causalshift", *words], check=True, capture_output=True)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        yield [f"{count:,}", f"{used.ru_utime + used.ru_stime - before:.0f}", f"{used.ru_maxrss / 1e6:.1f}"]
        before = used.ru_utime + used.ru_stime
    vectors.unlink()


ROWS = {each.__name__: each for each in (ranking, names, estimator, scale)}


def main() -> None:
    parser = arguments(__doc__, ROWS)
    parser.add_argument("--features", type=Path, required=True)
    parser.add_argument("--most", type=int, default=10_000, help="examples for `names`")
    for name in CUES:
        parser.add_argument(f"--{name}", type=Path)
    parser.set_defaults(seeds=SEEDS)
    print_tables(ROWS, start(parser))


if __name__ == "__main__":
    main()
